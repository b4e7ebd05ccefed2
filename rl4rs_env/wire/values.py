"""Observations and actions in JSON, and back. NaN travels as null, and infinity as 1e100."""

from __future__ import annotations

import json
import math
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson
from gymnasium import spaces

from rl4rs_env.wire import HUGE, MAX_NESTING

#: Up to this size a float32 is written with all the digits of its double, as Python's `json` does.
#: Above it, with the fewest digits that give the same float32, which halves the text.
_SMALL = 1024
_ANY = -1
_ARRAYS = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def dumps(value: Any) -> bytes:
    plain = _plain(value, 0)
    try:
        return orjson.dumps(plain, option=orjson.OPT_SERIALIZE_NUMPY)
    except TypeError:  # An integer beyond 64 bits, or a lone surrogate.
        return json.dumps(_plain(value, 0, small=math.inf)).encode()


def loads(text: bytes | bytearray) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        pass
    try:
        return json.loads(text)  # Python's own peers write NaN and Infinity.
    except RecursionError:
        raise ValueError(f"it is nested more than {MAX_NESTING} deep") from None


def _plain(value: Any, depth: int, small: float = _SMALL) -> Any:
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, (float, np.floating)):
        number = float(value)
        if math.isfinite(number):
            return number
        return None if math.isnan(number) else math.copysign(HUGE, number)
    if depth > 2 * MAX_NESTING:
        return "..."
    if isinstance(value, Mapping):
        return {str(key): _plain(item, depth + 1, small) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item, depth + 1, small) for item in value]
    if not hasattr(value, "__array__"):
        return repr(value)
    data = np.asarray(value)
    if data.dtype.char not in "?bBhHiIlLqQfd" or not np.isfinite(data).all():
        return _plain(data.tolist(), depth + 1, small)
    return data.tolist() if data.size <= small or not data.dtype.isnative else data.copy("C")


def array(value: Any, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    """Numbers as an array, with JSON's stand-ins for infinity and NaN undone."""
    if isinstance(value, np.ndarray):
        return value.astype(dtype, copy=False)
    with np.errstate(over="ignore"):
        result = np.array(value, dtype)
    if dtype == np.float64:
        result[result == HUGE] = np.inf
        result[result == -HUGE] = -np.inf
    return result


def conform(space: Any, value: Any, rows: int | None = None, *, strict: bool = False) -> Any:
    """`value` with the types that `space` uses, or ValueError. With `rows`, a batch of them.

    `strict` is for actions: a choice must be whole and in range. Bounds of a Box are left to the
    env, as many clip.
    """
    if isinstance(space, _ARRAYS):
        return _numbers(space, value, rows, strict)
    if isinstance(space, spaces.Dict):
        if not isinstance(value, Mapping) or set(map(str, value)) != set(map(str, space.spaces)):
            raise _expected(f"an object with the keys {list(space.spaces)}", value)
        given = {str(key): item for key, item in value.items()}
        return {k: conform(s, given[str(k)], rows, strict=strict) for k, s in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        pairs = zip(space.spaces, _items(value, len(space.spaces)))
        return tuple(conform(member, item, rows, strict=strict) for member, item in pairs)
    if rows is not None:
        return tuple(conform(space, item, strict=strict) for item in _items(value, rows))
    return _ragged(space, value, strict)


def _ragged(space: Any, value: Any, strict: bool) -> Any:
    if isinstance(space, spaces.Sequence):
        if space.stack:
            return conform(space.feature_space, value, _ANY, strict=strict)
        return tuple(conform(space.feature_space, v, strict=strict) for v in _items(value, _ANY))
    if hasattr(spaces, "OneOf") and isinstance(space, spaces.OneOf):
        index, item = _items(value, 2)
        index = conform(spaces.Discrete(len(space.spaces)), index, strict=True)
        return np.int64(index), conform(space.spaces[index], item, strict=strict)
    if isinstance(space, spaces.Graph):
        nodes, edges, links = _items(value, 3)
        if edges is not None:
            edges = conform(space.edge_space, edges, _ANY, strict=strict)
            links = array(links, np.dtype(np.int32)).reshape(-1, 2)
        nodes = conform(space.node_space, nodes, _ANY, strict=strict)
        return spaces.GraphInstance(nodes, edges, links)
    if not isinstance(value, str):
        raise _expected("text", value)
    return value


def _numbers(space: Any, value: Any, rows: int | None, strict: bool) -> Any:
    one_choice = rows is None and isinstance(space, spaces.Discrete)
    if one_choice and isinstance(value, (int, np.integer)):
        start = int(space.start)
        if strict and not start <= int(value) < start + int(space.n):
            raise _expected(f"a member of {space}", value)
        return int(value) if strict else space.dtype.type(value)
    shape: tuple[int, ...] = space.shape if rows is None else (rows, *space.shape)
    try:
        data = _checked(space, value) if strict else array(value, space.dtype)
    except (TypeError, ValueError, OverflowError):
        raise _expected(f"{'a member' if rows is None else 'members'} of {space}", value) from None
    if rows == _ANY:
        shape = (len(data) if data.ndim else 1, *space.shape)
    if data.shape != shape:
        # Old clients send a bare number for a vector of one, and a bare row for a batch of one.
        if [n for n in data.shape if n != 1] != [n for n in shape if n != 1] and 0 not in shape:
            raise ValueError(f"expected shape {shape}, not {data.shape}")
        data = data.reshape(shape)
    return (int(data) if strict else data[()]) if one_choice else data


def _checked(space: Any, value: Any) -> np.ndarray[Any, Any]:
    data = np.asarray(value)
    if value is None or data.dtype.kind not in "biufO":
        raise ValueError
    if space.dtype.kind == "f":
        # An array keeps its dtype, as it would on its way to a local env.
        keep = isinstance(value, np.ndarray) and data.dtype.kind != "O"
        return data if keep else array(value, space.dtype)
    with np.errstate(invalid="ignore"):
        whole = data.astype(space.dtype)
    if (whole != data).any():
        raise ValueError
    if not isinstance(space, spaces.Box):
        binary = isinstance(space, spaces.MultiBinary)
        start: Any = 0 if binary else space.start
        count = 2 if binary else space.n if isinstance(space, spaces.Discrete) else space.nvec
        if ((whole < start) | (whole >= start + count)).any():
            raise ValueError
    return whole


def _items(value: Any, count: int) -> Any:
    is_list = isinstance(value, (list, tuple)) or (isinstance(value, np.ndarray) and value.ndim)
    if not is_list or count not in (_ANY, len(value)):
        raise _expected("a list" if count == _ANY else f"a list of {count}", value)
    return value


def _expected(what: str, value: Any) -> ValueError:
    return ValueError(f"expected {what}, not {reprlib.repr(value)}")


def split_info(info: Mapping[Any, Any], rows: int) -> list[dict[Any, Any]]:
    """A vector env's info, which holds columns and their `_masks`, as one dict for each row."""
    result: list[dict[Any, Any]] = [{} for _ in range(rows)]
    for key, column in info.items():
        if isinstance(key, str) and key.startswith("_") and key[1:] in info:
            continue
        if isinstance(column, Mapping):
            column = split_info(column, rows)
        elif not isinstance(column, (list, np.ndarray)) or np.shape(column)[:1] != (rows,):
            column = [column] * rows
        for row in np.flatnonzero(info.get(f"_{key}", np.ones(rows, bool))):
            result[row][key] = column[row]
    return result
