"""Durations and sizes as people type them. Each `show_` is the inverse of its `parse_`."""

from __future__ import annotations

import re
from decimal import Decimal

from harness.core.errors import UsageError

_QUANTITY = re.compile(r"([0-9]{1,19}(?:[.,][0-9]+)?|\.[0-9]+)\s*([A-Za-z]*)")
_MAY_BE_THOUSANDS = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}(?![0-9])")
_SECONDS = {"ms": Decimal("0.001"), "s": Decimal(1), "": Decimal(1), "m": 60, "h": 3600}
_BYTES = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9}
_BYTES.update(kib=2**10, mib=2**20, gib=2**30)


def _number(quantity: re.Match[str]) -> Decimal:
    typed = quantity.string
    if _MAY_BE_THOUSANDS.match(typed):
        raise UsageError(
            f"{typed!r} is ambiguous, as its comma may mark thousands or decimals: "
            f"write {typed.replace(',', '')} or {typed.replace(',', '.')}"
        )
    return Decimal(quantity[1].replace(",", "."))


def parse_duration(text: str) -> float:
    """Seconds, from `500ms`, `2s`, `1.5m`, `1,5s`, `1h` or a bare number of seconds."""
    match = _QUANTITY.fullmatch(text.strip())
    if not match or match[2].lower() not in _SECONDS:
        raise UsageError(f"{text!r} is not a duration such as 500ms, 2s or 5m")
    return float(_number(match) * Decimal(str(_SECONDS[match[2].lower()])))


def show_duration(seconds: float) -> str:
    exact = Decimal(repr(float(seconds)))
    number, unit = (exact * 1000, "ms") if 0 < seconds < 1 else (exact, "s")
    return f"{number.normalize():f}{unit}"


def parse_size(text: str) -> int:
    """Bytes, from `512`, `64kB`, `256MB` or `1GiB`."""
    match = _QUANTITY.fullmatch(text.strip())
    if not match or match[2].lower() not in _BYTES:
        raise UsageError(f"{text!r} is not a size such as 512, 64kB or 256MB")
    return int(_number(match) * _BYTES[match[2].lower()])


def show_size(size: int) -> str:
    for unit in ("GB", "MB", "kB"):
        if size and size % _BYTES[unit.lower()] == 0:
            return f"{size // _BYTES[unit.lower()]}{unit}"
    return str(size)


def show_rounded_size(size: int) -> str:
    for unit in ("GB", "MB", "kB"):
        if size >= _BYTES[unit.lower()]:
            return f"{size / _BYTES[unit.lower()]:.1f} {unit}"
    return f"{size} bytes"


def parse_address(text: str) -> tuple[str, int]:
    """The host and port of `HOST:PORT`. An IPv6 host is in brackets; a plain URL will do too."""
    pattern = r"(?:http://)?(?:([A-Za-z0-9._-]+)|\[([0-9A-Fa-f:.]+)\]):([0-9]{1,5})/?"
    match = re.fullmatch(pattern, text.strip())
    if not match or not 0 < int(match[3]) < 65536:
        raise UsageError(f"{text!r} is not an address such as 127.0.0.1:5000")
    return match[1] or match[2], int(match[3])


def show_some(names: list[str], most: int = 6) -> str:
    """The first few, and how many more there are."""
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
