"""Tells which files in some folders have been opened, by any process. No opener waits for it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import struct
import sys
from collections.abc import Iterable, Iterator

from harness.system import namespaces

assert sys.platform == "linux"

_OPENED, _OVERFLOWED = 0x20, 0x4000
_EVENT = struct.Struct("iIII")

_libc = ctypes.CDLL(None, use_errno=True)


class Opens:
    def __init__(self, folders: Iterable[str]) -> None:
        self._queue = namespaces.checked(
            _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC), "inotify"
        )
        self._folders = {
            namespaces.checked(
                _libc.inotify_add_watch(self._queue, os.fsencode(path), _OPENED), path
            ): path
            for path in folders
        }
        #: Whether more came at one time than the kernel keeps.
        self.has_lost_some = False

    def since_last(self) -> Iterator[str]:
        """In order. A folder is opened when it is listed."""
        with contextlib.suppress(BlockingIOError):
            while True:
                events, start = os.read(self._queue, 2**16), 0
                while start < len(events):
                    watch, kind, _, length = _EVENT.unpack_from(events, start)
                    start += _EVENT.size + length
                    name = os.fsdecode(events[start - length : start].rstrip(b"\0"))
                    self.has_lost_some |= bool(kind & _OVERFLOWED)
                    if kind & _OPENED:
                        yield os.path.join(self._folders[watch], name).rstrip("/")  # noqa: PTH118
