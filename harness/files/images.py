"""Gives a run the files of a crash image, before its command starts."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import stat
import time
from pathlib import Path

import msgspec

from harness.core.operations import FOLDER as A_FOLDER
from harness.core.operations import GONE, Entry
from harness.core.options import RUN
from harness.files import changes
from harness.files.changes import Change, Refused
from harness.files.protection import Protection
from harness.observer.changes import resolved

#: In a control's folder: its log of operations, and a file for each version that was kept.
FOLDER = "images"


def write(path: Path, entries: list[Entry]) -> None:
    """It is to lie beside the versions."""
    path.write_text(json.dumps(msgspec.to_builtins(entries)), "ascii")


def restore(image: Path, own: Path, protection: Protection) -> list[str]:
    """Returns the paths that it has made.

    `own` is what `{run}` stands for. Only files that are the run's alone are ever changed.
    """
    entries = msgspec.convert(json.loads(image.read_bytes()), list[Entry])
    own.mkdir(exist_ok=True)
    return protection.in_view(lambda: _Restoring(image, own, protection).put_in_place(entries))


class _Restoring:
    def __init__(self, image: Path, own: Path, protection: Protection) -> None:
        self._image, self._own, self._protection = image, own, protection

    def put_in_place(self, entries: list[Entry]) -> list[str]:
        places = {entry.path.replace(RUN, str(self._own), 1): entry for entry in entries}
        made = []
        for path in sorted(places):
            if (version := places[path].version) != A_FOLDER or not os.path.isdir(path):
                self._remove(path)
            wanted = version != GONE and os.path.isdir(os.path.dirname(path))
            if wanted and not os.path.lexists(path) and self._may(changes.MAKE, path):
                self._make(path, places[path])
                made.append(path)
        # A script may look for the file or the folder that was changed last.
        start = time.time() - max((entry.t for entry in entries), default=0.0) - 1
        for path in made:
            if os.path.exists(path) and not os.path.islink(path):
                os.utime(path, (start + places[path].t,) * 2)
        return made

    def _may(self, kind: str, path: str) -> bool:
        change, protection = Change(kind, resolved(path, follow=False)), self._protection
        if not protection.could_be_private(change.path):
            return False
        with contextlib.suppress(Refused):
            return protection.decide(change) is None and protection.is_private(change.path)
        return False

    def _remove(self, path: str) -> None:
        if not (os.path.lexists(path) and self._protection.could_be_private(path)):
            return
        if is_folder := os.path.isdir(path) and not os.path.islink(path):
            for name in os.listdir(path):
                self._remove(os.path.join(path, name))
        if self._may(changes.REMOVE, path):
            with contextlib.suppress(OSError):
                (os.rmdir if is_folder else os.unlink)(path)

    def _make(self, path: str, entry: Entry) -> None:
        source = self._protection.real(str(self._image.with_name(str(entry.version))))
        if entry.version == A_FOLDER:
            os.mkdir(path)
        elif os.path.islink(source):
            former = str(self._image.parents[1] / self._own.name)
            os.symlink(os.readlink(source).replace(former, str(self._own)), path)
        elif os.path.isfile(source):
            shutil.copy(source, path)
            if entry.size is not None:
                shorten(path, entry.size)


def shorten(path: str, size: int) -> int:
    """Returns how many bytes it has lost. It keeps its time and its rights."""
    status = os.lstat(path)
    if not stat.S_ISREG(status.st_mode) or status.st_size <= size:
        return 0
    os.chmod(path, status.st_mode | stat.S_IWUSR)
    os.truncate(path, size)
    os.chmod(path, status.st_mode)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    return status.st_size - size
