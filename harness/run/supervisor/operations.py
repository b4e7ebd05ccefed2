"""The one way in for a run's file operations, from the kernel or else from Python's hooks."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable
from pathlib import Path

from harness.core import operations as kinds
from harness.core.history import events
from harness.core.operations import Operation
from harness.core.plan import own_folder
from harness.core.units import show_rounded_size
from harness.files import changes, images
from harness.files.changes import Change, Decision
from harness.files.journal import Journal
from harness.files.protection import PYTHON_WRITERS, Protection
from harness.files.reads import Reads
from harness.run.recorder import Recorder
from harness.run.supervisor import messages
from harness.run.supervisor.counts import Counts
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
        self._reads: Reads | None = None
        if plan.trial:
            self._begin_trial(Path(plan.trial.image))

    def _begin_trial(self, image: Path) -> None:
        protection, written = self._protection, self._journal.files
        try:
            given = images.restore(image, own_folder(self._recorder.folder), protection)
            by_any = protection.name != PYTHON_WRITERS
            self._reads = protection.in_view(lambda: Reads(given, written, by_any))
        except OSError as error:
            self._recorder.record(events.Obstacle(f"its files could not be prepared: {error}"))

    def tick(self) -> None:
        if self._reads:
            with self._lock:
                self._reads.catch_up()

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

    def in_python(self, change: Change, message: messages.Change) -> None:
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
            if self._reads:
                self._reads.before(change)
            if change.kind == changes.READ:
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

    def record_reads(self) -> None:
        """At the end of a restart trial."""
        if self._reads:
            self.tick()
            with self._lock:
                read = list(self._reads.paths)
            self._recorder.record(events.Read(read, self._reads.are_complete))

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
