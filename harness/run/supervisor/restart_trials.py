"""Shows which suspects matter, by restarts that put their saved values back.

Once the run is judged, it goes on to its next save, where the suspects' values are kept. Each trial
then starts the command on those files. See `harness.observer.state.trial`.
"""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.core.history import events
from harness.core.judge.table import Judgement
from harness.core.timing import timing_of
from harness.observer import wire
from harness.run.supervisor.snapshots import Restart, Snapshots
from harness.run.supervisor.workload import Workload

#: Trials that narrow down the suspects. Those that are then left over are reported together.
_MOST_TRIALS = 12
#: Two trials show nothing unless the weights had so many values in the part that both have.
_LEAST_DIGESTS = 2


class _Untried(Exception):
    """The message says why."""


def compare_and_try(
    judgement: Judgement,
    snapshots: Snapshots,
    workload: Workload,
    let_saves_begin: Callable[[], None],
    serve: Callable[[], bool],
    is_saving: Callable[[], bool] = bool,
) -> bool:
    """Compare the state around the last restart. True if trials have ended the workload."""
    came_back = judgement.verdict == "recovered" or judgement.missing_evidence
    if not (came_back and (restart := snapshots.last_restart())):
        return False
    snapshots.recorder.record(restart.event)
    if not restart.found.suspects:
        return False
    let_saves_begin()
    timing = timing_of(snapshots.recorder.evidence)
    trials = RestartTrials(snapshots.folder, workload, serve, timing.deadline + timing.settle)
    snapshots.recorder.record(trials.run(restart))
    return True


class RestartTrials:
    def __init__(
        self, folder: Path, workload: Workload, serve: Callable[[], bool], patience: float
    ) -> None:
        """`serve` answers messages for a moment, and is false if the run has been cut short."""
        self._folder, self._workload, self._serve = folder, workload, serve
        self._patience, self._count = patience, 0

    def run(self, restart: Restart) -> events.Tried:
        self._restart, found = restart, restart.found
        try:
            kept = self._keep_values()
            names = [name for name, parts in found.suspects.items() if kept.issuperset(parts)]
            self._baseline = self._trial([])
            if not self._changes_updates(names):
                return events.Tried(harmless=names)
            if self._differs(self._trial([])):
                why = "two restarts from one checkpoint do not make the same updates"
                return events.Tried(untried=why, repeats=False)
            proved, harmless = self._narrowed(names)
        except _Untried as reason:
            return events.Tried(untried=str(reason))
        return events.Tried(proved, harmless)

    def _keep_values(self) -> set[str]:
        names = [part for parts in self._restart.found.suspects.values() for part in parts]
        if not self._restart.found.restored:
            raise _Untried("no weights were seen that a trial could watch")
        self._write("keep.json", {"pid": self._restart.pid, "names": names})
        return set(self._await("kept.json", "it did not save again in time"))

    def _narrowed(self, names: list[str]) -> tuple[list[str], list[str]]:
        """Of names that together change the updates: those that do, and those that do not."""
        if len(names) == 1 or self._count >= _MOST_TRIALS:
            return names, []
        halves = names[: len(names) // 2], names[len(names) // 2 :]
        first = self._changes_updates(halves[0])
        changing = first, not first or self._changes_updates(halves[1])
        proved: list[str] = []
        harmless: list[str] = []
        for half, changes in zip(halves, changing):
            found = self._narrowed(half) if changes else ([], half)
            proved, harmless = proved + found[0], harmless + found[1]
        return proved, harmless

    def _changes_updates(self, names: list[str]) -> bool:
        return bool(names) and self._differs(self._trial(names))

    def _differs(self, digests: dict[int, int]) -> bool:
        shared = digests.keys() & self._baseline.keys()
        if any(digests[count] != self._baseline[count] for count in shared):
            return True
        if len({digests[count] for count in shared}) < _LEAST_DIGESTS:
            raise _Untried("a restart makes too few updates before it saves")
        return False

    def _trial(self, names: list[str]) -> dict[int, int]:
        found, self._count = self._restart.found, self._count + 1
        parts = [part for name in names for part in found.suspects[name]]
        weights = [name for name in found.restored if found.saved.values[name].within == "module"]
        orders = {
            "place": self._restart.place,
            "put back": parts,
            "watched": weights or found.restored,
        }
        self._workload.end_remains()
        variables = {wire.TRIAL: str(self._write("orders.json", orders)), "PYTHONHASHSEED": "0"}
        self._workload.start(resumes=True, **variables)
        answer = self._await("trial.json", "a restart trial did not come to its updates")
        if missed := set(parts).difference(answer["put back"]):
            raise _Untried(f"{min(missed)} could not be put back")
        return dict(answer["digests"])

    def _write(self, name: str, content: Any) -> Path:
        (draft := self._folder / "draft").write_text(json.dumps(content), "ascii")
        return draft.replace(self._folder / name)

    def _await(self, name: str, otherwise: str) -> Any:
        path, limit = self._folder / name, time.monotonic() + self._patience
        while not path.exists():
            if (
                time.monotonic() > limit
                or self._workload.child.poll() is not None
                or not self._serve()
            ):
                raise _Untried(otherwise)
        answer = json.loads(path.read_bytes())
        path.unlink()
        return answer
