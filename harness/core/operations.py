"""The log of what a run did to files, and what that log says the files were at any moment.

Each writing of a file makes a *version* of it, which keeps its number through renames. The number
is the place in the log of the operation that made it.
"""

# msgspec evaluates the annotations, and Python 3.9 has no `|` for types.
# ruff: noqa: UP045
from __future__ import annotations

import fnmatch
import os
from collections.abc import Iterable, Sequence
from typing import Optional

import msgspec

#: `make` is a symbolic link, or a whole file that comes from where no log is kept.
OPEN, APPEND, MAKE, MAKE_FOLDER = "open", "append", "make", "make-folder"
RENAME, EXCHANGE, LINK, REMOVE, SYNC = "rename", "exchange", "link", "remove", "sync"
#: What stands for a version where a path is a folder, or has been removed.
FOLDER, GONE = -1, -2

#: Linux writes data to the disk by itself after so many seconds.
WRITE_BACK = 30.0
#: While training goes on beside a save, the longest pause between two of its operations: if the
#: observer says that they belong to one save, and if it does not know.
_PAUSE, _PAUSE_IF_UNKNOWN = 0.5, 0.05

#: A version for each path that the run has changed.
Files = dict[str, int]


class Operation(msgspec.Struct, omit_defaults=True):
    kind: str
    #: Empty for a sync of everything.
    path: str
    target: Optional[str] = None
    t: float = 0.0
    #: How many steps training had made, and the number of the observed save that was under way.
    steps: int = 0
    save: Optional[int] = None
    #: Just before it: the size of each version that has changed since the operation before.
    sizes: dict[int, int] = {}
    #: For an open: the bytes that the file keeps, and whether each write is synced.
    keeps: int = 0
    syncs: bool = False
    #: It is opened for reading too, as a file must be that is written through memory.
    may_be_mapped: bool = False

    @property
    def paths(self) -> list[str]:
        return [self.path, *filter(None, [self.target])]


class Entry(msgspec.Struct, frozen=True):
    """One path of a crash image."""

    path: str
    version: int
    #: None for all that was ever written of that version.
    size: Optional[int] = None
    #: When it was last changed.
    t: float = 0.0


def apply(files: Files, number: int, operation: Operation) -> None:
    kind, path, target = operation.kind, operation.path, operation.target or ""
    if kind in (OPEN, APPEND, MAKE):
        files[path] = number
    elif kind == MAKE_FOLDER:
        files[path] = FOLDER
    elif kind == REMOVE:
        files[path] = GONE
    elif kind == LINK:
        files[target] = files[path]
    elif kind in (RENAME, EXCHANGE):
        moved, other = _take(files, path), _take(files, target)
        files.update({target + rest: version for rest, version in moved.items()})
        if kind == EXCHANGE:
            files.update({path + rest: version for rest, version in other.items()})


def _take(files: Files, top: str) -> Files:
    """What is at a path or below it, by the rest of each path. It is then gone from there."""
    inside = [p for p in files if p.startswith(top + os.sep)] if files.get(top) == FOLDER else []
    taken = {p[len(top) :]: files.pop(p) for p in [top, *inside] if p in files}
    files[top] = GONE
    return {rest: version for rest, version in taken.items() if version != GONE}


def begins_a_save(before: Operation, operation: Operation) -> bool:
    """Whether two operations, one after the other, belong to different saves."""
    fills_it = before.kind == MAKE_FOLDER and operation.path.startswith(before.path + os.sep)
    if operation.steps == before.steps or (fills_it and before.steps):
        return False
    pause = operation.t - before.t
    if None not in (before.save, operation.save):
        return before.save != operation.save or pause > _PAUSE
    # A file that is written at every step must not join all the saves into one.
    prepares = before.kind == MAKE_FOLDER or (before.kind == REMOVE and operation.save is not None)
    finishes = operation.kind not in (OPEN, MAKE_FOLDER)
    return pause > _PAUSE_IF_UNKNOWN or not (prepares or finishes)


def matches(path: str, pattern: str) -> bool:
    """A pattern may name a file, or a folder above it, by any end of its path."""
    path, pattern = path.replace(os.sep, "/"), pattern.replace(os.sep, "/").rstrip("/")
    pattern = pattern.removeprefix("./")
    return any(fnmatch.fnmatch(f"{path}/", f"{start}{pattern}/*") for start in ("", "*/"))


def durable_sizes(log: Sequence[Operation], versions: Iterable[int], now: float) -> dict[int, int]:
    """Of these versions, those that a power cut would shorten, with the bytes that each keeps.

    This is a model: names survive, and so do bytes that were synced or are `WRITE_BACK` old.
    The log's last operation must have the newest sizes.
    """
    files: Files = {}
    sizes: dict[int, int] = {}
    safe: dict[int, int] = {}
    for number, operation in enumerate(log):
        sizes.update(operation.sizes)
        apply(files, number, operation)
        if operation.kind in (OPEN, APPEND) and not operation.syncs:
            sizes[number] = safe[number] = operation.keeps
        if operation.kind == SYNC:
            synced = [files.get(operation.path, GONE)] if operation.path else list(safe)
            safe.update({version: sizes[version] for version in synced if version in safe})
        if operation.t < now - WRITE_BACK:
            safe.update({v: size for v, size in operation.sizes.items() if v in safe})
    return {v: safe[v] for v in versions if v in safe and safe[v] < sizes[v]}
