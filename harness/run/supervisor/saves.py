"""Follows the saves that are under way, so that the end of a run never tears one."""

from __future__ import annotations

import math
from collections.abc import Callable

import psutil

from harness.core.evidence import Evidence
from harness.core.faults.host import DiskFull
from harness.core.history import events
from harness.run.recorder import Recorder
from harness.run.supervisor.counts import process_of
from harness.run.supervisor.files import Files
from harness.run.supervisor.inbox import Message
from harness.system import native


class Saves:
    def __init__(
        self,
        recorder: Recorder,
        files: Files,
        on_whole: Callable[[], None],
        run_is_over: Callable[[], bool],
    ) -> None:
        self._files = files
        self._recorder, self._on_whole, self._run_is_over = recorder, on_whole, run_is_over
        self._writers: dict[str, psutil.Process | None] = {}
        #: Once the run has ended: those that wait to begin a save. None when they need not.
        self._waiting: list[Message] | None = []

    def handlers(self) -> dict[str, Callable[[Message], None]]:
        return {"writing": self._writing, "saved": self._over, "unsaved": self._over}

    def under_way(self) -> bool:
        return any(writer and native.is_alive(writer) for writer in self._writers.values())

    def let_begin(self) -> None:
        waiting, self._waiting = self._waiting or [], None
        for message in waiting:
            message.answer()

    def _writing(self, message: Message) -> None:
        evidence, name = self._recorder.evidence, message["save"]
        if not self._files.may_save(message):
            return
        if (
            (over := self._run_is_over())
            and name not in self._writers
            and self._waiting is not None
        ):
            message.held = True
            self._waiting.append(message)
            return
        self._writers[name] = process_of(message.pid)
        if not over:
            caller = message["where"], message["library"]
            self._recorder.record(events.Writing(name, message["path"], message.pid, *caller))
            message.answer(full=_is_full(evidence))

    def _over(self, message: Message) -> None:
        self._writers.pop(message["save"], None)
        if message.kind == "saved" and not self._run_is_over():
            names = (
                "save",
                "paths",
                "size",
                "ago",
                "sizes",
                "handles_notice",
                "renames",
                "signals",
            )
            told = (message[name] for name in names)
            self._recorder.record(events.Saved(*told))
            if self._recorder.evidence.saves_of_training():
                self._on_whole()


def _is_full(evidence: Evidence) -> bool:
    struck = (evidence.faults[firing.fault] for firing in evidence.firings)
    for_ever = any(isinstance(f, DiskFull) and f.duration == math.inf for f in struck)
    return for_ever or evidence.lasting(DiskFull.kind)
