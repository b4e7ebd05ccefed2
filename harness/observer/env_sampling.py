"""Samples, now and then, what a runner's envs return, and the weights that it acts with."""

from __future__ import annotations

import contextlib
import functools
import os
import time
from collections.abc import Callable
from typing import Any

from . import link, wire
from .families import Family
from .state import episodes, snapshots, values

_EVERY, _WEIGHTS_EVERY = 0.25, 0.5
#: Fewer equal observations in a row than this are not worth a word.
_STREAK = 4
_MOST_VALUES = 4096
_MOST_ENVS = 4096

#: A framework's way to see weights. It is called after one step, and what it returns after the
#: same env's next, to describe them. No policy runs between the envs of one batch.
acting: list[Callable[[], Callable[[], Any] | None]] = []


class _Env:
    due, digest, streak = 0.0, None, 0


_envs: dict[int, _Env] = {}
#: By slot: when its weights are next due, which env they wait for and what will give them, and
#: whether it has been spoken of.
_weights_due: dict[int, float] = {}
_awaited: dict[int, tuple[int, list[Callable[[], Any]]]] = {}
#: By slot: its first seed; the env that got it, until that is told; whether it was given again.
_seeds: dict[int, int] = {}
_seeded: dict[int, int] = {}
_fixed: set[int] = set()
_shown: set[int] = set()


def forget() -> None:
    for each in (_envs, _weights_due, _awaited, _seeds, _seeded, _fixed, _shown):
        each.clear()


def after(event: str, family: Family) -> Callable[[int, Any, Any], None] | None:
    """What is to be given the slot, the env, and a step's result or a reset's keywords."""
    wanted = link.run()["compares"] and os.environ.get(wire.ROLE) != "server"
    stepped: Callable[[int, Any, Any], None] = functools.partial(_stepped, family)
    return {"step": stepped, "reset": _was_reset}.get(event) if wanted else None


def _was_reset(slot: int, env: Any, keywords: dict[str, Any]) -> None:
    episodes.note_a_reset(env)
    snapshots.after_reset()
    if not hasattr(keywords.get("seed"), "__index__"):
        return
    if slot not in _seeds:
        _seeds[slot], _seeded[slot] = int(keywords["seed"]), id(env)
    elif keywords["seed"] == _seeds[slot] and slot not in _seeded and slot not in _fixed:
        _fixed.add(slot)
        _tell_seed(slot, again=True)


def _tell_seed(slot: int, **more: Any) -> None:
    link.tell("sampled", slot=slot, event={"event": "seeded", "seed": _seeds[slot] % 2**63, **more})


def _generator_of(env: Any) -> int | None:
    sample = values.sample_of(getattr(env, "__dict__", {}).get("_np_random"))
    return int(sample[1][0]) if sample and sample[0] == values.GENERATOR else None


def _stepped(family: Family, slot: int, env: Any, result: Any) -> None:
    # Not at the reset, as a resume may have restored the env's generator since.
    if _seeded and _seeded.get(slot) == id(env):
        del _seeded[slot]
        _tell_seed(slot, generator=_generator_of(env))
    # The env that is waited for may never step again.
    if slot in _awaited and (_awaited[slot][0] == id(env) or _weights_are_due(slot)):
        for seen in filter(None, [finish() for finish in _awaited.pop(slot)[1]]):
            link.tell("sampled", slot=slot, event={"event": "acting", **seen})
    if observed(slot, family, env, result) and slot not in _awaited and _weights_are_due(slot):
        _weights_due[slot] = time.monotonic() + _WEIGHTS_EVERY
        _awaited[slot] = id(env), list(filter(None, (begin() for begin in acting)))


def _weights_are_due(slot: int) -> bool:
    return time.monotonic() >= _weights_due.get(slot, 0.0)


def observed(slot: int, family: Family, env: Any, result: Any) -> bool:
    """Looks at a step's observation, and says so, if it is time for that."""
    seen, now = _envs.get(id(env)), time.monotonic()
    if seen and now < seen.due:
        return False
    if len(_envs) > _MOST_ENVS:
        _envs.clear()
    seen = _envs.setdefault(id(env), _Env())
    seen.due = now + _EVERY
    values = b""
    with contextlib.suppress(Exception):
        values = _values(family.sample(env, result))
    if values:
        _compare(slot, env, seen, hash(values))
    return True


def _compare(slot: int, env: Any, seen: _Env, digest: Any) -> None:
    before = seen.streak
    seen.streak, seen.digest = (before + 1) * (digest == seen.digest), digest
    if max(before, seen.streak) >= _STREAK or slot not in _shown:
        _shown.add(slot)
        told = {"event": "repeats", "env": f"{os.getpid()}/{id(env)}", "looks": seen.streak}
        link.tell("sampled", slot=slot, event=told)


def _values(observation: Any) -> bytes:
    """A sample of its arrays. A single number may well stay the same."""
    if isinstance(observation, dict):
        observation = tuple(observation.values())
    if isinstance(observation, tuple):
        return b"".join(map(_values, observation))
    if hasattr(observation, "flat") and observation.size > 1 and not observation.dtype.hasobject:
        return bytes(observation.flat[:: observation.size // _MOST_VALUES | 1].tobytes())
    return b""
