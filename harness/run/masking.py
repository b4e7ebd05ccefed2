"""Masks secrets in the files that a workload writes for us: its log, and its trackers' logs.

The workload writes them itself, so a secret is overwritten where it stands, with as many stars as
it has bytes. Nothing else in the file moves, and the workload can go on adding to it.
"""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

from harness.core.secrets import Secrets
from harness.files.kept import TRACKERS

_CHUNK = 2**22


class GrowingFile:
    def __init__(self, path: Path, secrets: Secrets) -> None:
        self._path, self._done = path, 0
        self._patterns = {
            os.fsencode(text): re.compile(os.fsencode(pattern))
            for text, pattern in secrets.patterns.items()
        }
        #: The last bytes that were read, as they were, for a secret that is written in two parts.
        self._tail = b""

    def mask(self) -> None:
        """Mask what has been added since the last call."""
        if not self._patterns or self._path.stat().st_size <= self._done:
            return
        with self._path.open("r+b") as file:
            # A script may write faster than we read, so what it adds from now on has to wait.
            size = file.seek(0, os.SEEK_END)
            while self._done < size:
                file.seek(self._done)
                if not (new := file.read(_CHUNK)):
                    return
                start, data = self._done - len(self._tail), self._tail + new
                for text, pattern in self._patterns.items():
                    for found in pattern.finditer(data) if text in data else ():
                        file.seek(start + found.start())
                        file.write(b"*" * len(text))
                self._done += len(new)
                self._tail = data[-max(map(len, self._patterns)) :]


def mask_folder(folder: Path, secrets: Secrets) -> None:
    """For a run whose processes have ended."""
    tracked = (Path(top, name) for top, _, names in os.walk(folder / TRACKERS) for name in names)
    for path in [*folder.glob("*.log"), *tracked]:
        with contextlib.suppress(OSError):
            # A tracker links to the user's own files, which must not be changed.
            if not path.is_symlink() and path.is_file() and path.stat().st_nlink == 1:
                GrowingFile(path, secrets).mask()
