"""A repository's own scenarios: the `[tool.rl-harness]` table of its `pyproject.toml`."""

from __future__ import annotations

import contextlib
import difflib
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from harness.core.errors import UsageError, unknown
from harness.core.faults import keys, parse_fault
from harness.core.judge.table import VERDICTS
from harness.core.options import OPTIONS, Option, typed
from harness.core.scenarios import Scenario
from harness.run.client.request import Request, read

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
        ours = sum(_is_near(each, [*_OPTIONS, *_TOP]) for each in table) if near else 0
        if name in _NAMES or 2 * ours > len(table):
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


def _read(
    table: Any, where: str, readers: Mapping[str, keys.Reader], options: Mapping[str, Option]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The values of the keys that have `readers`, and those of the options by their names."""
    with _at(where):
        for key in typed(dict, "a table")(table):
            if key not in readers and key not in options:
                raise unknown("key", key, [*options, *readers])
    own, given = {}, {}
    for key, value in table.items():
        if option := options.get(key):
            given[option.name] = read(option, value, f"{where}.{key}")
        else:
            with _at(f"{where}.{key}"):
                own[key] = readers[key](value)
    return own, given


def _config(table: Any) -> Config:
    fields, given = _read(table, _TABLE, _TOP, _OPTIONS)
    reports = {kind: fields[kind] for kind in REPORTS if kind in fields}
    per_scenario = {key: option for key, option in _OPTIONS.items() if option.per_scenario}
    scenarios = {}
    for name, entry in fields.get("scenarios", {}).items():
        where = f"{_TABLE}.scenarios.{name}"
        own, options = _read(entry, where, _SCENARIO, per_scenario)
        with _at(where):
            scenarios[name] = Scenario(name, own.pop("faults", ()), options=options, **own)
    return Config(Request.of(**given), scenarios, reports)


def _texts(value: Any) -> tuple[str, ...]:
    texts = [value] if isinstance(value, str) else value
    if not (isinstance(texts, list) and texts and all(isinstance(text, str) for text in texts)):
        raise UsageError(f"{value!r} is not a text, or a list of one or more texts")
    return tuple(texts)


def _format(value: Any) -> None:
    if value not in (_VERSION, str(_VERSION)):
        raise UsageError(f"this release reads format {_VERSION}, not {value!r}")


#: A key may have `_` in place of `-`.
_OPTIONS = {
    key: each for each in OPTIONS.values() for key in (each.key, each.key.replace("-", "_"))
}
_TOP: dict[str, keys.Reader] = {
    **dict.fromkeys(REPORTS, typed(str, "the name of a file")),
    "format": _format,
    "scenarios": typed(dict, "a table of scenarios by name"),
}
_SCENARIO: dict[str, keys.Reader] = {
    "faults": lambda value: tuple(map(parse_fault, _texts(value))),
    "expect": lambda value: tuple(map(keys.one_of(*VERDICTS), _texts(value))),
}
