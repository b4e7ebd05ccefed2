"""The options that describe a run, each declared once.

This table gives the flags of the commands, the keys of `[tool.rl-harness]`, the keywords of
`harness.check`, and the command line that repeats a run. A plan keeps each value in the field of
the same name, which has its default.
"""

from __future__ import annotations

import enum
import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs

from harness.core.errors import UsageError
from harness.core.faults import keys
from harness.core.units import parse_address, show_duration

#: In a command, or as its working folder: a new, empty folder for each run.
RUN = "{run}"
#: In the words of `--resume`: the match of a pattern that was changed last.
NEWEST = re.compile(r"\{newest:((?:[^{}]|\{run\})+)\}")


class Form(enum.Enum):
    VALUE = enum.auto()
    COUNT = enum.auto()
    FLAG = enum.auto()
    #: The flag may be repeated, and the key and the keyword take one value or a list.
    LIST = enum.auto()
    #: The flag may be repeated, with KEY=VALUE.
    TABLE = enum.auto()


@attrs.frozen
class Option:
    #: Of the plan's field.
    name: str
    form: Form
    #: Checks one value, as text or as Python or TOML has it, and returns what a plan keeps.
    reader: keys.Reader
    metavar: str | None = None
    help: str | None = None
    #: From what a plan keeps to what a user would write.
    show: Callable[[Any], Any] = lambda value: value
    #: Whether a scenario in a file may have its own.
    per_scenario: bool = False
    #: The flag that turns it off, if its default depends on the workload.
    opposite: str | None = None
    #: As a key, and as a flag after `--`.
    key: str = attrs.Factory(lambda self: self.name.replace("_", "-"), takes_self=True)
    keyword: str = attrs.Factory(lambda self: self.name, takes_self=True)

    def read(self, value: Any) -> Any:
        if self.form is not Form.LIST:
            return self.reader(value)
        many = isinstance(value, Iterable) and not isinstance(value, (str, Mapping))
        return tuple(dict.fromkeys(map(self.reader, value if many else [value])))

    def joined(self, general: Any, specific: Any) -> Any:
        """Lists, tables and flags add up. Of two other values, the specific one holds."""
        if self.form is Form.LIST:
            return tuple(dict.fromkeys([*general, *specific]))
        if self.form is Form.TABLE:
            return {**general, **specific}
        return general or specific if self.form is Form.FLAG else specific

    def words(self, value: Any) -> list[str]:
        """On a command line."""
        if self.form is Form.FLAG:
            return [f"--{self.key if value else self.opposite}"]
        if self.form is Form.TABLE:
            values = [f"{name}={each!r}" for name, each in value.items()]
        else:
            values = value if self.form is Form.LIST else [self.show(value)]
        return [word for each in values for word in (f"--{self.key}", str(each))]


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


def typed(kind: type, description: str) -> keys.Reader:
    def read(value: Any) -> Any:
        if not isinstance(value, kind):
            raise UsageError(f"{value!r} is not {description}")
        return value

    return read


_name, _table = typed(str, "a name"), typed(Mapping, "a table")


def _words(value: Any) -> tuple[str, ...]:
    words = split_command(value) if isinstance(value, str) else value
    if isinstance(words, Mapping) or not isinstance(words, Iterable):
        raise UsageError(f"{value!r} is not a text, or a list of words")
    return tuple(map(str, words))


def _resume_words(value: Any) -> tuple[str, ...]:
    for word in (words := _words(value)):
        if "{newest" in NEWEST.sub("", word):
            raise UsageError(f"in {word!r}, write the pattern as {{newest:GLOB}}")
    return words


def _path(value: Any) -> str:
    if not isinstance(value, (str, os.PathLike)):
        raise UsageError(f"{value!r} is not a path")
    return str(os.fspath(value))


def _address(value: Any) -> str | None:
    if value != "":
        parse_address(typed(str, "an address such as 127.0.0.1:5000")(value))
    return str(value) or None


def _flag(value: Any) -> bool:
    if value not in (True, False):
        raise UsageError(f"{value!r} is not true or false")
    return bool(value)


def _count(most: int) -> keys.Reader:
    def read(value: Any) -> int:
        try:
            return int(keys.whole(0, most)(value))
        except UsageError:
            raise UsageError(f"{value!r} is not a count from 0 to {most}") from None

    return read


#: In the order of a command line.
_ALL = (
    Option("profile", Form.VALUE, _name, "NAME", per_scenario=True),
    Option(
        "overrides",
        Form.TABLE,
        _table,
        "KEY=VALUE",
        "A setting of RLlib's.",
        per_scenario=True,
        key="set",
        keyword="settings",
    ),
    Option("runners", Form.COUNT, _count(64), "N", "For the built-in workload. Default: 2."),
    Option("client", Form.VALUE, _name, "reference|plain", "For the built-in workload."),
    Option(
        "deadline",
        Form.VALUE,
        keys.seconds,
        "TIME",
        "From the last firing to the verdict.",
        show_duration,
        per_scenario=True,
    ),
    Option(
        "hold",
        Form.VALUE,
        keys.seconds,
        "TIME",
        "How long a recovery must last. Default for a COMMAND: at least 10s.",
        show_duration,
        per_scenario=True,
    ),
    Option(
        "restart",
        Form.COUNT,
        _count(100),
        "N",
        "Start a COMMAND that fails again, up to N times.",
        per_scenario=True,
    ),
    Option(
        "resume",
        Form.VALUE,
        _resume_words,
        "WORDS",
        "Added to a COMMAND at each restart. {newest:GLOB} is the match that changed last.",
        shlex.join,
    ),
    Option(
        "cwd",
        Form.VALUE,
        _path,
        "FOLDER",
        "Where a COMMAND runs. Here and in a COMMAND, {run} is a new folder for each run.",
    ),
    Option(
        "allow_loss",
        Form.LIST,
        lambda value: keys.part_name(_name(value)),
        "NAME",
        "A part that a resume may lose, such as replay-buffer, or a variable: agent.memory*.",
        per_scenario=True,
    ),
    Option(
        "allow_unchecked",
        Form.LIST,
        _name,
        "CHECK",
        "A check that may stay `not checked`, though the fault calls for it.",
        per_scenario=True,
    ),
    Option("writable", Form.LIST, _path, "PATH", "Let runs really change what is under this path."),
    Option("intercept", Form.VALUE, _address, "HOST:PORT", "Send this address through the proxy."),
    Option(
        "server",
        Form.VALUE,
        _words,
        "COMMAND",
        "Start your env server as part of each run.",
        shlex.join,
    ),
    Option("exact", Form.FLAG, _flag, help="A resume must repeat its updates bit for bit."),
    Option("guard", Form.FLAG, _flag, help="Train as if with harness.guard.", per_scenario=True),
    Option(
        "warm",
        Form.FLAG,
        _flag,
        help="Fork processes from a preloaded one, or start them. Default: warm, but cold for "
        "a COMMAND.",
        opposite="cold",
    ),
    # On a command line, it follows `--`.
    Option("command", Form.VALUE, _words, show=shlex.join),
)
OPTIONS = {option.name: option for option in _ALL}


def joined(general: Mapping[str, Any], specific: Mapping[str, Any]) -> dict[str, Any]:
    """Two sets of values by name, such as those of a whole check and those of one scenario."""
    both = general.keys() & specific.keys()
    return {**general, **specific, **{n: OPTIONS[n].joined(general[n], specific[n]) for n in both}}
