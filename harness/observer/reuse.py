"""Reports a file that this run reads and an earlier run wrote, such as its control's checkpoint."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any

from . import link

#: What every program leaves behind, and reads again, without resuming from it.
_CACHES = ("__pycache__", ".cache", "site-packages", "torchinductor_", "/proc/", "/sys/", "/dev/")
_told = False


def install() -> None:
    if link.run()["earlier"]:
        sys.addaudithook(_audit)


def note(path: Any) -> None:
    """The workload is about to read this file, or this folder."""
    global _told
    if _told or not (earlier := link.run()["earlier"]):
        return
    name = os.path.abspath(os.fsdecode(path))  # noqa: PTH100
    # No run can have written anywhere else.
    shared = os.path.realpath(name).startswith(tuple(link.run()["shared"]))
    if not shared or name.endswith(".py") or any(part in name for part in _CACHES):
        return
    with contextlib.suppress(OSError, ValueError):
        if earlier[0] <= os.stat(name).st_mtime < earlier[1]:  # noqa: PTH116
            _told = True
            link.record("reused", path=name)


def _audit(event: str, arguments: Any) -> None:
    if event == "open" and isinstance(arguments[0], (str, bytes, os.PathLike)):
        path, mode, flags = arguments
        if mode and not flags & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND):
            note(path)
