"""Who does what in a run, and for how long. The same model serves every framework."""

from __future__ import annotations

import bisect
import math
from typing import Any

import attrs

from harness.core.history.events import Iteration
from harness.core.shapes import shape

#: The trainer of the workers that a script starts by itself.
SCRIPT = "script"
#: The counters of progress. With no env, a script's updates are counted as its steps too.
STEPS, RESETS, UPDATES, ITERATIONS, SAVES = "steps", "resets", "updates", "iterations", "saves"
COUNTERS = (STEPS, RESETS, UPDATES, ITERATIONS, SAVES)


@attrs.define(eq=False)
class Tally:
    """Counts, at rising times."""

    times: list[float] = attrs.Factory(list)
    _totals: list[int] = attrs.Factory(lambda: [0])

    def add(self, t: float, count: int) -> None:
        self.times.append(t)
        self._totals.append(self._totals[-1] + count)

    @property
    def total(self) -> int:
        return self._totals[-1]

    @property
    def counts(self) -> list[int]:
        return [b - a for a, b in zip(self._totals, self._totals[1:])]

    @property
    def last(self) -> float:
        return self.times[-1] if self.times else -math.inf

    def after(self, t: float) -> float | None:
        """The first time later than `t`."""
        return first_after(self.times, t)

    def between(self, start: float, stop: float) -> int:
        first, last = bisect.bisect(self.times, start), bisect.bisect(self.times, stop)
        return self._totals[max(first, last)] - self._totals[first]

    def times_between(self, start: float, stop: float) -> list[float]:
        return self.times[bisect.bisect(self.times, start) : bisect.bisect(self.times, stop)]

    def reached(self, total: int) -> float | None:
        """When the counts had come to `total`."""
        index = bisect.bisect_left(self._totals, max(total, 1))
        return self.times[index - 1] if index < len(self._totals) else None


@attrs.define(eq=False)
class Life:
    """One process, thread or task in a role, from its start to its exit."""

    #: `runner`, `driver`, `simulator` or `helper`.
    role: str
    #: Lives that have the same role and work can stand in for each other.
    work: str
    #: What reports call it.
    name: str
    pid: int | None
    born: float
    ended: float = math.inf
    #: `left`, `dismissed` or `died`.
    how: str | None = None
    #: The exception that it died of.
    summary: str | None = None
    #: The `RANK` of its process, in a job of several.
    rank: int | None = None
    #: A runner's steps. For other roles, each poll that found it to have run.
    activity: Tally = attrs.Factory(Tally)
    #: For those other roles: each time that it was polled.
    polls: Tally = attrs.Factory(Tally)
    #: When a fault last struck it, or its env raised.
    hurt: float | None = None
    #: A runner's steps that it had not passed on, when it was last hurt or ended.
    unsent: int | None = None
    #: A driver that had runners. Others only prepare for training, or clean up after it.
    trains: bool = False
    #: When the runner retired that this one replaces.
    vacant_since: float | None = None

    @property
    def since(self) -> float:
        """From when it counts toward the size of its pool."""
        return self.born if self.vacant_since is None else self.vacant_since

    @property
    def alive(self) -> bool:
        return self.how is None

    @property
    def died(self) -> bool:
        return self.how == "died"

    def asleep(self, since: float) -> bool:
        """Whether the last poll found it asleep, and so did any other since then."""
        return self.activity.last < min(since, self.polls.last)


@attrs.define(eq=False)
class Runner:
    """A name under which envs are stepped. A restarted runner is the same one, in a new life."""

    name: str
    trainer: str
    #: Whether the settings call for it. Other runners count once they have stepped.
    expected: bool = False
    #: Evaluation runners and the like, which rest for long times in healthy training.
    occasional: bool = False
    #: Unless settings name it: the function that it runs, and whether it is an extra.
    pool: str | None = None
    spare: bool = False
    lives: list[Life] = attrs.Factory(list)
    #: When each of its processes made itself known.
    joins: list[float] = attrs.Factory(list)
    steps: Tally = attrs.Factory(Tally)
    deaths: list[float] = attrs.Factory(list)
    #: When a fault hit it, or it raised, got stuck or died.
    troubles: list[float] = attrs.Factory(list)
    #: When it last raised.
    raised: float | None = None
    #: It finished its work and left of its own accord.
    left: bool = False
    #: It steps from other code than it did when its env raised.
    on_detour: bool = False


@attrs.define(eq=False)
class Trainer:
    """One algorithm with its runners. One that is built again after a failure stays the same."""

    name: str
    started: float
    #: What its framework resolved the settings to.
    settings: dict[str, Any] = attrs.Factory(dict)
    #: When an algorithm was built for it. A script's own pool of workers has none.
    set_ups: list[float] = attrs.Factory(list)
    #: The runners that its settings call for. With none, the control shows how many it needs.
    expected: list[str] = attrs.Factory(list)
    #: The counter that must go up for it to be training.
    counter: str = STEPS
    iterations: list[float] = attrs.Factory(list)
    #: Those iterations for which it was seen whose samples arrived.
    deliveries: list[Iteration] = attrs.Factory(list)
    #: The framework's own counters at the last iteration: shown, never trusted.
    counters: dict[str, Any] = attrs.Factory(dict)
    stopped: float | None = None
    #: The exception that its last attempt ended in, unless it has been set up again since.
    raised: str | None = None
    failures: list[float] = attrs.Factory(list)

    @property
    def iterates(self) -> bool:
        """Whether it works in iterations that can be seen, each of which takes in the samples."""
        return self.counter == ITERATIONS

    @property
    def finished(self) -> float | None:
        """When its algorithm was stopped. A pool's workers may wind down long before the end."""
        return self.stopped if self.set_ups else None


@attrs.define(eq=False)
class Save:
    """The writing of one checkpoint."""

    pid: int
    began: float
    #: Its files: as they were opened, or once it is whole, as they were left.
    paths: list[str] = attrs.Factory(list)
    size: int = 0
    #: When its last byte was written. None while it is under way, and for good if it was torn.
    ended: float | None = None

    @property
    def kind(self) -> frozenset[str]:
        """The same for each save of a series."""
        return frozenset(map(shape, self.paths))

    def holds(self, path: str) -> bool:
        return any(path == own or path.startswith((f"{own}/", f"{own}\\")) for own in self.paths)


def first_after(times: list[float], t: float) -> float | None:
    index = bisect.bisect(times, t)
    return times[index] if index < len(times) else None
