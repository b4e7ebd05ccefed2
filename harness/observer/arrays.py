"""The state that a script describes itself, with `harness.record_update`."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from typing import Any

from . import learning, link

_KINDS = {
    "weights": "weights",
    "params": "weights",
    "optimizer": "optimizer",
    "opt_state": "optimizer",
    "replay_buffer": "replay-buffer",
    "schedule": "schedule",
    "normaliser": "normaliser",
    "normalizer": "normaliser",
}
_MOST_LEAVES = 12
_MOST_VALUES = 64
_COPIED_WHOLE = 2**18


class _Given:
    def __init__(self) -> None:
        self.state: dict[str, Any] = {}


#: One for each set of names, as a script may have several learners.
_given: dict[tuple[str, ...], _Given] = {}


def record_update(state: dict[str, Any]) -> None:
    if not link.run()["compares"]:
        return
    given = _given.get(names := tuple(state)) or _given.setdefault(names, _Given())
    before, given.state = given.state, state
    # A count that falls shows a start within this process, though no file was read.
    if any(type(new) is int and new < before.get(name, 0) for name, new in state.items()):
        learning.component_of(given, "numpy", _describe).pending_snapshot = "start"
    learning.before_update(given, "numpy", _describe)
    learning.after_update(given)


def _describe(given: _Given) -> dict[str, Any]:
    return {"shape": list(given.state), "parts": parts_of(given.state), "late": True}


def parts_of(state: dict[str, Any]) -> dict[str, Any]:
    parts = {}
    for name, value in state.items():
        kind = _KINDS.get(name, f"state:{name}")
        if kind == "replay-buffer" and hasattr(value, "__len__"):
            value = len(value)
        leaves = list(_leaves(value))
        for place in range(0, len(leaves), len(leaves) // _MOST_LEAVES + 1):
            parts[f"{kind}/{place}"] = _part(leaves[place])
    return parts


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, (int, float)) or hasattr(value, "shape"):
        yield value
    elif isinstance(value, (Mapping, list, tuple)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    elif value is not None:
        raise TypeError(f"record_update takes numbers and arrays, not a {type(value).__name__}")


def sample_of(array: Any) -> Any:
    """A few evenly spaced values, as floats. Only those are copied, wherever the array is."""
    numpy, shape = sys.modules["numpy"], tuple(getattr(array, "shape", ()))
    size = int(numpy.prod(shape))
    if size <= _COPIED_WHOLE and type(array).__module__.startswith("jax"):
        # To pick values from it would compile a function for each shape.
        array = numpy.asarray(array)
    if shape and size:
        array = array[numpy.unravel_index(numpy.arange(0, size, size // _MOST_VALUES | 1), shape)]
    return numpy.asarray(array, dtype=float).ravel()


def _part(leaf: Any) -> Any:
    values = sample_of(leaf)
    if "int" in str(getattr(leaf, "dtype", type(leaf).__name__)) and values.size == 1:
        return learning.part("count", values[0])
    level = values[0] if values.size == 1 else abs(values).mean() if values.size else 0.0
    return learning.part("drift", level, learning.digest(values.tobytes()))
