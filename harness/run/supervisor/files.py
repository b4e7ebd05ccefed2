"""The supervisor's side of the protection of files: it ends the run when a change is refused."""

from __future__ import annotations

import contextlib
import errno
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, TypeVar

import psutil

from harness.core.history import events
from harness.files.changes import Change, Decision, Refused
from harness.files.protection import PYTHON_WRITERS, Protection
from harness.run.recorder import Recorder
from harness.run.supervisor import messages
from harness.run.supervisor.inbox import Handler, Inbox, call_and_wait

T = TypeVar("T")


class Operations(Protocol):
    def in_call(self, change: Change, thread: int) -> Decision: ...

    def in_python(self, change: Change, message: messages.Change) -> None: ...


class Files:
    def __init__(
        self,
        protection: Protection | None,
        recorder: Recorder,
        inbox: Inbox,
        run_is_over: Callable[[], bool],
    ) -> None:
        self._protection, self._recorder = protection, recorder
        self._inbox, self._run_is_over = inbox, run_is_over
        if protection:
            recorder.record(events.Protected(protection.name, protection.writable))

    def handlers(self) -> list[Handler]:
        return [self._refused, self._asked]

    def watch(self, operations: Operations) -> None:
        """From now on, it is told of each change to a file."""
        assert self._protection is not None
        self._operations = operations
        self._protection.watch(self._stop_soon, operations.in_call)

    def start_options(self, cwd: Path | None) -> dict[str, Any]:
        return self._protection.start_options(cwd) if self._protection else {"cwd": cwd}

    def seen(self, path: str) -> str:
        return self._protection.seen(path) if self._protection else path

    def as_workload(self, read: Callable[[], T]) -> T:
        """Call a function that is to find the files as the workload does."""
        return self._protection.in_view(read) if self._protection else read()

    def briefing(self) -> dict[str, Any]:
        """For the observer: whether it has to tell of each change, and where other runs write."""
        if not (protection := self._protection):
            return {"asks": False, "listened": False, "shared": []}
        runs, asks = str(self._recorder.folder.resolve().parent), protection.name == PYTHON_WRITERS
        return {"asks": asks, "listened": not asks, "shared": [*protection.writable, runs]}

    def _refused(self, message: messages.Refused) -> None:
        if self._run_is_over():
            self._recorder.note(message.reason)
        self._stop(message.reason, None)

    def _asked(self, message: messages.Change) -> None:
        change = Change(message.change, message.path, message.target, message.flags)
        try:
            self._operations.in_python(change, message)
        except Refused as refusal:
            self._stop(str(refusal), message.pid)
            message.answer(error=errno.EACCES)

    def may_save(self, message: messages.Writing) -> bool:
        """Once the run is over, it is enough that each write is refused."""
        try:
            if self._protection and not self._run_is_over():
                self._protection.check_save(message.path)
        except Refused as refusal:
            self._stop(str(refusal), message.pid)
            return False
        return True

    def tick(self) -> None:
        if not (protection := self._protection):
            return
        evidence = self._recorder.evidence
        if evidence.first_step is not None and protection.first_step is None:
            protection.first_step = time.time()
        if not evidence.first(events.WroteOutside) and (path := protection.boundary.made_outside()):
            self._recorder.record(events.WroteOutside(path))
        if reason := protection.lack_of_room(
            max((e.size for e in evidence.all(events.Saved)[-20:]), default=0)
        ):
            self._stop(reason, None)

    def close(self, passed: bool) -> None:
        if self._protection:
            self._protection.close(share_caches=passed)

    def _stop_soon(self, reason: str, writer: int) -> None:
        """For another thread. The writer must see no error before the history has the reason."""
        call_and_wait(self._inbox, self._run_is_over, lambda: self._stop(reason, writer))

    def _stop(self, reason: str, writer: int | None) -> None:
        if self._run_is_over():
            return
        if not any(obstacle.refused for obstacle in self._recorder.evidence.all(events.Obstacle)):
            self._recorder.record(events.Obstacle(reason, refused=True))
            self._recorder.note(reason)
        with contextlib.suppress(psutil.Error):
            if writer:
                psutil.Process(writer).kill()
