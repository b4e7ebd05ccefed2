"""Strikes a save at a file operation, or at a byte of a file, whoever the writer is.

That is for faults with a `path`, and for files that compiled code writes. Python's own writes in a
save that is only named by its number are stopped by `harness.observer.saves.tearing`.
"""

from __future__ import annotations

import contextlib
import errno
import functools
import re
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import psutil

from harness.core import operations as kinds
from harness.core.aiming import Aim
from harness.core.faults import Fault
from harness.core.faults.host import DiskFull, Exit, Freeze, TearingFault
from harness.core.operations import Operation
from harness.core.shapes import MISSED
from harness.files.changes import Decision
from harness.run.recorder import Recorder
from harness.run.supervisor import messages
from harness.run.supervisor.counts import process_of
from harness.run.supervisor.inbox import Handler, Inbox
from harness.run.supervisor.injector import Injector, caller_of
from harness.run.supervisor.saves import Saves
from harness.run.supervisor.strike import Caller, Strike
from harness.run.supervisor.strikes import Missed, Saving
from harness.system import native

if sys.platform == "linux":
    from harness.system import seccomp

#: A file that is opened so many seconds after a write has failed is no part of that attempt.
_ONE_ATTEMPT = 1.0


class _Limit:
    """The bytes that some files may have together before a strike. See `changes.Limit`."""

    def __init__(
        self, tears: Tears, strike: Strike | None, room: int, is_full: bool = False
    ) -> None:
        self._tears, self.strike, self._room = tears, strike, room
        self.is_full, self.has_failed = is_full, False
        self.sizes: dict[str, int] = {}
        #: The file in which it was reached.
        self.reached_in, self._reached_at = "", 0.0

    def is_tried_again(self, path: str) -> bool:
        """Whether this file begins another attempt, after the disk was full."""
        is_later = time.monotonic() > self._reached_at + _ONE_ATTEMPT
        return self.is_full and (path == self.reached_in or path in self.sizes or is_later)

    def room(self, path: str) -> int | None:
        others = sum(size for other, size in self.sizes.items() if other != path)
        # Files that are written side by side take each other's room.
        own = max(self.sizes.get(path, 0), self._room - others)
        return 0 if self.is_full else own if self.strike else None

    def written(self, path: str, size: int) -> None:
        self.sizes[path] = max(size, self.sizes.get(path, 0))

    def reached(self, path: str, thread: int) -> int | None:
        error: int | None = errno.ENOSPC
        where = f"{self.room(path)} bytes into {path}"
        self.reached_in = self.reached_in or path
        strike, self.strike = self.strike, None
        if strike:
            self._reached_at = time.monotonic()
            error = self._tears.strike_in_call(strike, thread, path, where, inside=True)
            self.is_full = isinstance(strike.fault, DiskFull)
        self.has_failed |= error == errno.ENOSPC
        return error

    def missed(self, why: str) -> None:
        strike, self.strike = self.strike, None
        if strike:
            self._tears.give_up(strike, why)


class Tears:
    def __init__(
        self,
        recorder: Recorder,
        injector: Injector,
        saves: Saves,
        inbox: Inbox,
        run_is_over: Callable[[], bool],
    ) -> None:
        self._injector, self._saves = injector, saves
        self._inbox, self._run_is_over = inbox, run_is_over
        #: By the number of each fault: how it counts, and the limit of the save that it strikes.
        self._aims: dict[int, Aim] = {}
        self._limits: dict[int, _Limit] = {}
        #: By a save's name: the place that compiled code writes for it, and on which thread.
        self._compiled: dict[str, tuple[str, int | None, _Limit]] = {}
        self._loads = 0
        #: The events, `save` and `load`, for which some fault has a `path`.
        self.aimed_at = {f.on for f in recorder.evidence.faults if getattr(f, "path", None)}

    def handlers(self) -> list[Handler]:
        return [self._reached, self._compiled_begins, self._compiled_ends, self._at_load]

    def _reached(self, message: messages.Reached) -> None:
        if strike := self._injector.strikes.by_number(message.id):
            self._saves.cut(message.path, message.inside)
            self._injector.strike_at(strike, caller_of(message), message.where)

    def arm(self, index: int, fault: Fault) -> bool:
        """False for a fault that the observers count for."""
        if not isinstance(fault, TearingFault):
            return False
        if fault.path:
            self._aims[index] = Aim(fault, functools.partial(self._is_chosen, fault.path))
        elif fault.on == "save" and self._saves.are_unobserved() and not isinstance(fault, Exit):
            self._aims[index] = Aim(fault, lambda path: self._saves.role_of(path) == MISSED)
        return index in self._aims

    def _is_chosen(self, pattern: str, path: str) -> bool:
        return kinds.matches(path, self._saves.filled(pattern))

    def in_call(self, operation: Operation, save: int, thread: int) -> Decision:
        """On the thread that answers system calls. It returns once any strike has been made."""
        point, limit = self._due_at(operation, save)
        if point:
            return self.strike_in_call(point[0], thread, operation.paths[-1], point[1], False)
        for place, writer, other in list(self._compiled.values()):
            is_its = thread == writer or operation.path.startswith(place)
            if operation.kind == kinds.OPEN and is_its:
                return other
        return limit

    def in_python(self, operation: Operation, save: int, message: messages.Change) -> bool:
        """Where only Python's own operations are seen. True if a strike is to answer it."""
        point, limit = self._due_at(operation, save)
        if point:
            self._saves.cut(operation.paths[-1], inside=False)
            self._injector.strike_at(point[0], caller_of(message), point[1])
        elif limit and limit.strike:
            room, strike, limit.strike = limit.room(operation.path), limit.strike, None
            self._injector.tell(strike, Saving(caller_of(message), room or 0))
        return bool(point)

    def _at_load(self, message: messages.Loading) -> None:
        self._loads += message.begins
        for index, aim in self._aims.items():
            opening = Operation(kinds.OPEN, message.path)
            if aim.fault.on == "load" and aim.counts(opening):
                aim.meets(opening, self._loads)
                if aim.is_due:
                    aim.is_due, where = False, f"before it read {opening.path}"
                    self._injector.strike_at(Strike.of(index, aim.fault), caller_of(message), where)
                    return

    def _due_at(
        self, operation: Operation, save: int
    ) -> tuple[tuple[Strike, str] | None, _Limit | None]:
        """The strike that comes just before it, with that in words; or else its file's limit."""
        limit = None
        for index, aim in list(self._aims.items()):
            if aim.fault.on != "save" or not aim.counts(operation):
                continue
            if aim.is_missed(save):
                self._check_missed(index, aim)
            saves, where = aim.saves, aim.meets(operation, save)
            if aim.saves != saves:
                self._limits.pop(index, None)
            if where:
                aim.is_due = False
                return (Strike.of(index, aim.fault), where), None
            if aim.is_due and aim.fault.before is None and operation.kind == kinds.OPEN:
                first = _Limit(self, Strike.of(index, aim.fault), aim.fault.offset or 0)
                limit = self._limits.setdefault(index, first)
                if limit.is_tried_again(operation.path):
                    aim.is_due, limit = False, None
        return None, limit

    def _check_missed(self, index: int, aim: Aim) -> None:
        had = f"{aim.files} such files"
        if limit := self._limits.pop(index, None):
            had = f"{sum(limit.sizes.values())} bytes in {had}"
        why = f"the save ended before that point, after {had}"
        if limit:
            limit.missed(why)
        else:
            self.give_up(Strike.of(index, aim.fault), why)

    def give_up(self, strike: Strike, why: str) -> None:
        self._inbox.put(lambda: self._injector.tell(strike, Missed(why)))

    def strike_in_call(
        self, strike: Strike, thread: int, path: str, where: str, inside: bool
    ) -> int | None:
        """While a thread's system call waits. Returns the call's error, if it is to fail."""
        fault, pid = strike.fault, process_id_of(thread)
        if isinstance(fault, Exit):
            # It is made once the call has come back to Python, where a process can obey.
            return errno.ENOSPC
        answered, process = threading.Event(), process_of(pid)
        answer: int | None = None

        def begin() -> None:
            nonlocal answer
            self._saves.cut(path, inside)
            if isinstance(fault, DiskFull):
                self._saves.fail(pid)
                self._injector.proved_at(strike, pid, f"writing {path} failed with ENOSPC", where)
                answer = errno.ENOSPC
                answered.set()
            else:
                caller = Caller(pid, answered.set, can_obey=False, prepare=prepare)
                self._injector.strike_at(strike, caller, where)

        def prepare(victims: Sequence[psutil.Process]) -> None:
            """A thread cannot stop while its call waits, so it is to make the call again later."""
            nonlocal answer
            if sys.platform == "linux" and isinstance(fault, Freeze) and process in victims:
                with contextlib.suppress(OSError):
                    seccomp.suspend(pid, thread)
                    answer = seccomp.AGAIN
                answered.set()

        self._inbox.put(begin)
        while not (self._run_is_over() or answered.wait(0.01)):
            pass
        return answer if process and native.is_alive(process) else errno.EINTR

    def _compiled_begins(self, message: messages.CompiledBegins) -> None:
        strike = self._injector.strikes.by_number(message.id)
        limit = _Limit(self, strike, message.room, is_full=message.id is None)
        self._compiled[message.save] = message.place, message.thread, limit

    def _compiled_ends(self, message: messages.CompiledEnds) -> None:
        limit = self._compiled.pop(message.save)[2]
        size, files = sum(limit.sizes.values()), len(limit.sizes)
        told = {"full": limit.is_full, "failed": limit.has_failed, "size": size, "files": files}
        message.answer(reached=limit.reached_in, **told)
        limit.strike = None


def process_id_of(thread: int) -> int:
    """Its own id, if it has ended."""
    with contextlib.suppress(OSError):
        status = Path(f"/proc/{thread}/status").read_bytes()
        return int(re.findall(rb"\nTgid:\s*(\d+)", status)[0])
    return thread
