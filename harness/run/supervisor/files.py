"""The supervisor's side of the protection of files: it ends the run when a change is refused."""

from __future__ import annotations

import contextlib
import errno
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import psutil

from harness.core.history import events
from harness.files.changes import Change, Refused
from harness.files.protection import PYTHON_WRITERS, Protection
from harness.run.recorder import Recorder
from harness.run.supervisor.inbox import Inbox, Message

T = TypeVar("T")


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
            protection.watch(self._stop_soon)

    def start_options(self, cwd: Path | None) -> dict[str, Any]:
        return self._protection.start_options(cwd) if self._protection else {"cwd": cwd}

    def seen(self, path: str) -> str:
        return self._protection.seen(path) if self._protection else path

    def as_workload(self, look: Callable[[], T]) -> T:
        """Call a function that is to find the files as the workload does."""
        return self._protection.in_view(look) if self._protection else look()

    def briefing(self) -> dict[str, list[str] | None]:
        """For the observer: where it need not ask before a change, and where other runs write.

        `free` is None if it never has to ask.
        """
        if not (protection := self._protection):
            return {"free": None, "shared": []}
        runs = str(self._recorder.folder.resolve().parent)
        free = protection.free if protection.name == PYTHON_WRITERS else None
        return {"free": free, "shared": [*protection.writable, runs]}

    def asked(self, message: Message) -> None:
        assert self._protection is not None
        change = Change(message["change"], message["path"], message["target"], message["flags"])
        try:
            message.answer(error=self._protection.decide(change))
        except Refused as refusal:
            self._stop(str(refusal), message.pid)
            message.answer(error=errno.EACCES)

    def may_save(self, message: Message) -> bool:
        """Once the run is over, it is enough that each write is refused."""
        try:
            if self._protection and not self._run_is_over():
                self._protection.check_save(message["path"])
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
        stopped = threading.Event()

        def stop() -> None:
            self._stop(reason, writer)
            stopped.set()

        self._inbox.put(stop)
        while not (self._run_is_over() or stopped.wait(0.01)):
            pass

    def _stop(self, reason: str, writer: int | None) -> None:
        if self._run_is_over():
            return
        if not any(obstacle.refused for obstacle in self._recorder.evidence.all(events.Obstacle)):
            self._recorder.record(events.Obstacle(reason, refused=True))
            self._recorder.note(reason)
        with contextlib.suppress(psutil.Error):
            if writer:
                psutil.Process(writer).kill()
