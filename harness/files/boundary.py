"""Where a script reaches the real files: which changes stop the run.

A run may not change or remove a file that was there, nor save outside its own folder. It may make
folders and logs, as nearly every script does. When it ends, those are moved into its folder.
"""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import signal
import stat
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from harness.files import caches, changes, kept
from harness.files.changes import Change, Refused, is_under
from harness.observer.saves import names

_SHARED_MEMORY = "/dev/shm"
_NOT_FILES = ("/proc", "/sys", "/dev/mqueue", "/dev/hugepages", "\\\\.")
#: Settings and notes, unless their names say otherwise.
_TEXTS = (".txt", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".md", ".xml", ".diff")


class Boundary:
    def __init__(
        self, free: Sequence[str], known: caches.Caches, has_stepped: Callable[[], bool]
    ) -> None:
        """Under the paths in `free`, anything may be changed."""
        self._free, self._caches, self._has_stepped = [*free, *_NOT_FILES], known, has_stepped
        #: What the run has made outside them; and the same for caches, which stay.
        self._made: set[str] = set()
        self._cached: set[str] = set()

    def decide(self, change: Change, is_private: Callable[[str], bool] | None = None) -> int | None:
        """None if it may be made, or else the error that it gets. It may raise `Refused`."""
        outside = [
            p for p in change.paths if not (self.is_free(p) or (is_private and is_private(p)))
        ]
        if not outside or change.kind == changes.CONNECT or changes.would_fail(change):
            return None
        if caches.is_bytecode(outside[0]):
            # Python does without it.
            return errno.EACCES
        for path in outside:
            if os.path.lexists(path):
                self._check_existing(change, path)
        for path in outside:
            if not os.path.lexists(path):
                self._check_new(change, path)
        if (
            change.kind == changes.RENAME
            and change.target in outside
            and os.path.isdir(change.path)
        ):
            for file, inside in kept.listed(Path(change.path)):
                self._check_new(Change(changes.MAKE, str(file)), change.paths[-1] + inside)
        return None

    def is_free(self, path: str) -> bool:
        return is_under(path, self._free) or self._caches.of_a_tool(path)

    def has_made(self, path: str) -> bool:
        return path in self._made or path in self._cached

    def check_save(self, path: str) -> None:
        """The observer has seen a save begin, whatever its file is called."""
        if not (self.is_free(path) or is_under(path, [_SHARED_MEMORY])):
            raise Refused(f"saved to {path}, outside the run's folder")

    def _check_existing(self, change: Change, path: str) -> None:
        if self.has_made(path):
            return
        if change.kind == changes.OPEN and _is_harmless_to_open(path, change.flags):
            return
        verbs = {changes.REMOVE: "removed", changes.LINK: "made a hard link to"}
        moves = change.kind == changes.RENAME and path == change.path
        verb = "moved" if moves else verbs.get(change.kind, "changed")
        raise Refused(f"{verb} {path}, which was there before the run")

    def _check_new(self, change: Change, path: str) -> None:
        if self._caches.may_be_one(path) and not self._has_stepped():
            self._cached.add(path)
            return
        is_folder = change.kind == changes.MAKE_FOLDER or os.path.isdir(change.path)
        is_text = path.lower().endswith(_TEXTS) and not names.says_checkpoint(path)
        if not (is_folder or is_text) and names.may_be_saved(path):
            self.check_save(path)
        self._made.add(path)

    def made_outside(self) -> str | None:
        """The first of the real files and folders that another run would make too."""
        made = (path for path in self._made.copy() if os.path.dirname(path) != _SHARED_MEMORY)
        return min(made, default=None)

    def clear_up(self, files: Path) -> None:
        """Once the workload has ended. A folder that someone else has written in stays."""
        for path in sorted(self._made.copy(), reverse=True):
            with contextlib.suppress(OSError):
                if os.path.isdir(path) and not os.path.islink(path):
                    os.rmdir(path)
                elif os.path.dirname(path) == _SHARED_MEMORY and not names.says_checkpoint(path):
                    os.unlink(path)
                elif os.path.lexists(path):
                    (place := kept.place_of(files, path)).parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(path, place)


def _is_harmless_to_open(path: str, flags: int) -> bool:
    """A device or a pipe, a lock with nothing in it, or memory that another program shares."""
    status = os.lstat(path)
    if not stat.S_ISREG(status.st_mode) or (path.endswith("lock") and not status.st_size):
        return True
    attaches = flags & os.O_RDWR and not flags & (os.O_TRUNC | os.O_APPEND)
    return bool(attaches) and os.path.dirname(path) == _SHARED_MEMORY and _is_in_use(path)


def _is_in_use(path: str) -> bool:
    """A file that no program has open or mapped is data, which was only put there to be quick."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(PermissionError), open(path, "rb") as file:
            # Linux leases a file only to its sole user. An open meanwhile sends this signal.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            try:
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            except BlockingIOError:
                return True
    return False
