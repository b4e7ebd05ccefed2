"""Follows the saves that are under way, so that the end of a run never tears one.

The observers tell of most. Those of other writers are known from the log of file operations.
"""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Callable

import attrs
import msgspec
import psutil

from harness.core import operations as kinds
from harness.core.evidence import Evidence
from harness.core.faults.host import DiskFull, Preempt
from harness.core.history import events
from harness.core.operations import Operation
from harness.core.options import RUN
from harness.core.plan import own_folder
from harness.core.roles import Save
from harness.core.shapes import BESIDE, MISSED, UNREAD, shape
from harness.files.changes import is_under
from harness.run.recorder import Recorder
from harness.run.supervisor import messages
from harness.run.supervisor.counts import Counts, process_of
from harness.run.supervisor.files import Files
from harness.run.supervisor.inbox import Handler
from harness.run.supervisor.steps import steps_begun
from harness.system import native

#: The names of the saves that no observer has told of begin so.
_UNOBSERVED = "files/"


@attrs.define
class _Unobserved:
    name: str
    writer: psutil.Process | None
    last: Operation
    paths: list[str] = attrs.Factory(list)


class Saves:
    def __init__(
        self,
        recorder: Recorder,
        files: Files,
        counts: Counts,
        on_whole: Callable[[], None],
        run_is_over: Callable[[], bool],
    ) -> None:
        self._files, self._counts = files, counts
        self._recorder, self._on_whole, self._run_is_over = recorder, on_whole, run_is_over
        self._writers: dict[str, psutil.Process | None] = {}
        self._failed: set[str] = set()
        #: Once the run has ended: those that wait to begin a save. None when they need not.
        self._waiting: list[messages.Writing] | None = []
        self._own = str(own_folder(recorder.folder))
        known = recorder.evidence.plan.measured.checkpoints.items()
        #: What a restart trial has shown of the files of each shape.
        self.roles = {name.replace(RUN, shape(self._own)): role for name, role in known}
        #: Of the save under way. Ranks that save side by side make one.
        self.number: int | None = None
        self._numbers = 0
        self._unobserved: _Unobserved | None = None
        #: The checkpoints that were given their names during the observed save under way.
        self._named: list[str] = []
        #: What libraries are to write and have not touched: by its real path, the script's own.
        self._untouched: dict[str, str] = {}
        #: The writings of files that no restart reads, such as the best model so far.
        self.exports: list[Save] = []
        #: Has the learners take snapshots, for a save that they knew nothing of.
        self.on_unobserved: Callable[[], None] = lambda: None

    def handlers(self) -> list[Handler]:
        return [self._writing, self._whole_save, self._unsaved]

    def filled(self, pattern: str) -> str:
        return pattern.replace(RUN, self._own)

    def role_of(self, path: str) -> str | None:
        return self.roles.get(shape(path)) if self.roles else None

    def are_unobserved(self) -> bool:
        control = self._recorder.evidence.control
        names = list(control.saves if control else ())
        return bool(names) and all(name.startswith(_UNOBSERVED) for name in names)

    def under_way(self) -> bool:
        return any(writer and native.is_alive(writer) for writer in self._writers.values())

    def let_begin(self) -> None:
        waiting, self._waiting = self._waiting or [], None
        for message in waiting:
            message.answer()

    def cut(self, path: str, inside: bool) -> None:
        """A fault is about to strike inside this file, or else at an operation on it."""
        role = self.role_of(path)
        unread = role == UNREAD or (inside and role == BESIDE)
        self._recorder.record(events.Cut(path, unread, untouched=list(self._untouched.values())))

    def fail(self, pid: int) -> None:
        """A write of this process is about to be failed, which its observer cannot see."""
        writers = self._writers.items()
        self._failed.update(name for name, writer in writers if writer and writer.pid == pid)

    def _writing(self, message: messages.Writing) -> None:
        evidence, name = self._recorder.evidence, message.save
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
        if name not in self._writers:
            self._numbers += not self.under_way()
            self._writers[name], self.number = process_of(message.pid), self._numbers
        if message.declared:
            self._untouched[message.declared] = message.path
        if not over:
            caller = message.where, message.library
            self._recorder.record(events.Writing(name, message.path, message.pid, *caller))
            message.answer(full=_is_full(evidence), has_notice=evidence.lasting(Preempt.kind))

    def _whole_save(self, message: messages.Saved) -> None:
        self._over(message.save)
        if message.save not in self._failed:
            self._whole(msgspec.convert(msgspec.structs.asdict(message), events.Saved))

    def _unsaved(self, message: messages.Unsaved) -> None:
        has_failed = message.failed or message.save in self._failed
        if (named := self._over(message.save)) and not has_failed:
            # Another program has moved its draft into place.
            self._whole(self._saved(message.save, named))

    def _over(self, name: str) -> list[str]:
        """Returns the checkpoints that were given their names during it."""
        self._writers.pop(name, None)
        named, self._named = self._named, []
        if not self.under_way():
            self.number, self._untouched = None, {}
        return named

    def _whole(self, event: events.Saved) -> None:
        if not self._run_is_over():
            self._recorder.record(event)
            if self._recorder.evidence.saves_of_training():
                self._on_whole()

    def touched(self, operation: Operation) -> None:
        """Any thread may tell of an operation that is now made."""
        path = operation.paths[-1]
        if operation.kind in (kinds.OPEN, kinds.RENAME) and self.role_of(path) == UNREAD:
            self.exports.append(Save(0, operation.t, [path]))
        for place in list(self._untouched):
            if any(is_under(path, [place]) for path in operation.paths):
                self._untouched.pop(place, None)

    def is_unobserved(self, operation: Operation) -> bool:
        """Whether it writes a checkpoint, with no observed save under way. Any thread may ask."""
        path, writes = operation.paths[-1], operation.kind in (kinds.OPEN, kinds.RENAME)
        if not (writes and self.role_of(path) == MISSED):
            return False
        if operation.save is not None:
            self._named.append(path)
        return operation.save is None

    def writes_unobserved(self, operation: Operation, pid: int) -> None:
        if self._unobserved and kinds.begins_a_save(self._unobserved.last, operation):
            self._end_unobserved(self._unobserved)
        if (save := self._unobserved) is None:
            name = f"{_UNOBSERVED}{len(self._recorder.evidence.saves) + 1}"
            save = self._unobserved = _Unobserved(name, process_of(pid), operation)
            self.on_unobserved()
        save.last = operation
        if (path := operation.paths[-1]) not in save.paths:
            save.paths.append(path)
            self._recorder.record(events.Writing(save.name, path, pid))

    def tick(self) -> None:
        """An unobserved save is whole once its files are closed, and training has gone on."""
        save = self._unobserved
        if save is None:
            return
        if any(cut.t > save.last.t for cut in self._recorder.evidence.all(events.Cut)[-1:]):
            self._unobserved = None
        elif steps_begun(self._counts) > save.last.steps + 1 and not _has_open(save):
            self._end_unobserved(save)

    def _end_unobserved(self, save: _Unobserved) -> None:
        self._unobserved = None
        self._whole(self._saved(save.name, save.paths))

    def _saved(self, name: str, paths: list[str]) -> events.Saved:
        sizes = {}
        for path in paths:
            with contextlib.suppress(OSError):
                sizes[path] = os.stat(self._files.seen(path)).st_size  # noqa: PTH116
        return events.Saved(name, list(sizes) or paths, sum(sizes.values()), 0.0, [*sizes.values()])


def _has_open(save: _Unobserved) -> bool:
    """By a file's name alone, as its folder may be shown as it is outside the private view."""
    names = {os.path.basename(path) for path in save.paths}  # noqa: PTH119
    with contextlib.suppress(psutil.Error, OSError):
        folder = f"/proc/{save.writer.pid if save.writer else 0}/fd"
        opened = (os.readlink(f"{folder}/{number}") for number in os.listdir(folder))  # noqa: PTH115, PTH208
        return any(os.path.basename(path) in names for path in opened)  # noqa: PTH119
    return False


def _is_full(evidence: Evidence) -> bool:
    struck = (evidence.faults[firing.fault] for firing in evidence.firings)
    for_ever = any(isinstance(f, DiskFull) and f.duration == math.inf for f in struck)
    return for_ever or evidence.lasting(DiskFull.kind)
