"""Keeps a run's snapshots in memory, and records what they show of its last restart.

The history gets only names and single numbers, never the sampled values.
"""

from __future__ import annotations

import ast
import collections
import contextlib
import re
from pathlib import Path
from typing import Any, NamedTuple

from harness.core.history import events
from harness.core.judge import suspects
from harness.core.judge.suspects import Comparison, Snapshot, Value
from harness.core.roles import Save
from harness.run.recorder import Recorder
from harness.run.supervisor.inbox import Message

#: Of one process. Beyond this many, the earliest and the latest are kept.
_MOST = 400


class Restart(NamedTuple):
    #: The process after the restart, and what it has in common with the one before.
    pid: int
    place: str
    found: Comparison
    event: events.Compared


class Snapshots:
    def __init__(self, recorder: Recorder, folder: Path) -> None:
        self.recorder, self.folder = recorder, folder
        self._lives: dict[int, list[Snapshot]] = collections.defaultdict(list)
        self._told: dict[int, Message] = {}

    def briefing(self) -> dict[str, Any] | None:
        """What the observer needs to take them, from the control. None if it is to take none.

        A framework that numbers its runners has state of its own, which is judged by known parts.
        """
        control = self.recorder.evidence.control
        if not (control and control.plan.command):
            return None
        if control.algorithms:
            return None
        drivers = {life.pid for life in control.lives("driver")}
        savers = {save.pid for save in control.saves_of_training()}
        in_workers = bool(savers - drivers) and not control.updates
        return {
            "folder": str(self.folder),
            "updates": bool(control.updates),
            "in workers": in_workers,
        }

    def add(self, message: Message) -> None:
        values = {name: Value(*fields) for name, fields in message["variables"].items()}
        life, moment = self._lives[message.pid], message["moment"]
        if moment == "start":
            life.clear()
        life.append(Snapshot(self.recorder.now(), moment, values, message["resets"]))
        del life[_MOST // 2 : len(life) - _MOST // 2]
        self._told[message.pid] = message

    def last_restart(self) -> Restart | None:
        """Of a process that had saved. None if there was none."""
        evidence = self.recorder.evidence
        for pid, new in reversed(self._lives.items()):
            place = self._told[pid]["place"]
            earlier = [
                (save, self._lives[save.pid])
                for save in evidence.saves_of_training()
                if save.pid != pid and save.pid in self._told
                if self._told[save.pid]["place"] == place and self._lives[save.pid][-1].t < new[0].t
            ]
            if earlier and evidence.firings and new[0].t > evidence.struck:
                save, old = self._resumed_from(pid, earlier)
                return self._compared(pid, old, new, save)
        return None

    def _resumed_from(
        self, pid: int, earlier: list[tuple[Save, list[Snapshot]]]
    ) -> tuple[Save, list[Snapshot]]:
        """The save that it read. With no known learner to show a fall back, the newest."""
        evidence = self.recorder.evidence
        loads = [load for load in evidence.all(events.Loading) if load.pid == pid]
        read = list(map(evidence.save_read_by, loads)) if evidence.updates else []
        return ([pair for pair in earlier if any(pair[0] is save for save in read)] or earlier)[-1]

    def _compared(self, pid: int, old: list[Snapshot], new: list[Snapshot], save: Save) -> Restart:
        found, told = suspects.compare(old, new, save.ended or save.began), self._told[pid]

        def described(name: str, parts: list[str]) -> events.Variable:
            pairs = [(found.saved.values[part], new[0].values[part]) for part in parts]
            before, after = min(
                pairs, key=lambda pair: ("size", "number", "array").index(pair[0].kind)
            )
            kinds = {"model" if v.within == "module" else v.kind for v, _ in pairs}
            kind = next(each for each in ("model", "array", "size", "number") if each in kinds)
            was, now = (float(f"{suspects.level_of(each):.9g}") for each in (before, after))
            return events.Variable(name, kind, was, now, _line_that_sets(name, told["files"]))

        event = events.Compared(
            process=told["place"],
            values=found.compared,
            unread=told["unread"],
            restored=len(found.restored),
            exactly=sum(found.saved.values[name] == new[0].values[name] for name in found.restored),
            suspects=[described(name, parts) for name, parts in found.suspects.items()],
            generators=found.generators,
            difference=suspects.first_difference(old, new, found),
        )
        return Restart(pid, told["place"], found, event)


def _line_that_sets(name: str, files: list[str]) -> str | None:
    """The first assignment, in the script's own files, to the last name in it that has one."""
    targets = []
    for file in files:
        with contextlib.suppress(OSError, SyntaxError, ValueError):
            nodes = ast.walk(ast.parse(Path(file).read_bytes()))
            stored = (n for n in nodes if isinstance(getattr(n, "ctx", None), ast.Store))
            targets += sorted((node.lineno, ast.unparse(node), file) for node in stored)  # type: ignore[attr-defined]
    for word in reversed(re.findall(r"[^\W\d]\w*", name)):
        for line, target, file in targets:
            if target.rpartition(".")[2] == word:
                return f"{Path(file).name}:{line}"
    return None
