"""The items on offer: read from a file in RL4RS's format, or generated in the same shape."""

from __future__ import annotations

import contextlib
import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rl4rs_env.slate import numbers

VECTOR_SIZE = 40
LOCATIONS = (1, 2, 3)
SLOTS_PER_LOCATION = 3
#: A page may hold only one item with this `special_item`.
EXCLUSIVE = 2

_COLUMNS = ("item_id", "item_vec", "price", "location", "special_item")
_LARGEST_FILE = 64 * 2**20


class Catalogue(NamedTuple):
    """Each array is indexed by item id. Item 0 is padding, and belongs to no location."""

    vectors: np.ndarray[Any, Any]
    prices: np.ndarray[Any, Any]
    locations: np.ndarray[Any, Any]
    exclusive: np.ndarray[Any, Any]


class _Item(NamedTuple):
    vector: list[float]
    price: float
    location: int
    special: int


def generate() -> Catalogue:
    """283 items: 39, 108 and 136 in the three locations, dearer from one to the next."""
    # RandomState's stream is frozen, so every numpy gives the same items.
    random = np.random.RandomState(283)
    items = []
    for location, count, price, exclusive in ((1, 39, 12, 0), (2, 108, 18, 0.4), (3, 136, 60, 0.5)):
        for _ in range(count):
            vector = random.standard_normal(VECTOR_SIZE).round(4).tolist()
            cost = round(price * random.lognormal(0, 0.25 * location), 1)
            items.append(_Item(vector, cost, location, EXCLUSIVE * (random.rand() < exclusive)))
    return _assemble(items)


def read(path: Path) -> Catalogue:
    """Raises ValueError with one line that names the file, and the line at fault."""
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
        if len(data) > _LARGEST_FILE:
            raise ValueError(f"it is larger than {_LARGEST_FILE // 2**20} MB")
        return _parse(data.decode(json.detect_encoding(data), errors="replace"))
    except OSError as error:
        raise ValueError(f"cannot read the items in {path}: {error.strerror}") from None
    except ValueError as error:
        raise ValueError(f"cannot read the items in {path}: {error}") from None


def _parse(text: str) -> Catalogue:
    # A spreadsheet pads short rows with commas.
    lines = enumerate((line.rstrip(", ") for line in text.splitlines()), 1)
    for number, line in lines:  # Whatever stands above the header is a title.
        delimiter = next((mark for mark in "\t;,|" if mark in line), None)
        header = [re.sub(r"[ -]", "_", name.lower()) for name in _fields(line, delimiter)]
        if set(_COLUMNS) <= set(header):
            break
        if all(name in line.lower() for name in _COLUMNS):
            with _on_line(number):
                _check_bytes([line])
    else:
        raise ValueError(f"no line is the header, which names the columns {' '.join(_COLUMNS)}")
    rows = {}
    for number, line in lines:
        fields = _fields(line, delimiter)
        if any(fields) and not fields[0].startswith("#"):
            with _on_line(number):
                rows[number] = _row(header, fields, delimiter)
    mark = numbers.decimal_mark(row["price"] for row in rows.values())
    items: dict[int, _Item] = {}
    for number, row in rows.items():
        with _on_line(number):
            item_id, item = _item(row, mark)
            if items.setdefault(item_id, item) is not item:
                raise ValueError(f"item_id {item_id} is there twice")
    items.pop(0, None)
    for item_id in range(1, len(items) + 1):
        if item_id not in items:
            raise ValueError(f"item_id {item_id} is missing; ids run from 1 with no gap")
    return _assemble([items[item_id] for item_id in sorted(items)])


@contextlib.contextmanager
def _on_line(number: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"line {number}: {error}") from None


def _fields(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return [field.strip("\"'") for field in re.sub(r",\s+", ",", line).split()]
    try:
        [fields] = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    except csv.Error:
        return [line]
    return [field.strip() for field in fields]


def _row(header: list[str], fields: list[str], delimiter: str | None) -> dict[str, str]:
    if len(fields) >= len(header) + VECTOR_SIZE - 1:  # One mark between everything, and no quotes.
        at = header.index("item_vec")
        fields[at : at + VECTOR_SIZE] = [(delimiter or " ").join(fields[at : at + VECTOR_SIZE])]
    row = dict(zip(header, fields))
    fits = not any(fields[len(header) :]) and all(name in row for name in _COLUMNS)
    _check_bytes([row[name] for name in _COLUMNS] if fits else fields)
    if not fits:
        split = delimiter == "," and len(fields) > len(header)
        hint = "; a number with a decimal comma needs quotes here" if split else ""
        raise ValueError(f"it has {len(fields)} columns, and the header {len(header)}{hint}")
    return row


def _check_bytes(fields: list[str]) -> None:
    """Only for what is read: a title, a comment or an item's name may be in any code page."""
    if any("\N{REPLACEMENT CHARACTER}" in field for field in fields):
        raise ValueError("it has bytes that are not UTF-8; save the file as UTF-8")


def _item(row: dict[str, str], mark: str | None) -> tuple[int, _Item]:
    vector = numbers.vector("item_vec", row["item_vec"], VECTOR_SIZE)
    whole = [numbers.whole(name, row[name]) for name in ("item_id", "location", "special_item")]
    item_id, location, special = whole
    price = numbers.read("price", row["price"], mark)
    if price < 0:
        raise ValueError(f"price {price} is negative")
    if item_id and location not in LOCATIONS:
        raise ValueError(f"location is {location}, not 1, 2 or 3")
    return item_id, _Item(vector, price, location, special)


def _assemble(items: list[_Item]) -> Catalogue:
    for location in LOCATIONS:
        count = sum(item.location == location and item.special != EXCLUSIVE for item in items)
        if count < SLOTS_PER_LOCATION:
            raise ValueError(
                f"location {location} has {count} items whose special_item is not {EXCLUSIVE}, "
                f"and a page needs {SLOTS_PER_LOCATION}"
            )
    vectors, prices, locations, specials = zip(_Item([0.0] * VECTOR_SIZE, 0, 0, 0), *items)
    return Catalogue(
        np.array(vectors, np.float32),
        np.array(prices, np.float64),
        np.array(locations),
        np.array(specials) == EXCLUSIVE,
    )
