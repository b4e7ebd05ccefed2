"""Keeps a run's snapshots in memory, and picks those on each side of its last restart."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, NamedTuple

import attrs

from harness.core.history import events
from harness.core.judge import comparison, resumes
from harness.core.judge.snapshots import Restart, Snapshot, Value
from harness.core.roles import STEPS, Save
from harness.run.recorder import Recorder
from harness.run.supervisor import messages

#: Of one process. Beyond this many, the earliest and the latest are kept.
_MOST = 400


@attrs.define(eq=False)
class _Process:
    pid: int
    #: What it has in common with the process that does its work after a restart.
    place: str
    only_envs: bool
    snapshots: list[Snapshot] = attrs.Factory(list)
    #: What its last snapshot could not read, and the script's own files that it was running.
    unread: list[str] = attrs.Factory(list)
    files: list[str] = attrs.Factory(list)

    @property
    def began(self) -> float:
        return self.snapshots[0].t


class LastRestart(NamedTuple):
    #: By place. The first is that of the process that saves.
    places: dict[str, Restart]
    #: The save that it is held against. Its restart has an `older` if it passed over that one.
    save: Save
    unread: list[str]
    files: list[str]


class Snapshots:
    def __init__(self, recorder: Recorder, folder: Path) -> None:
        self.recorder, self.folder = recorder, folder
        self._processes: dict[int, _Process] = {}

    def briefing(self) -> dict[str, Any] | None:
        """What the observer needs to take them, from the control. None if it is to take none.

        A framework that numbers its runners has state of its own, which is judged by known parts.
        """
        control = self.recorder.evidence.control
        if not (control and control.plan.workload.command):
            return None
        if control.algorithms:
            return None
        drivers = {life.pid for life in control.lives("driver")}
        savers = {save.pid for save in control.saves_of_training()}
        if not (saves_begun := self.folder / "saves").exists():
            saves_begun.write_bytes(bytes(8))
        return {
            "folder": str(self.folder),
            "updates": bool(control.updates),
            "in workers": bool(savers - drivers) and not control.updates,
        }

    def add(self, message: messages.Snapshot) -> None:
        if message.moment == "start":
            self._processes.pop(message.pid, None)
            self._processes[message.pid] = _Process(message.pid, message.place, message.only_envs)
        process = self._processes[message.pid]
        values = {name: Value(*fields) for name, fields in message.variables.items()}
        rest = (getattr(message, name) for name in Snapshot._fields[3:])
        taken = process.snapshots
        taken.append(Snapshot(self.recorder.now(), message.moment, values, *rest))
        del taken[_MOST // 2 : len(taken) - _MOST // 2]
        process.unread, process.files = message.unread, message.files

    def last_restart(self) -> LastRestart | None:
        """None if nothing that had been saved was started again."""
        evidence = self.recorder.evidence
        newest = {each.place: each for each in self._processes.values()}
        restarted = [each for each in newest.values() if each.began > evidence.struck]
        savers = {self._place_of(save) for save in evidence.saves_of_training()}
        learners = (each for each in reversed(restarted) if not each.only_envs)
        for new in sorted(learners, key=lambda each: each.place not in savers):
            if read := self._resumed_from(new):
                save = self._held_to(read, new)
                others = [each for each in restarted if each is not new]
                found = {each: self._restart(each, save) for each in (new, *others)}
                places = {each.place: restart for each, restart in found.items() if restart}
                older, own = self._restart(new, read), places[new.place]
                if older and _equal_values(older) > _equal_values(own):
                    own.older = older.saved
                own.may_be_ahead = self._may_be_ahead(new, save)
                return LastRestart(places, save, new.unread, new.files)
        return None

    def _may_be_ahead(self, new: _Process, save: Save) -> bool:
        evidence = self.recorder.evidence
        steps_elsewhere = evidence.plan.measured.progress == STEPS and not new.snapshots[0].resets
        later = [each for each in evidence.saves.values() if save.began < each.began < new.began]
        read = (load.path for load in evidence.all(events.Loading) if load.pid == new.pid)
        return steps_elsewhere or any(each.holds(path) for path in read for each in later)

    def _place_of(self, save: Save) -> str | None:
        return self._processes[save.pid].place if save.pid in self._processes else None

    def _restart(self, new: _Process, save: Save) -> Restart | None:
        """None if it follows no process that was at work at that save."""
        earlier = [
            each
            for each in self._processes.values()
            if each.place == new.place and each.began < save.began
            if each.snapshots[-1].t < new.began
        ]
        if not earlier or save.began > new.began:
            return None
        old = max(earlier, key=lambda each: (each.pid == save.pid, each.began)).snapshots
        saves = self.recorder.evidence.saves.values()
        later = [each.began for each in saves if each.pid == save.pid and each.began > save.began]
        saved = comparison.snapshot_of(old, save.began, min(later, default=math.inf))
        return Restart(old, new.snapshots, saved)

    def _restarts(self, new: _Process) -> dict[Save, Restart]:
        """From each save that it can have come from."""
        saves = self.recorder.evidence.saves_of_training()
        earlier = {save: restart for save in saves if (restart := self._restart(new, save))}
        return {x: earlier[x] for x in earlier if self._place_of(x) == new.place} or earlier

    def _resumed_from(self, new: _Process) -> Save | None:
        """The save that it read, or else the newest."""
        evidence, own = self.recorder.evidence, self._restarts(new)
        loads = [load for load in evidence.all(events.Loading) if load.pid == new.pid]
        read = [save for save in own if any(evidence.save_read_by(x) is save for x in loads)]
        # It may read an exported model too, which was saved at another update.
        chosen = max(reversed(read), key=lambda save: _equal_values(own[save]), default=None)
        return chosen or next(reversed(own), None)

    def _held_to(self, read: Save, new: _Process) -> Save:
        """The one that it should have read. With no known learner, the newest of its kind."""
        evidence, own = self.recorder.evidence, self._restarts(new)
        if not evidence.updates:
            return [save for save in own if save.kind == read.kind][-1]
        leaders = (x for x in resumes.of(evidence) if x.leads and x.start.pid == new.pid)
        newer = (resumes.passed_over(evidence, resume) for resume in leaders)
        return next((save for save in newer if save and save in own), read)


def _equal_values(restart: Restart) -> int:
    now = restart.new[0].values
    return sum(now.get(name) == value for name, value in restart.saved.values.items())
