"""Spaces as plain data. The form is v1's, with more keys only where v1 would lose something."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from rl4rs_env.wire import values

Description = dict[str, Any]

_RESERVED = ("name", "keys", "spaces")


def describe(space: spaces.Space[Any]) -> Description:
    for kind, (write, _) in _KINDS.items():
        if isinstance(space, kind):
            return {"name": kind.__name__, **write(space)}
    raise TypeError(f"{type(space).__name__} is not one of Gymnasium's standard spaces")


def build(description: Description) -> spaces.Space[Any]:
    # RL4RS's server gives no name to the members of a Dict.
    name = description.get("name", "Box")
    for kind, (_, read) in _KINDS.items():
        if kind.__name__ == name:
            return read(description)
    raise ValueError(f"the space {name!r} is not one of Gymnasium's standard spaces")


def _unusual(**pairs: tuple[Any, Any]) -> Description:
    return {key: value for key, (value, usual) in pairs.items() if np.any(value != usual)}


def _write_box(space: spaces.Box) -> Description:
    bounds = {"shape": list(space.shape), "low": space.low.ravel(), "high": space.high.ravel()}
    return {**bounds, **_unusual(dtype=(str(space.dtype), "float32"))}


def _read_box(data: Description) -> spaces.Box:
    shape, dtype = tuple(data["shape"]), np.dtype(data.get("dtype", "float32"))
    low, high = (values.array(data[end], dtype).reshape(shape) for end in ("low", "high"))
    return spaces.Box(low, high, shape, dtype.type)


def _write_discrete(space: Any) -> Description:
    more = _unusual(start=(int(space.start), 0), dtype=(str(space.dtype), "int64"))
    return {"n": int(space.n), **more}


def _read_discrete(data: Description) -> spaces.Space[Any]:
    more = {key: data[key] for key in ("start", "dtype") if key in data}
    return spaces.Discrete(int(data["n"]), **more)


def _write_multi_discrete(space: Any) -> Description:
    more = _unusual(start=(space.start, 0), dtype=(str(space.dtype), "int64"))
    return {"nvec": space.nvec, **more}


def _write_dict(space: spaces.Dict) -> Description:
    members = {key: describe(member) for key, member in space.spaces.items()}
    if all(isinstance(key, str) and key not in _RESERVED for key in members):
        return {"keys": list(members), **members}
    return {"keys": list(members), "spaces": list(members.values())}


def _read_dict(data: Description) -> spaces.Dict:
    members = data["spaces"] if "spaces" in data else [data[key] for key in data["keys"]]
    # Pairs keep their order, where a dict would be sorted.
    return spaces.Dict([(key, build(member)) for key, member in zip(data["keys"], members)])


def _write_members(space: Any) -> Description:
    return {"spaces": [describe(member) for member in space.spaces]}


def _write_graph(space: spaces.Graph) -> Description:
    edges = None if space.edge_space is None else describe(space.edge_space)
    return {"nodes": describe(space.node_space), "edges": edges}


def _read_graph(data: Description) -> spaces.Graph:
    members: list[Any] = [data[key] and build(data[key]) for key in ("nodes", "edges")]
    return spaces.Graph(*members)


def _write_text(space: spaces.Text) -> Description:
    charset = "".join(space.character_list)
    return {"min_length": space.min_length, "max_length": space.max_length, "charset": charset}


_KINDS: dict[type, tuple[Callable[[Any], Description], Callable[[Description], spaces.Space[Any]]]]
_KINDS = {
    spaces.Box: (_write_box, _read_box),
    spaces.Discrete: (_write_discrete, _read_discrete),
    spaces.MultiDiscrete: (
        _write_multi_discrete,
        lambda d: spaces.MultiDiscrete(d["nvec"], d.get("dtype", "int64"), start=d.get("start")),
    ),
    spaces.MultiBinary: (lambda s: {"n": s.n}, lambda d: spaces.MultiBinary(d["n"])),
    spaces.Dict: (_write_dict, _read_dict),
    spaces.Tuple: (_write_members, lambda d: spaces.Tuple(map(build, d["spaces"]))),
    spaces.Graph: (_write_graph, _read_graph),
    spaces.Text: (
        _write_text,
        lambda d: spaces.Text(d["max_length"], min_length=d["min_length"], charset=d["charset"]),
    ),
    spaces.Sequence: (
        lambda s: {"space": describe(s.feature_space), "stack": s.stack},
        lambda d: spaces.Sequence(build(d["space"]), stack=d["stack"]),
    ),
}
if hasattr(spaces, "OneOf"):  # From Gymnasium 1.0.
    _KINDS[spaces.OneOf] = (_write_members, lambda d: spaces.OneOf(map(build, d["spaces"])))
