"""Which files of its crash image a restart trial reads."""

from __future__ import annotations

import os
import sys
from collections.abc import Container, Sequence
from typing import Any

from harness.files import changes
from harness.files.changes import Change

if sys.platform == "linux":
    from harness.system import inotify


class Reads:
    def __init__(self, given: Sequence[str], written: Container[str], by_any_reader: bool) -> None:
        """On a thread that sees the files as the workload does, before that starts.

        `written` has the paths that the trial has changed itself, which say nothing of its image.
        """
        folders = {p for p in given if os.path.isdir(p) and not os.path.islink(p)}
        folders.update(map(os.path.dirname, given))
        self._wanted, self._written = {*given, *folders}, written
        self._opens: Any = None
        if sys.platform == "linux" and by_any_reader:
            self._opens = inotify.Opens(folders)
        #: In the order of their last reading. A folder is read when it is listed.
        self.paths: dict[str, None] = {}

    @property
    def are_complete(self) -> bool:
        return self._opens is not None and not self._opens.has_lost_some

    def catch_up(self) -> None:
        for path in self._opens.since_last() if self._opens else ():
            self._add(path)

    def before(self, change: Change) -> None:
        """To move a file, or to open it with its bytes kept, is to use it too."""
        self.catch_up()
        keeps = change.flags & (os.O_RDWR | os.O_TRUNC) == os.O_RDWR
        if change.kind in (changes.READ, changes.RENAME) or (change.kind == changes.OPEN and keeps):
            self._add(change.path)

    def _add(self, path: str) -> None:
        if path in self._wanted and path not in self._written:
            self.paths.pop(path, None)
            self.paths[path] = None
