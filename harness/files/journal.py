"""Records a run's file operations, whoever makes them, and keeps what crash images will need.

Each is recorded just before it is made, on a thread that sees the files as the workload does.
"""

from __future__ import annotations

import collections
import contextlib
import json
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from harness.core import operations as kinds
from harness.core.operations import Files, Operation
from harness.core.shapes import shape
from harness.files import changes, kept
from harness.files.changes import Change

LOG = "operations.json"

#: So many of the files that were last opened are taken to be still growing, at most.
_MOST_OPEN = 8
#: Older versions are kept up to so many bytes. Beyond that, only those of a file's first saves.
_MOST_KEPT, _FIRST_SAVES = 200 * 10**6, 2
#: Nor is one kept unless the disk has room for so many more.
_SAVES_OF_ROOM = 4
_SYNCING = getattr(os, "O_DSYNC", 0)


class Place(msgspec.Struct):
    """What a journal has to know of the protection that it works under."""

    is_of_interest: Callable[[str], bool]
    same_disk: Callable[[str, str], bool]
    #: Where a file really lies, so that it can be linked to.
    stored: Callable[[str], str]


class Journal:
    def __init__(self, place: Place, versions: str | None) -> None:
        """Into the folder `versions` goes each version of a file, before it is lost."""
        self._place, self._versions = place, versions
        self.log: list[Operation] = []
        self.files: Files = {}
        #: The path and the last known size of each version that may still grow.
        self._growing: dict[int, tuple[str, int]] = {}
        self._kept_bytes, self._saves = 0, 0
        self._last: Operation | None = None
        #: By a file's shape: the saves in which a version of it was kept.
        self._kept_in: dict[str, set[int]] = collections.defaultdict(set)

    def operation_for(self, change: Change) -> Operation | None:
        """None if it will fail, or is nothing that a restart could notice."""
        kind, path = change.kind, change.path
        if kind == changes.SYNC:
            return Operation(kinds.SYNC, path) if not path or path in self.files else None
        if not self._place.is_of_interest(change.paths[-1]):
            moves_out = kind == changes.RENAME and path in self.files
            return Operation(kinds.REMOVE, path) if moves_out else None
        if kind in (changes.ATTRIBUTES, changes.CONNECT) or self._would_fail(change):
            return None
        if kind == changes.OPEN:
            return _opening(change)
        if kind == changes.RENAME and change.flags & changes.EXCHANGE:
            return Operation(kinds.EXCHANGE, path, change.target)
        return Operation(kind, path, change.target)

    def save_of(self, operation: Operation) -> int:
        """The number of the save that the next operation belongs to."""
        return self._saves + bool(self._last and kinds.begins_a_save(self._last, operation))

    def add(self, operation: Operation) -> None:
        known = self.files.get(operation.path, kinds.GONE)
        if operation.kind == kinds.APPEND and known >= 0:
            self._growing.setdefault(known, (operation.path, -1))
            return
        if operation.kind == kinds.SYNC and known >= 0:
            self._growing.setdefault(known, (operation.path, -1))
        self._saves, self._last = self.save_of(operation), operation
        if operation.target:
            for path in operation.paths[: 1 + (operation.kind == kinds.EXCHANGE)]:
                self._adopt(path, operation)
        if operation.kind in (kinds.OPEN, kinds.REMOVE, kinds.RENAME):
            self._keep_before_loss(operation.paths[-1], is_rewritten=operation.kind == kinds.OPEN)
        self._append(operation)

    def note_sizes(self, t: float) -> None:
        """Add an entry that changes nothing, for the sake of its sizes."""
        self._append(Operation(kinds.SYNC, os.devnull, t=t))

    def close(self) -> None:
        """Once the workload has ended."""
        if self._versions and self.log:
            self.note_sizes(self.log[-1].t)
            for path, version in self.files.items():
                if version >= 0:
                    self._keep(path, version, is_rewritten=False)
            Path(self._versions, LOG).write_text(json.dumps(msgspec.to_builtins(self.log)), "ascii")

    def _would_fail(self, change: Change) -> bool:
        if changes.would_fail(change):
            return True
        last = change.paths[-1]
        if change.target and not self._place.same_disk(*map(os.path.dirname, change.paths)):
            return True
        if change.kind == changes.RENAME and change.flags:
            return os.path.lexists(last) == bool(change.flags & changes.NO_REPLACE)
        replaces = change.kind in (changes.REMOVE, changes.RENAME)
        return replaces and _is_folder(last) and bool(os.listdir(last))

    def _adopt(self, top: str, operation: Operation) -> None:
        """What is about to be moved or linked may have been there before the run."""
        for path in _tree(top):
            if self.files.get(path, kinds.GONE) == kinds.GONE:
                kind = kinds.MAKE_FOLDER if _is_folder(path) else kinds.MAKE
                self._append(msgspec.structs.replace(operation, kind=kind, path=path, target=None))

    def _append(self, operation: Operation) -> None:
        operation.sizes = self._changed_sizes()
        kinds.apply(self.files, number := len(self.log), operation)
        self.log.append(operation)
        if operation.kind in (kinds.OPEN, kinds.APPEND):
            self._growing[number] = operation.path, operation.keeps
            if len(self._growing) > _MOST_OPEN:
                # A log stays open for long, and one of a save's many files does not.
                written = (v for v in self._growing if self.log[v].kind == kinds.OPEN)
                del self._growing[next(written, next(iter(self._growing)))]
        elif operation.kind in (kinds.RENAME, kinds.EXCHANGE):
            for version, (path, size) in list(self._growing.items()):
                if changes.is_under(path, [operation.path]):
                    moved = operation.paths[-1] + path[len(operation.path) :]
                    self._growing[version] = moved, size

    def _changed_sizes(self) -> dict[int, int]:
        changed = {}
        for version, (path, known) in list(self._growing.items()):
            if self.files.get(path) != version:
                del self._growing[version]
                continue
            with contextlib.suppress(OSError):
                if (size := os.lstat(path).st_size) != known:
                    changed[version], self._growing[version] = size, (path, size)
        return changed

    def _keep_before_loss(self, path: str, is_rewritten: bool) -> None:
        if self._versions and (version := self.files.get(path, kinds.GONE)) >= 0:
            saves = self._kept_in[shape(path)]
            with contextlib.suppress(OSError):
                size = max(os.lstat(path).st_size, 10**5)
                is_early = len(saves | {self._saves}) <= _FIRST_SAVES
                free = shutil.disk_usage(self._versions).free
                has_room = free - kept.reserve(free) > _SAVES_OF_ROOM * size
                if has_room and (is_early or self._kept_bytes + size < _MOST_KEPT):
                    saves.add(self._saves)
                    self._kept_bytes += size
                    self._keep(path, version, is_rewritten)

    def _keep(self, path: str, version: int, is_rewritten: bool) -> None:
        """A file that is not written again needs no copy."""
        copy = f"{self._versions}{os.sep}{version}"
        with contextlib.suppress(OSError):
            if is_rewritten and os.path.lexists(copy):
                os.unlink(copy)
            if os.path.lexists(copy):
                return
            if not is_rewritten:
                with contextlib.suppress(OSError, NotImplementedError):
                    os.link(self._place.stored(path), copy, follow_symlinks=False)
                    return
            if os.path.islink(path) or os.path.isfile(path):
                shutil.copy2(path, copy, follow_symlinks=False)


def read(versions: Path) -> list[Operation]:
    """The log that a journal has left. Empty if the run changed no file."""
    try:
        entries = json.loads((versions / LOG).read_bytes())
    except FileNotFoundError:
        return []
    return msgspec.convert(entries, list[Operation], str_keys=True)


def _opening(change: Change) -> Operation | None:
    keeps = 0
    with contextlib.suppress(FileNotFoundError):
        if not stat.S_ISREG((status := os.lstat(change.path)).st_mode):
            return None
        keeps = 0 if change.flags & os.O_TRUNC else status.st_size
    appends = change.flags & os.O_APPEND and not change.flags & os.O_TRUNC
    kind, syncs = kinds.APPEND if appends else kinds.OPEN, bool(change.flags & _SYNCING)
    may_be_mapped = bool(change.flags & os.O_RDWR)
    return Operation(kind, change.path, keeps=keeps, syncs=syncs, may_be_mapped=may_be_mapped)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _tree(top: str) -> Iterator[str]:
    yield top
    for name in os.listdir(top) if _is_folder(top) else ():
        yield from _tree(os.path.join(top, name))
