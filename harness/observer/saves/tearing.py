"""Brings a save to the exact point at which a fault is to strike, and can fail its writes."""

from __future__ import annotations

import io
import os
import sys
import weakref
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from .. import link, orders

T = TypeVar("T")

_MOST_KEPT = 4


class Tear:
    """What is planned for one save."""

    def __init__(self) -> None:
        #: The order that names the point, until that is reached.
        self.point: dict[str, Any] | None = None
        #: Whether writes fail, and the order that waits to be told of the first failure.
        self.full = False
        self.unproved: dict[str, Any] | None = None
        self.failed = False
        self.files = 0
        #: How many files had been opened at each rename.
        self.renames: list[int] = []
        #: The furthest that each file has been written.
        self._sizes: dict[int, int] = {}

    @property
    def is_planned(self) -> bool:
        return bool(self.point or self.full)

    @property
    def awaits_removal(self) -> bool:
        """That point comes when the save is already whole."""
        return bool(self.point and self.point["before"] == "removal")

    def before_file(self, path: str) -> None:
        self.files += 1
        if self.point and self.point["before"] == self.files:
            self._reach(f"before it opened {path}")

    def before_rename(self, path: str) -> None:
        self.renames.append(self.files)
        name = f"rename{len(self.renames)}" if self.renames[1:] else "rename"
        if self.point and self.point["before"] == name:
            self._reach(f"before the rename to {path}")

    def before_removal(self, path: str) -> None:
        if self.awaits_removal:
            self._reach(f"before the removal of {path}")

    def pass_on(self) -> None:
        """No removal followed this save. How many are kept before the first can vary."""
        if self.point:
            self.point["waited"] = self.point.get("waited", 0) + 1
            if self.point["waited"] == _MOST_KEPT:
                self.miss(
                    f"no older file was removed after that save, or the next {_MOST_KEPT - 1}"
                )

    def miss(self, why: str | None = None) -> None:
        if point := self.point:
            self.point = None
            had = f"{sum(self._sizes.values())} bytes in {self.files} files"
            short = f"the save ended before that point, after {had}"
            link.tell("missed", id=point["id"], why=why or short)

    def watch(self, file: Any, path: str) -> None:
        """A file that Python opened. It keeps its type, as libraries ask for that."""
        buffer = getattr(file, "buffer", file)
        raw = getattr(buffer, "raw", buffer)
        # Weakly, or a file that is merely dropped would stay open.
        found, number = weakref.ref(raw), self.files
        raw.write = lambda data: self._write(found(), data, path, number)

    def _write(self, raw: Any, data: Any, path: str, number: int) -> int:
        view, write, done = memoryview(data).cast("B"), type(raw).write, 0
        if (room := self._room(number)) is not None and raw.tell() + len(view) > room:
            done = write(raw, view[: max(0, room - raw.tell())])
            self._reach(f"{room} bytes into {path}")
        if self.full:
            with io.FileIO("/dev/full", "w") as full:
                os.dup2(full.fileno(), raw.fileno())
        try:
            done += write(raw, view[done:])
        except OSError as error:
            self._fail(error, path)
            raise
        self._sizes[number] = max(self._sizes.get(number, 0), raw.tell())
        return int(done)

    def written_by(self, call: Callable[[], T], path: str) -> T:
        """A file that compiled code opens and writes. A limit on the size of files stops that."""
        room = 0 if self.full else self._room(self.files)
        if room is not None and sys.platform == "win32":
            self.miss(f"compiled code writes {path}, and Windows cannot stop that at a byte")
        elif room is not None:
            try:
                result = _limited(call, room)
            except Exception as error:
                if self.point:
                    self._reach(f"{room} bytes into {path}")
                if self.full:
                    self._fail(error, path)
                    raise
            else:
                self._sizes[self.files] = sum(sizes_in(path))
                return result
        return call()

    def _room(self, number: int) -> int | None:
        """How long this file may get before the strike."""
        if self.point is None or self.point["before"] is not None:
            return None
        others = sum(size for file, size in self._sizes.items() if file != number)
        return int(max(0, self.point["offset"] - others))

    def _reach(self, where: str) -> None:
        point, self.point = self.point, None
        assert point is not None
        if order := orders.obey(link.tell("reached", id=point["id"], where=where), "a save"):
            self.full, self.unproved = True, order

    def _fail(self, error: Exception, path: str) -> None:
        order, self.unproved, self.failed = self.unproved, None, True
        if order:
            orders.prove(order, f"writing {path} raised {link.summary_of(error)}")


def _limited(call: Callable[[], T], size: int) -> T:
    if sys.platform == "win32":
        raise NotImplementedError
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        return call()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def sizes_in(path: str, but: Collection[str] = ()) -> list[int]:
    """Of a file, or of each in a folder as they were written. Empty if it is gone."""
    inside = [os.path.join(root, name) for root, _, files in os.walk(path) for name in files]
    inside = [file for file in inside if os.path.relpath(file, path) not in but]
    try:
        found = [os.stat(file) for file in (inside if os.path.isdir(path) else [path])]
    except OSError:
        return []
    return [each.st_size for each in sorted(found, key=lambda each: each.st_mtime_ns)]
