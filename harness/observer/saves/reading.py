"""Tells of loads. The files that a process reads before it trains again are one load."""

from __future__ import annotations

import contextlib
import os
import time

from .. import learning, link, orders, roles
from ..state import snapshots
from . import callers, names, writing

_QUIET = 1.0

_paths: set[str] = set()
_latest = (0.0, 0)


def has_loaded() -> bool:
    return bool(_paths)


def opening(path: str) -> None:
    """Python is about to read a file. A load reads one that is new, or is named as a checkpoint."""
    if os.path.isfile(path) and not names.is_for_a_bystander():
        with contextlib.suppress(FileNotFoundError):
            if names.says_checkpoint(path) or os.path.getmtime(path) >= link.run()["began"]:
                loading(path)


def loading(path: str) -> None:
    global _latest
    # A save may read back what it has written, to check it or to copy it.
    if (save := writing.current()) and (save.calls or save.has_drafted(path)):
        return
    writing.move_on()
    learning.loading()
    if (age := _age_of(path)) is None or time.time() - age >= link.run()["began"]:
        snapshots.before_load()
    link.record("loading", path=path, pid=os.getpid(), age=age, **callers.describe())
    (then, calls), _latest = _latest, (time.monotonic(), roles.thread.calls)
    if begins := path in _paths or calls != _latest[1] or _latest[0] > then + _QUIET:
        _paths.clear()
        orders.obey(link.count("load"), "a load")
    _paths.add(path)
    if link.run()["loads"]:
        orders.obey(link.tell("loading", path=path, begins=begins), "a load")


def _age_of(path: str) -> float | None:
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            return round(time.time() - os.path.getmtime(path), 4)
    return None
