"""Follows the lives that step no env: drivers, simulators, other processes, threads and tasks."""

from __future__ import annotations

import itertools

import attrs
import psutil

from harness.core.history import events
from harness.run.recorder import Recorder
from harness.run.supervisor import messages
from harness.run.supervisor.counts import process_of
from harness.run.supervisor.inbox import Handler


@attrs.define(eq=False)
class Followed:
    number: int
    role: str
    pid: int
    process: psutil.Process | None
    #: Its process's number for a thread or a task. 0 is the process itself.
    inner: int
    #: The system's id of its thread. A task has none.
    thread: int | None


class Lives:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._numbers = itertools.count(1)
        self.present: list[Followed] = []
        #: The exception that is ending a process, by its id.
        self.uncaught: dict[int, str] = {}
        #: Processes whose steps show that they run.
        self.stepping: set[int] = set()

    def handlers(self) -> list[Handler]:
        return [self._began, self._ended]

    def watched(self) -> list[Followed]:
        """Those whose activity is worth a look. Any thread may ask."""
        lives = [life for life in self.present.copy() if life.role != "simulator"]
        return [x for x in lives if x.role == "driver" or x.inner or x.pid not in self.stepping]

    def begin(
        self, role: str, work: str, pid: int, inner: int, thread: int | None, env: str | None = None
    ) -> None:
        life = Followed(next(self._numbers), role, pid, process_of(pid), inner, thread)
        self.present.append(life)
        self._recorder.record(events.Began(life.number, role, work, pid, env))

    def end_process(self, pid: int, how: str) -> None:
        for life in [life for life in self.present if life.pid == pid]:
            # Its threads and tasks did not fail by themselves.
            own = not life.inner
            self._finish(life, how if own else "dismissed", self.uncaught.get(pid) if own else None)

    def _began(self, message: messages.Began) -> None:
        self.begin("helper", message.work, message.pid, message.number, message.thread)

    def _ended(self, message: messages.Ended) -> None:
        for life in self.present:
            if (life.pid, life.inner) == (message.pid, message.number):
                self._finish(life, "died" if message.summary else "left", message.summary)
                return

    def _finish(self, life: Followed, how: str, summary: str | None) -> None:
        self.present.remove(life)
        self._recorder.record(events.Finished(life.number, how, summary))
