"""Which modules an optimizer's tensors belong to, and what a script calls those that have none."""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Iterator
from typing import Any

from ...observer.patching import around

_MOST_FRAMES = 12

_modules: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_loaded: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
#: By the id of the process that made it, and its own.
_made: weakref.WeakValueDictionary[tuple[int, int], Any] = weakref.WeakValueDictionary()


def install(module: Any) -> None:
    """`module` is `torch.nn.modules.module`."""

    def made(method: Any, own: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not is_being_recorded():
            _modules[id(own)] = _made[os.getpid(), id(own)] = own
        return method(own, *args, **kwargs)

    def loaded(method: Any, own: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not is_being_recorded():
            _loaded[id(own)] = own
        return made(method, own, *args, **kwargs)

    around(module.Module, "__init__", made)
    for name in ("__setstate__", "_load_from_state_dict"):
        around(module.Module, name, loaded)


def is_being_recorded() -> bool:
    """By `torch.compile` or into a CUDA graph, neither of which can hold a read of the weights."""
    torch = sys.modules["torch"]
    compiling = getattr(getattr(torch, "compiler", None), "is_compiling", bool)
    cuda = getattr(torch, "cuda", None)
    return bool(
        compiling() or (cuda and cuda.is_initialized() and cuda.is_current_stream_capturing())
    )


def owners_of(tensors: list[Any]) -> list[Any]:
    wanted = set(map(id, tensors))
    return [m for m in _all() if wanted.intersection(map(id, vars(m)["_parameters"].values()))]


def roots_of(owners: list[Any]) -> list[Any]:
    """The outermost modules that hold these."""
    parents = {
        id(child): module for module in _all() for child in vars(module)["_modules"].values()
    }
    roots = {}
    for module in owners:
        passed = set()
        while id(module) in parents and id(module) not in passed:
            passed.add(id(module))
            module = parents[id(module)]
        roots[id(module)] = module
    return list(roots.values())


def was_loaded(module: Any) -> bool:
    return id(module) in _loaded


def is_as_made(module: Any) -> bool:
    """Whether this process made it, and has loaded nothing into it."""
    return (os.getpid(), id(module)) in _made and not was_loaded(module)


def _all() -> list[Any]:
    found = (reference() for reference in _modules.valuerefs())
    return [m for m in found if m is not None and {"_parameters", "_modules"} <= vars(m).keys()]


def name_of(tensor: Any) -> str:
    """A variable or an attribute of the callers' that holds it, or else a dict that does."""
    named = [pair for pair in _variables() if not pair[0].startswith("__")]
    attributes = [pair for _, value in named for pair in _attributes(value)]
    direct = (name for name, value in (*attributes, *named) if value is tensor)
    held = (
        name
        for name, value in attributes
        if issubclass(type(value), dict) and len(value) < 100
        if any(each is tensor for each in dict.values(value))
    )
    # Not a loop's variable, such as `p`, if there is a better name.
    name = max([*direct, *held], key=len, default="unnamed")
    return name.strip("_").removeprefix("curr_")


def _variables() -> Iterator[tuple[str, Any]]:
    frame: Any = sys._getframe()
    count = 0
    while frame and count < _MOST_FRAMES:
        if not str(frame.f_globals.get("__name__")).startswith(("torch.", __name__.split(".")[0])):
            count += 1
            yield from list(frame.f_locals.items())
            yield from list(frame.f_globals.items())
        frame = frame.f_back


def _attributes(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, (type, type(sys))) or not type(value).__dictoffset__:
        return []
    own = dict(object.__getattribute__(value, "__dict__"))
    return [
        pair for pair in {**own, **own.get("_parameters", {})}.items() if isinstance(pair[0], str)
    ]
