"""Which variables a restart may have lost, from the snapshots before it and after it.

A value is a suspect if it had been building up, and is now back where it began. One that comes and
goes with no fault, such as the episode under way, is none. Only a trial shows whether it matters.
"""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

#: A value builds up if, from one snapshot to the next, it usually moves less than this share of the
#: way that it has come. Noise moves about as far as it has come, and a counter a sixth of it.
_STEADY = 0.6
#: A number that comes this near to its start again, with no fault, comes and goes.
_BACK = 0.1
#: An array that starts anywhere is lost if it is this many times further off than it moves.
_TIMES = 3
#: With fewer episodes than this, an env's own values cannot be told from those of one episode.
_EPISODES = 3


class Value(NamedTuple):
    #: `number`, `size`, `array` or `generator`.
    kind: str
    numbers: Sequence[float]
    #: `env`, `module`, or nothing.
    within: str


class Snapshot(NamedTuple):
    t: float
    #: `start`, `save`, `later` or `sample`.
    moment: str
    values: dict[str, Value]
    resets: int = 0


class Comparison(NamedTuple):
    #: The snapshot that stands for the checkpoint.
    saved: Snapshot
    compared: int
    #: By the name to report: the variables that it stands for.
    suspects: dict[str, list[str]]
    #: The arrays that had moved, and are not lost.
    restored: list[str]
    #: The generators that repeat what they drew at the first start.
    generators: list[str]


def compare(old: Sequence[Snapshot], new: Sequence[Snapshot], saved_at: float) -> Comparison:
    """`old` are those of the process that saved, and `new` those of the one that followed it."""
    after_it = [each for each in old if each.t >= saved_at][:1]
    exact = [each for each in after_it if each.moment == "save"]
    saved = exact[0] if exact else min(old, key=lambda each: abs(each.t - saved_at))
    # What has its value by the first updates, such as a cache, is set up and not learnt.
    early = _later_than(old[0], old) or old[0]
    has_episodes = old[-1].resets + new[-1].resets >= _EPISODES
    lost, restored, moving, generators, compared = [], [], [], [], 0
    for name, now in new[0].values.items():
        first, before = old[0].values.get(name), saved.values.get(name)
        if not (first and before and len(first.numbers) == len(before.numbers) == len(now.numbers)):
            continue
        compared += 1
        lives = [_series(name, now, each) for each in (old, new)]
        of_an_env = any(value.within == "env" for life in lives for value in life)
        if now.kind == "generator":
            generators += [name] * (
                now.numbers == first.numbers != before.numbers and not of_an_env
            )
        elif of_an_env and not (has_episodes and now.kind != "array"):
            continue
        elif all(value.numbers == first.numbers for value in lives[0]):
            # A frozen model, such as a reference policy, never moves and must still be the same.
            lost += [name] * (now.within == "module" and now.numbers != first.numbers)
        elif now.kind == "array" and now.numbers == before.numbers != first.numbers:
            moving.append(name)
            restored.append(name)
        elif (
            before.numbers != first.numbers
            and before != early.values.get(name)
            and _builds_up(lives)
        ):
            moving.append(name)
            move = _move_around(name, old, saved)
            if _is_lost(first, before, now, move if exact else math.inf):
                lost.append(name)
            elif now.kind == "array":
                restored.append(name)
    return Comparison(saved, compared, _grouped(lost, moving), restored, generators)


def first_difference(
    old: Sequence[Snapshot], new: Sequence[Snapshot], found: Comparison
) -> str | None:
    """The first restored array that differs a little later. Empty if none does; None if unknown."""
    one, other = _later_than(found.saved, old), _later_than(new[0], new)
    if not (one and other and found.restored):
        return None
    # A save in the background is whole only some updates after its state was taken.
    if any(found.saved.values[name] != new[0].values[name] for name in found.restored):
        return None
    return next((n for n in found.restored if one.values.get(n) != other.values.get(n)), "")


def _later_than(start: Snapshot, life: Sequence[Snapshot]) -> Snapshot | None:
    """The one that was taken a few updates after it, unless a save came first."""
    following = next((each for each in life if each.t > start.t and each.moment != "sample"), None)
    return following if following and following.moment == "later" else None


def level_of(value: Value) -> float:
    """One number to show: itself, or the mean size of an array's values."""
    if value.kind == "array":
        return statistics.fmean(map(abs, value.numbers))
    return value.numbers[0]


def _series(name: str, like: Value, snapshots: Sequence[Snapshot]) -> list[Value]:
    found = (each.values.get(name) for each in snapshots if each.moment != "later")
    return [value for value in found if value and len(value.numbers) == len(like.numbers)]


def _distance(one: Value, other: Value) -> float:
    return math.dist(one.numbers, other.numbers)


def _builds_up(lives: list[list[Value]]) -> bool:
    shares = []
    for life in lives:
        ways, furthest = [_distance(life[0], value) for value in life], 0.0
        for way in ways:
            furthest = max(furthest, way)
            if way <= _BACK * furthest and furthest >= max(ways) / 2 > 0:
                return False
        later = range(max(1, len(life) // 2), len(life))
        shares += [_distance(life[n - 1], life[n]) / ways[n] for n in later if ways[n]]
    return bool(shares) and statistics.median(shares) < _STEADY


def _move_around(name: str, old: Sequence[Snapshot], saved: Snapshot) -> float:
    """How far it is from the two snapshots on each side of the save's."""
    spaced = [each for each in old if each.moment != "later"]
    place = spaced.index(saved) if saved in spaced else len(spaced) - 1
    near = _series(name, saved.values[name], spaced[max(0, place - 2) : place + 3])
    return max(_distance(saved.values[name], value) for value in near) if near else 0.0


def _is_lost(first: Value, saved: Value, now: Value, move: float) -> bool:
    if _distance(first, now) < _distance(first, saved) / 2 and _distance(saved, now) > 0:
        return True
    return now.kind == "array" and _distance(saved, now) > _TIMES * move


def _grouped(lost: list[str], moving: list[str]) -> dict[str, list[str]]:
    """An object that lost all that moves in it is named in place of its parts."""
    kept, groups = set(moving).difference(lost), {}  # type: ignore[var-annotated]
    for name in lost:
        owners = [name[: mark.start()] for mark in re.finditer(r"[.\[]", name)]
        whole = (
            owner
            for owner in owners
            if not _under(owner, kept) and (owner in lost or len(_under(owner, lost)) > 1)
        )
        groups.setdefault(next(whole, name), []).append(name)
    return groups


def _under(owner: str, names: Sequence[str] | set[str]) -> list[str]:
    return [name for name in names if name.startswith((f"{owner}.", f"{owner}["))]
