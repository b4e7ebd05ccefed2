"""Starts the command as a restart trial, and reads its answer. See `harness.observer.state`."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import attrs

from harness.core.judge.differences import Anew
from harness.observer import wire
from harness.run.supervisor.workload import WorkloadProcess

#: numpy and torch start a thread for each core unless these say otherwise.
_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@attrs.frozen
class Orders:
    #: The place whose variables of these names go into the digests. With none, its observations do.
    watcher: str
    watched: list[str]
    #: By place: the variables to put back, each with its moment; the counts among them to set far
    #: ahead instead; and what each value was before the fault.
    put_back: dict[str, dict[str, str]] = attrs.Factory(dict)
    far_ahead: dict[str, list[str]] = attrs.Factory(dict)
    earlier: dict[str, dict[str, Any]] = attrs.Factory(dict)
    #: The same, for those that get it only if the value that was kept would change nothing.
    otherwise: dict[str, dict[str, Any]] = attrs.Factory(dict)
    #: And what to add to a count in that case.
    shifts: dict[str, dict[str, int]] = attrs.Factory(dict)
    #: By place: those to put back again at the script's next turn, and those that have to become
    #: objects of their own.
    again: dict[str, list[str]] = attrs.Factory(dict)
    shared: dict[str, list[str]] = attrs.Factory(dict)
    #: By place and variable: the names to point at another's object again when it is put back.
    joined: dict[str, dict[str, dict[str, str]]] = attrs.Factory(dict)
    #: The watcher's variables to follow step by step.
    followed: list[str] = attrs.Factory(list)
    #: Those of its envs, which are reset at the end, to see which of them belong to an episode.
    of_envs: list[str] = attrs.Factory(list)
    #: By place: the variables whose first values are to be told.
    report: dict[str, list[str]] = attrs.Factory(dict)
    #: The digests to follow. It ends at the first that differs.
    baseline: list[tuple[int, int]] = attrs.Factory(list)
    seed: int = 0
    #: The time of day that it starts at, if that is pinned.
    clock: float | None = None
    #: Whether copies of one process may make the trials, and whether those may go past a save.
    may_fork: bool = False
    may_save: bool = False
    #: Whether the watcher makes steps before it loads.
    loads_late: bool = False
    #: Whether any trial will put a value back only after the first updates.
    puts_back_later: bool = False
    #: Whether the judged run's updates stalled after its restart.
    stalls: bool = False


class Answer(NamedTuple):
    #: By the count of steps and updates.
    digests: dict[int, int]
    #: The variables that were given another value.
    changed: set[str]
    #: Those that already had the value to put back.
    same: set[str]
    started_with: dict[str, Any]
    #: The command's exit status, if it ended by itself.
    status: int | None
    anew: Anew


class Untried(Exception):
    """The message says why."""


@attrs.define
class TrialRuns:
    folder: Path
    workload: WorkloadProcess
    #: Answers messages for a moment, and is false if the run has been cut short.
    serve: Callable[[], bool]
    is_saving: Callable[[], bool]
    patience: float
    #: Whether it trains so quickly that one thread will do. Only then can a process be copied.
    is_quick: bool
    #: The seed and the clock of the process that waits to fork for the next trial, if one does.
    waiting: tuple[int, float | None] | None = None

    def keep(self, saver: str, names: dict[str, dict[str, str]]) -> None:
        """The judged run goes on to its next save, where it keeps some variables, and stops.

        By place, `names` has each name to keep a value under, and the variable to take it from.
        """
        asked = self._write("keep.json", {"saver": saver, "names": names})
        kept = self.folder / "kept.json"
        if not self._until(lambda: kept.exists() and not self.is_saving()):
            raise Untried("it did not save again in time")
        asked.unlink()

    def run(self, orders: Orders) -> Answer:
        forks = orders.may_fork and self.waiting == (orders.seed, orders.clock)
        if not forks:
            self.workload.end_remains()
        ended, digests = self.folder / "ended.json", self.folder / "digests.json"
        for path in (ended, digests, *self._reports()):
            path.unlink(missing_ok=True)
        path = self._write("next.json" if forks else "orders.json", attrs.asdict(orders))
        if not forks:
            variables = {wire.TRIAL: str(path), "PYTHONHASHSEED": "0"}
            threads = dict.fromkeys(_THREAD_COUNTS if self.is_quick else (), "1")
            self.workload.start(resumes=True, **variables, **threads)
        told = json.loads(ended.read_bytes()) if self._until(lambda: _can_read(ended)) else {}
        self.waiting = (orders.seed, orders.clock) if told.get("forked") else None
        if not digests.exists() and not orders.put_back:
            raise Untried("a restart trial did not come to its updates")
        reports = [json.loads(each.read_bytes()) for each in self._reports()]
        return Answer(
            dict(json.loads(digests.read_bytes())) if digests.exists() else {},
            {name for each in reports for name in each["changed"]},
            {name for each in reports for name in each["same"]},
            {name: value for each in reports for name, value in each["started with"].items()},
            told.get("status", self.workload.child.poll()),
            Anew(**{when: names for each in reports for when, names in each["anew"].items()}),
        )

    def _reports(self) -> list[Path]:
        return [path for path in self.folder.glob("report-*") if not path.suffix]

    def _write(self, name: str, content: Any) -> Path:
        (draft := self.folder / "draft").write_text(json.dumps(content), "ascii")
        return draft.replace(self.folder / name)

    def _until(self, is_done: Callable[[], bool]) -> bool:
        limit = time.monotonic() + self.patience
        while not is_done():
            if not self.serve():
                raise Untried("the run was interrupted")
            if time.monotonic() > limit or self.workload.child.poll() is not None:
                return False
        return True


def _can_read(path: Path) -> bool:
    """Windows shows a file under its new name before the rename has let go of it."""
    try:
        path.read_bytes()
    except (FileNotFoundError, PermissionError):
        return False
    return True
