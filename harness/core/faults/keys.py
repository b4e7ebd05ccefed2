"""The types of value that a fault's keys take.

A reader takes either the text form or the Python value, and returns the Python value, so that
`Kill(at=3)` and `kill:at=3` are checked by the same code.
"""

from __future__ import annotations

import math
import re
from typing import Any, Callable

import attrs

from harness.core import units
from harness.core.errors import UsageError, unknown

Reader = Callable[[Any], Any]

_PARTS = (
    "weights",
    "optimizer",
    "schedule",
    "replay-buffer",
    "normaliser",
    "module",
    "parameter",
    "counter",
    "state",
)


def key(
    default: Any,
    read: Reader,
    doc: str,
    *,
    name: str | None = None,
    show: Callable[[Any], str] = str,
) -> Any:
    """Declare a key of a fault. `name` is its text form, where that is not the attribute's."""

    def convert(value: Any) -> Any:
        try:
            return None if value is None and default is None else read(value)
        except UsageError as error:
            return error

    # Only a validator is told which field it is for.
    def validate(fault: object, field: attrs.Attribute[Any], value: Any) -> None:
        if isinstance(value, UsageError):
            raise UsageError(f"{name or field.name}: {value}")

    return attrs.field(
        default=default,
        converter=convert,
        validator=validate,
        metadata={"name": name, "show": show, "doc": doc, "read": read},
    )


def whole(least: int, most: int = 2**62) -> Reader:
    def read(value: Any) -> int:
        if isinstance(value, str) and re.fullmatch(r"[0-9]{1,19}", value):
            value = int(value)
        if type(value) is not int or not least <= value <= most:
            bound = f"from {least}" if most == 2**62 else f"from {least} to {most}"
            raise UsageError(f"{value!r} is not a whole number {bound}")
        return value

    return read


def one_of(*names: str) -> Reader:
    def read(value: Any) -> str:
        if value not in names:
            raise unknown("value", str(value), names)
        return str(value)

    return read


def times(value: Any) -> int | str:
    if value == "always":
        return "always"
    try:
        return int(whole(1)(value))
    except UsageError as error:
        raise UsageError(f"{error}, or 'always'") from None


def seconds(value: Any) -> float:
    number = units.parse_duration(value) if isinstance(value, str) else value
    if isinstance(number, bool) or not isinstance(number, (int, float)) or not 0 < number < 1e9:
        raise UsageError(f"{value!r} is not a duration above zero, such as 500ms or 2s")
    return float(number)


def duration(value: Any) -> float:
    """Seconds, where `forever` is infinity."""
    return math.inf if value in ("forever", math.inf) else seconds(value)


def show_duration(value: float) -> str:
    return "forever" if value == math.inf else units.show_duration(value)


def size(least: int, most: int = 2**62) -> Reader:
    def read(value: Any) -> int:
        return int(whole(least, most)(units.parse_size(value) if isinstance(value, str) else value))

    return read


def probability(value: Any) -> float:
    typed = value.replace(",", ".") if isinstance(value, str) else value
    try:
        number = math.nan if isinstance(value, bool) else float(typed)
    except (TypeError, ValueError):
        number = math.nan
    if not 0.0001 <= number <= 1:
        raise UsageError(f"{value!r} is not a probability from 0.0001 to 1")
    return number


def target(value: Any) -> str:
    if isinstance(value, str) and re.fullmatch(r"runner[1-9][0-9]{0,2}", value):
        return "runner" if value == "runner1" else value
    if isinstance(value, str) and re.fullmatch(r"rank(0|[1-9][0-9]{0,3})", value):
        return value
    names = (
        "runner",
        "runner2",
        "rank0",
        "all-runners",
        "server",
        "driver",
        "raylet",
        "agent",
        "gcs",
    )
    return str(one_of(*names, "node", "learner", "simulator", "caller", "job")(value))


def signal_name(value: Any) -> str:
    return str(one_of("TERM", "INT", "HUP", "USR1", "USR2")(str(value).upper().removeprefix("SIG")))


def before(value: Any) -> int | str:
    if re.fullmatch(r"rename([2-9]|[1-9][0-9]+)?|removal", str(value)):
        return str(value)
    try:
        return int(whole(1)(value))
    except UsageError as error:
        raise UsageError(f"{error}, or 'rename', 'rename2' and so on, or 'removal'") from None


def pattern(value: Any) -> str:
    if not (isinstance(value, str) and value.strip()) or re.search(r",(?![0-9])", value):
        raise UsageError(f"{value!r} is not a pattern such as *.pt; write ? for a comma")
    return value.strip()


def part_name(value: Any) -> str:
    """A known part by its kind or its whole name, or else a variable's path or a pattern."""
    kind, colon, name = str(value).strip().partition(":")
    # No variable has a hyphen in its name, outside a key.
    if kind not in _PARTS and not re.fullmatch(r"[\w*?]+([.\[' ].*)?", kind):
        raise unknown("part", kind, _PARTS)
    return kind + colon + name
