"""What of a client's `config` and `options` may reach an env: anything but a path.

A path is known by its value. The key only settles the doubtful case of a bare word, and whether
the client gets an error or a warning: RL4RS's clients send their own paths to every env.
"""

from __future__ import annotations

import inspect
import os
import re
import reprlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rl4rs_env.server.messages import Refusal

_LIKE_A_PATH = re.compile(
    r"""^[/\\~] | ^[A-Za-z]: | ^(\$\{?\w+\}?|%\w+%)([/\\]|$)  # From a root, a drive or a variable.
    | (^|[/\\])\.\.?([/\\]|$)                                 # Through this folder, or its parent.
    | :// | ^file:                                            # A URL.
    | \.[a-z][a-z0-9]{0,7}$                                   # A file's extension.
    """,
    re.VERBOSE,
)
#: Keys under which any word would be opened, created or imported. The last word counts.
_OPENS = re.compile(
    r"(^|[\W_])((data|log|out)?file(name|path)?|folder|directory|module|url|uri)s?$"
    r"|(^|(^|[\W_])(log|save|out|output|data|work|cache|checkpoint|model|result|video)s?_?)"
    r"(dir|path)s?$"
    r"|^(env_id|entry_point|remote_base)$",
    re.IGNORECASE,
)
#: Keys that may well be meant for a path, though `profile` and `wind_dir` are not.
_MAY_OPEN = re.compile(r"(file|filename|path|dir|directory|folder|url|uri|module)s?$", re.I)
_FOR_GYMNASIUM = ("max_episode_steps",)
#: `gymnasium.make` or `make_vec` would take these for itself.
_NOT_FOR_GYMNASIUM = ("id", "disable_env_checker", "num_envs", "wrappers", "vector_kwargs")


def arguments_for(creator: Callable[..., Any], config: dict[str, Any]) -> dict[str, Any]:
    """The part of `config` that the env takes. RL4RS's clients send all their settings to any."""
    parameters = inspect.signature(creator).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    arguments = {}
    for name, value in config.items():
        taken = takes_any or name in parameters or name in _FOR_GYMNASIUM
        window = name == "render_mode" and str(value) == "human"
        if not taken or window or name in _NOT_FOR_GYMNASIUM:
            continue
        if not (_OPENS.search(name) or _MAY_OPEN.search(name)):
            refuse_paths(value, f"config.{name}")
        elif any(_paths(value, name, name)):
            continue
        arguments[name] = value
    return arguments


def refuse_paths(value: Any, where: str) -> None:
    for place, path in _paths(value, "", where):
        shown = reprlib.repr(path)
        raise Refusal(f"{place} is {shown}, which looks like a path; clients may not name paths")


def _paths(value: Any, key: str, where: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, (str, bytes)):
        if _is_path(value.decode(errors="replace") if isinstance(value, bytes) else value, key):
            yield where, value
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _paths(name, "", f"a key of {where}")
            yield from _paths(item, str(name), f"{where}.{name}")
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _paths(item, key, where)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "OSU":
        yield from _paths(value.tolist(), key, where)
    elif type(value) is int and _OPENS.search(key) and key.lower().endswith("file"):
        yield where, value  # `open` takes it for a descriptor.


def _is_path(text: str, key: str) -> bool:
    if not text:
        return False
    if _OPENS.search(key) or _LIKE_A_PATH.search(text):
        return True
    # What is left, such as "BTC/USD" or "fast", is a path if it leads into the server's folder.
    first, *rest = re.split(r"[/\\]", text, maxsplit=1)
    if rest and _MAY_OPEN.search(key):
        return True
    # `mode="train"` stays a word beside a folder of that name. These never raise, unlike Path's.
    is_folder = os.path.isdir(first)  # noqa: PTH112
    return bool(rest or _MAY_OPEN.search(key)) if is_folder else os.path.lexists(first)
