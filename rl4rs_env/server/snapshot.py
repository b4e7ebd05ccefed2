"""What an env holds before a call, to tell whether a call that raised has changed it.

One is taken before every step, so the usual attributes do not go through a fingerprint.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from gymnasium import Env, Space

from rl4rs_env.server import fingerprint
from rl4rs_env.vectors import VectorEnv

_FIXED = frozenset({type(None), bool, int, float, str, bytes, np.float32, np.float64, np.int64})
_SMALL = 4096


class Snapshot(NamedTuple):
    #: The attributes of each wrapper, and of the env.
    layers: list[dict[str, Any]]
    #: What is in those that can change in place, or None if that cannot be told.
    contents: list[Any] | None
    #: Seconds.
    cost: float

    def matches(self, later: Snapshot) -> bool:
        if self.contents is None or self.contents != later.contents:
            return False
        return len(self.layers) == len(later.layers) and all(map(_same, self.layers, later.layers))


def take(env: Any) -> Snapshot:
    layers, contents, others = [], [], []
    while isinstance(env, (Env, VectorEnv)):
        held = vars(env).copy()
        layers.append(held)
        env = None
        for name, value in held.items():
            kind = type(value)
            if kind in _FIXED or name in fingerprint.LABELS:
                continue
            if name == "env":
                env = value
            elif kind is np.ndarray and value.nbytes < _SMALL and not value.dtype.hasobject:
                contents.append(value.tobytes())
            elif kind is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
                contents.append(value.bit_generator.state)
            elif isinstance(value, Space):
                others += _generators(value)
            else:
                others.append(value)
    if env is None and not others:
        return Snapshot(layers, contents, 0.0)
    digest, cost = fingerprint.of_data([env, others])
    return Snapshot(layers, [*contents, digest] if digest else None, cost)


def _generators(space: Any) -> list[Any]:
    """An env may draw its opponent's moves from a space."""
    held = vars(space)
    found = [] if held.get("_np_random") is None else [held["_np_random"]]
    members = held.get("spaces", ())
    for member in members.values() if isinstance(members, dict) else members:
        found += _generators(member)
    return found


def _same(before: dict[str, Any], after: dict[str, Any]) -> bool:
    return before.keys() == after.keys() and all(
        value is after[name]
        or (type(value) in _FIXED and type(value) is type(after[name]) and value == after[name])
        for name, value in before.items()
    )
