"""A repository's own scenarios: the `[tool.rl-harness]` table of its `pyproject.toml`."""

from __future__ import annotations

import contextlib
import difflib
import json
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from harness.core.errors import UsageError, unknown
from harness.core.faults import keys, parse_fault
from harness.core.judge.checks import CHECKS
from harness.core.judge.table import VERDICTS
from harness.core.scenarios import Scenario
from harness.core.units import parse_address
from harness.frameworks.rllib import settings, workload
from harness.run.client.request import Request

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_TABLE = "tool.rl-harness"
#: The command's name and the distribution's, without their punctuation.
_NAMES = ("rlharness", "rl4rsharness")
_VERSION = 1
#: The kinds of report. Each is an option, a key and a keyword, whose value is a file's name.
REPORTS = {"json": "JSON", "junit": "JUnit XML", "html": "one page", "markdown": "Markdown"}


@attrs.frozen
class Config:
    request: Request = attrs.Factory(Request)
    scenarios: Mapping[str, Scenario] = attrs.Factory(dict)
    reports: Mapping[str, str] = attrs.Factory(dict)


def load(path: Path | None) -> Config:
    """With no path, that of `pyproject.toml` in the working folder, which need not have one."""
    source = path or Path("pyproject.toml")
    if path is None and not source.is_file():
        return Config()
    try:
        content = source.read_bytes()
        text = content.decode(json.detect_encoding(content))
        try:
            document = tomllib.loads(text)
        except ValueError as error:
            if path is None and "harness" not in text.lower():
                return Config()
            raise UsageError(_with_its_line(str(error), text)) from None
        if misspelt := next(_meant_for_us(document), None):
            raise UsageError(f"unknown table [{misspelt}]; the table is called [{_TABLE}]")
        tools = document.get("tool")
        tools = tools if isinstance(tools, dict) else {}
        if path and "rl-harness" not in tools:
            raise UsageError(f"it has no [{_TABLE}] table")
        return _config(tools.get("rl-harness", {}))
    except OSError as error:
        raise UsageError(f"cannot read {source}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{source}: line {line} is not UTF-8; save the file as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{source}: {error}") from None


def split_command(text: str) -> list[str]:
    """As a shell would split it, except that a backslash is itself, as in a Windows path."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    # A command pasted from a page, or typed in another script, has spaces that only look plain.
    lexer.whitespace += "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"
    try:
        return list(lexer)
    except ValueError:
        raise UsageError(f"{text!r} has a quote that is not closed") from None


def _with_its_line(complaint: str, text: str) -> str:
    """The cause can be a character that no editor shows."""
    if at := re.search(r"at line (\d+)", complaint):
        line = text.replace("\r\n", "\n").split("\n")[int(at[1]) - 1]
        return f"{complaint}: {line[:80]!r}"
    return complaint


def _meant_for_us(parent: dict[str, Any], above: tuple[str, ...] = ()) -> Iterator[str]:
    """Tables with our name but for its punctuation, or with a name near it and with our keys."""
    for key, value in parent.items():
        path = (*above, key)
        table = value[0] if isinstance(value, list) and value else value
        if not isinstance(table, dict) or path == ("tool", "rl-harness"):
            continue
        head = re.sub(r"[\W_]", "", path[0].lower())
        name = re.sub(r"[\W_]", "", "".join(path).lower())
        name = name.removeprefix(head if _is_near(head, ["tool"]) else "tool")
        # Deeper down, a near name is one that the user gave to something of another tool's.
        near = len(path) < 3 and _is_near(name, [*_NAMES, "harness", "rl4rs"])
        if name in _NAMES or (near and 2 * sum(_is_near(k, _TOP) for k in table) > len(table)):
            yield ".".join(part if re.fullmatch(r"[\w-]+", part) else f'"{part}"' for part in path)
        elif len(path) < 3:
            yield from _meant_for_us(table, path)


def _is_near(word: str, names: Iterable[str]) -> bool:
    return bool(difflib.get_close_matches(word, names, cutoff=0.75))


@contextlib.contextmanager
def _at(key: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{key}: {error}") from None


def _read(table: Any, where: str, readers: Mapping[str, Callable[[Any], Any]]) -> dict[str, Any]:
    with _at(where):
        for name in _typed(dict, "a table")(table):
            if name not in readers:
                raise unknown("key", name, readers)
    fields = {}
    for name, value in table.items():
        with _at(f"{where}.{name}"):
            fields[name.replace("-", "_")] = readers[name](value)
    return fields


def _config(table: Any) -> Config:
    fields = _read(table, _TABLE, _TOP)
    fields.pop("format", None)
    reports = {kind: fields.pop(kind) for kind in REPORTS if kind in fields}
    scenarios = {}
    for name, entry in fields.pop("scenarios", {}).items():
        where = f"{_TABLE}.scenarios.{name}"
        own = _read(entry, where, _SCENARIO)
        with _at(where):
            scenarios[name] = Scenario(
                name, own.pop("faults", ()), settings=own.pop("set", {}), **own
            )
    return Config(Request(overrides=fields.pop("set", {}), **fields), scenarios, reports)


def _typed(kind: type, description: str) -> Callable[[Any], Any]:
    def read(value: Any) -> Any:
        if not isinstance(value, kind):
            raise UsageError(f"{value!r} is not {description}")
        return value

    return read


def _texts(value: Any) -> tuple[str, ...]:
    texts = [value] if isinstance(value, str) else value
    if not (isinstance(texts, list) and texts and all(isinstance(text, str) for text in texts)):
        raise UsageError(f"{value!r} is not a text, or a list of one or more texts")
    return tuple(texts)


def _command(value: Any) -> tuple[str, ...]:
    return _texts(split_command(value) if isinstance(value, str) else value)


def _address(value: Any) -> str:
    parse_address(_typed(str, "an address such as 127.0.0.1:5000")(value))
    return str(value)


def _format(value: Any) -> None:
    if value not in (_VERSION, str(_VERSION)):
        raise UsageError(f"this release reads format {_VERSION}, not {value!r}")


_FLAG = _typed(bool, "true or false")
_SHARED: dict[str, Callable[[Any], Any]] = {
    "profile": keys.one_of(*settings.PROFILES),
    "set": lambda table: settings.resolve(None, _typed(dict, "a table")(table)),
    "deadline": keys.seconds,
    "guard": _FLAG,
    "hold": keys.seconds,
    "restart": keys.whole(0),
    "allow-loss": lambda value: tuple(map(keys.part_name, _texts(value))),
    "allow-unchecked": lambda value: tuple(map(keys.one_of(*CHECKS), _texts(value))),
}
_SHARED.update({name.replace("-", "_"): reader for name, reader in _SHARED.items()})
_TOP = {
    **_SHARED,
    **dict.fromkeys(REPORTS, _typed(str, "the name of a file")),
    "format": _format,
    "command": _command,
    "server": _command,
    "resume": _command,
    "exact": _FLAG,
    "intercept": _address,
    "runners": keys.whole(0, 64),
    "client": keys.one_of(*workload.CLIENTS),
    "warm": _FLAG,
    "cwd": _typed(str, "the name of a folder"),
    "writable": _texts,
    "scenarios": _typed(dict, "a table of scenarios by name"),
}
_SCENARIO = {
    **_SHARED,
    "faults": lambda value: tuple(map(parse_fault, _texts(value))),
    "expect": lambda value: tuple(map(keys.one_of(*VERDICTS), _texts(value))),
}
