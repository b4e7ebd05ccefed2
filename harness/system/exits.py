"""Tells which processes have ended, at little cost for as long as none has."""

from __future__ import annotations

import contextlib
import os
import select
import sys
from collections.abc import Iterable

import psutil

from harness.system import native

#: Each takes a descriptor, of which a run with hundreds of workers has none to spare.
_MOST_HANDLES = 64


class Exits:
    """On Linux, a process's handle turns readable once the last of its threads has ended."""

    def __init__(self) -> None:
        self._handles: dict[psutil.Process, int] = {}

    def among(self, processes: Iterable[psutil.Process]) -> set[psutil.Process]:
        wanted = set(processes)
        for process in self._handles.keys() - wanted:
            os.close(self._handles.pop(process))
        unsure = wanted - self._running()
        for process in unsure - self._handles.keys():
            self._open(process)
        # Asked after a handle is opened, so that one of another process with its id never counts.
        ended = {process for process in unsure if not native.is_alive(process)}
        for process in ended & self._handles.keys():
            os.close(self._handles.pop(process))
        return ended

    def _open(self, process: psutil.Process) -> None:
        if sys.platform == "linux" and len(self._handles) < _MOST_HANDLES:
            # Older kernels, and Pythons that were built on them, have no such handles.
            with contextlib.suppress(OSError, AttributeError):
                self._handles[process] = os.pidfd_open(process.pid)

    def _running(self) -> set[psutil.Process]:
        ready: set[int] = set()
        if sys.platform == "linux":
            poll = select.poll()
            for handle in self._handles.values():
                poll.register(handle, select.POLLIN)
            ready = {handle for handle, _ in poll.poll(0)}
        return {process for process, handle in self._handles.items() if handle not in ready}
