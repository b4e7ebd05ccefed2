"""Which runners train, and how many of them work at once."""

from __future__ import annotations

import bisect
import collections
from collections.abc import Iterable

from harness.core.evidence import Evidence
from harness.core.roles import Life, Runner


def trainees(evidence: Evidence) -> list[Runner]:
    """The runners that sample for training, of every trainer. A run's control tells which."""
    regular = [runner for runner in evidence.runners.values() if not runner.occasional]
    return regular if evidence.faults else main_pool(regular)


def main_pool(runners: list[Runner]) -> list[Runner]:
    """Where no framework says which workers train, the most numerous are taken to."""
    pools = [[r for r in runners if r.pool == pool] for pool in {r.pool: 0 for r in runners}]

    def weight(pool: list[Runner]) -> tuple[int, int]:
        return sum(bool(r.steps.total) for r in pool), sum(r.steps.total for r in pool)

    return max(pools, key=weight, default=[])


def lives_of(runners: Iterable[Runner]) -> list[Life]:
    return [life for runner in runners for life in runner.lives]


def only_grows(control: Evidence) -> bool:
    """Whether it let none of its workers go."""
    return all(life.alive for life in lives_of(trainees(control)))


def size_of(lives: Iterable[Life], start: float, stop: float, share: float) -> int:
    """The most lives that were there together for that share of the time in which any was.

    Those count that stepped between `start` and `stop`, or were starting then. So a pool whose
    workers retire and are replaced keeps its size meanwhile.
    """
    working = [
        life
        for life in lives
        if life.activity.between(start, stop)
        or (life.activity.total and life.since < stop < life.activity.times[0])
    ]
    changes = [(max(life.since, start), 1) for life in working]
    changes += [(min(life.ended, stop), -1) for life in working]
    seconds: dict[int, float] = collections.defaultdict(float)
    size, since = 0, start
    for t, change in sorted(changes):
        seconds[size] += t - since
        size, since = size + change, t
    seconds.pop(0, None)
    left = share * sum(seconds.values())
    for size in sorted(seconds, reverse=True):
        left -= seconds[size]
        if left <= 1e-9 and seconds[size]:
            return size
    return min(len(working), 1)


def all_stepped_after(lives: Iterable[Life], t: float, size: int) -> float | None:
    """When `size` lives that overlap had each stepped after `t`."""
    stepped = [(first, life) for life in lives if (first := life.activity.after(t)) is not None]
    ends: list[float] = []
    for first, life in sorted(stepped, key=lambda pair: pair[0]):
        bisect.insort(ends, life.ended)
        if len(ends) - bisect.bisect(ends, life.since) >= size:
            return first
    return None
