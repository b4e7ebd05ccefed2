"""Many runs at once, overlapped while they only wait, and resumed after an interruption."""

from __future__ import annotations

import concurrent.futures
import contextlib
import os
import threading
from collections.abc import Callable, Generator, Sequence
from pathlib import Path

import attrs
import psutil

from harness.core.errors import UsageError
from harness.core.history import Event, events
from harness.core.plan import Plan
from harness.core.result import Result
from harness.core.secrets import Secrets
from harness.run import stored
from harness.run.client.checker import Follower
from harness.run.recorder import HISTORY

#: Carries out the plan with this number, and tells the follower of its events.
Cell = Callable[[int, Follower], Result]
#: Whether the plan with this number may start now.
Ready = Callable[[int], bool]

_POLL = 0.1
#: Free memory that one more run is given.
_ROOM = 3 * 2**30
_BUSY_PERCENT = 70


@attrs.frozen
class Room:
    """How many runs may overlap."""

    #: With None, one starts whenever the processors and the memory have room for it.
    jobs: int | None
    #: Runs that are made elsewhere are limited by `jobs` alone.
    elsewhere: bool = False
    #: So many overlap however busy the processors are, as a hold takes no longer for that.
    least: int = 1

    @classmethod
    def on_this_host(cls, jobs: int | None, plans: Sequence[Plan]) -> Room:
        """A warm run starts in a moment, so by the time the processors look idle, that is lost."""
        return cls(jobs, least=2 * _cores() if any(plan.workload.warm for plan in plans) else 1)

    def has_place(self, running: int, starting: int) -> bool:
        """A run is busiest until its fault fires, so no more are in that state than cores."""
        if running >= self.most or (starting >= _cores() and not self.elsewhere):
            return False
        if self.jobs or not running:
            return True
        idle = has_an_idle_core() or running < self.least
        return idle and psutil.virtual_memory().available > _ROOM

    @property
    def at_a_start(self) -> int:
        """How many can start up side by side on this host."""
        return min(self.most, _cores())

    @property
    def most(self) -> int:
        return self.jobs or 4 * _cores()


def run_cells(
    numbers: Sequence[int],
    cell: Cell,
    room: Room,
    interrupt: Callable[[], None],
    ready: Ready = lambda number: True,
) -> Generator[tuple[int, Result], None, None]:
    """Yields each result as it comes. It ends when none is running, and no other is ready."""
    waiting = list(numbers)
    running: dict[concurrent.futures.Future[Result], tuple[int, threading.Event]] = {}
    with concurrent.futures.ThreadPoolExecutor(room.most) as pool:
        try:
            while (number := next(filter(ready, waiting), None)) is not None or running:
                starting = sum(not fired.is_set() for _, fired in running.values())
                if number is not None and room.has_place(len(running), starting):
                    waiting.remove(number)
                    fired = threading.Event()
                    running[pool.submit(cell, number, _setter(fired))] = number, fired
                first = concurrent.futures.FIRST_COMPLETED
                for future in concurrent.futures.wait(running, _POLL, first).done:
                    yield running.pop(future)[0], future.result()
        except BaseException:
            interrupt()
            raise


def finished_in(root: Path, plans: Sequence[Plan], since: float) -> dict[int, Result]:
    """The plans, by their numbers, that have had a conclusive run under `root` since then."""
    found = {}
    plans = [Secrets.of(plan, os.environ).masked_plan(plan) for plan in plans]
    for path in sorted(root.absolute().glob(f"*/{HISTORY}")):
        with contextlib.suppress(UsageError):
            evidence = (history := stored.History(path.parent)).evidence
            plan = evidence.plan.unmeasured()
            if path.stat().st_mtime >= since and plan in plans and evidence.all(events.Cause):
                result = history.result()
                # What cannot be seen of a script would be as unknown the next time.
                if (
                    result.verdict != "inconclusive"
                    or result.missing_evidence
                    or plan.experiment.no_save
                ):
                    found[plans.index(plan)] = result
    return found


def has_an_idle_core(seconds: float | None = None) -> bool:
    """Over so many seconds from now, or else since it was last asked."""
    return bool(psutil.cpu_percent(seconds) < _BUSY_PERCENT)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _setter(fired: threading.Event) -> Follower:
    def follow(event: Event) -> None:
        if isinstance(event, events.Fired):
            fired.set()

    return follow
