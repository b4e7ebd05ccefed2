"""The one way in for a run's file operations, from the kernel or else from Python's hooks."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable

from harness.core import operations as kinds
from harness.core.history import events
from harness.core.operations import Operation
from harness.core.units import show_rounded_size
from harness.files import changes, images
from harness.files.changes import Change, Decision
from harness.files.journal import Journal
from harness.files.protection import PYTHON_WRITERS, Protection
from harness.run.recorder import Recorder
from harness.run.supervisor.counts import Counts
from harness.run.supervisor.inbox import Message
from harness.run.supervisor.saves import Saves
from harness.run.supervisor.steps import steps_begun
from harness.run.supervisor.tearing import Tears, process_id_of

#: Of the files that a power cut has shortened, so many are recorded.
_MOST_TOLD = 64


class Operations:
    def __init__(
        self,
        protection: Protection,
        recorder: Recorder,
        counts: Counts,
        saves: Saves,
        tears: Tears,
        on_main_thread: Callable[[Callable[[], None]], None],
    ) -> None:
        self._on_main_thread = on_main_thread
        self._protection, self._recorder, self._counts = protection, recorder, counts
        self._saves, self._tears, plan = saves, tears, recorder.evidence.plan
        versions = None
        if plan.keeps_images:
            (folder := recorder.folder.resolve() / images.FOLDER).mkdir()
            versions = protection.real(str(folder))
        self._journal, self._lock = Journal(protection.place(), versions), threading.Lock()
        #: In a restart trial: the files that it has read, and the paths that it has only looked at.
        self._read: dict[str, None] = {}
        self._looked: set[str] = set()
        self._is_trial = plan.trial is not None

    def in_call(self, change: Change, thread: int) -> Decision:
        """For the thread that answers system calls."""
        operation, decision = self._operation_for(change), None
        if operation:
            decision = self._tears.in_call(operation, self._journal.save_of(operation), thread)
            if isinstance(decision, int):
                return decision
            self._add(operation)
            if self._saves.is_unobserved(operation):
                pid = process_id_of(thread)
                self._on_main_thread(lambda: self._saves.writes_unobserved(operation, pid))
        error = self._protection.decide(change)
        return decision if error is None else error

    def in_python(self, change: Change, message: Message) -> None:
        """For an observer that waits to make a change."""
        if error := self._protection.decide(change):
            message.answer(error=error)
            return
        operation = self._operation_for(change)
        if not operation:
            return
        if not self._tears.in_python(operation, self._journal.save_of(operation), message):
            self._add(operation)
            if self._saves.is_unobserved(operation):
                self._saves.writes_unobserved(operation, message.pid)

    def _operation_for(self, change: Change) -> Operation | None:
        with self._lock:
            if self._is_trial:
                self._note_look(change)
            if change.kind in (changes.READ, changes.LOOK):
                return None
            operation = self._journal.operation_for(change)
        if operation:
            operation.t, operation.save = self._recorder.clock(), self._saves.number
            operation.steps = steps_begun(self._counts)
        return operation

    def _add(self, operation: Operation) -> None:
        self._saves.touched(operation)
        with self._lock:
            self._journal.add(operation)

    def _note_look(self, change: Change) -> None:
        """What the trial has made itself says nothing of its image."""
        paths = [p for p in change.paths if p not in self._journal.files]
        paths = [p for p in paths if p and self._protection.is_of_interest(p)]
        opens = change.kind == changes.OPEN and change.flags & (os.O_RDWR | os.O_TRUNC) == os.O_RDWR
        if change.path in paths and (opens or change.kind in (changes.READ, changes.RENAME)):
            self._read.pop(change.path, None)
            self._read[change.path] = None
        self._looked.update(paths)

    def reads(self) -> events.Looked:
        with self._lock:
            read, looked = list(self._read), sorted(self._looked - self._read.keys())
        return events.Looked(read, looked, complete=self._protection.name != PYTHON_WRITERS)

    def cut_power(self) -> tuple[list[str], str]:
        """Once the job is dead. Returns the files that have lost bytes, and that in words."""

        def cut() -> dict[str, int]:
            self._journal.note_sizes(now := self._recorder.clock())
            files, lost = self._journal.files, {}
            sizes = kinds.durable_sizes(self._journal.log, files.values(), now)
            for path, version in files.items():
                if version in sizes and self._protection.is_private(path):
                    with contextlib.suppress(FileNotFoundError):
                        lost[path] = images.shorten(path, sizes[version])
            return {path: size for path, size in lost.items() if size}

        with self._lock:
            lost = self._protection.in_view(cut)
        size = show_rounded_size(sum(lost.values()))
        files = f"{len(lost)} file{'s' * (len(lost) != 1)}"
        what = f"{size} of {files}, which had not been synced" if lost else "no byte"
        return list(lost)[-_MOST_TOLD:], f"a model of a power cut then dropped {what}"

    def close(self) -> None:
        with self._lock:
            self._protection.in_view(self._journal.close)
