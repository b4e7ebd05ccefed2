"""Brings a save to the exact point at which a fault is to strike, and can fail its writes."""

from __future__ import annotations

import io
import os
import weakref
from collections.abc import Collection
from typing import Any

from .. import link, orders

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
        #: The room that was left when compiled code began to write, until that is over.
        self._handed_over: int | None = None

    @classmethod
    def of_one_file(cls, order: dict[str, Any], file: Any, path: str) -> None:
        """For a fault with a `path`, where the system does not show the supervisor every write."""
        tear = cls()
        tear.point = order
        tear.watch(file, path)
        weakref.finalize(file, tear.miss)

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
            self._reach("before it opened", path)

    def before_rename(self, path: str) -> None:
        self.renames.append(self.files)
        name = f"rename{len(self.renames)}" if self.renames[1:] else "rename"
        if self.point and self.point["before"] == name:
            self._reach("before the rename to", path)

    def before_removal(self, path: str) -> None:
        if self.awaits_removal:
            self._reach("before the removal of", path)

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
        elif (order := self.unproved) and not self.failed:
            self.unproved = None
            link.tell("missed", id=order["id"], why="that save made no write that could be failed")

    def watch(self, file: Any, path: str) -> None:
        """A file that Python opened. It keeps its type, as libraries ask for that."""
        buffer = getattr(file, "buffer", file)
        raw = getattr(buffer, "raw", buffer)
        # Weakly, or a file that is merely dropped would stay open.
        found, number = weakref.ref(raw), self.files
        raw.write = lambda data: self._write(found(), data, path, number)
        raw.fileno = lambda: self._descriptor(found(), path, number)

    def _descriptor(self, raw: Any, path: str, number: int) -> int:
        """Whoever asks for it may write past Python, as numpy's `tofile` does."""
        descriptor: int = type(raw).fileno(raw)
        if self._room(number) == 0:
            self._reach("0 bytes into", path, inside=True)
        return descriptor

    def _write(self, raw: Any, data: Any, path: str, number: int) -> int:
        view, write, done = memoryview(data).cast("B"), type(raw).write, 0
        if (room := self._room(number)) is not None and raw.tell() + len(view) > room:
            done = write(raw, view[: max(0, room - raw.tell())])
            self._reach(f"{room} bytes into", path, inside=True)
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

    def hand_over(self, save: str, place: str, thread: int | None) -> None:
        """Compiled code is about to write. Only the supervisor can stop that at a byte.

        It takes the files that this thread opens, and those whose paths begin as `place` does.
        """
        room = 0 if self.full else self._room(self.files)
        if room is not None and not link.run()["listened"]:
            self.miss(f"compiled code writes {place}, and this host cannot stop that at a byte")
        elif room is not None:
            waiting = None if self.full or not self.point else self.point["id"]
            place, self._handed_over = os.path.realpath(place), room
            link.tell("compiled", save=save, id=waiting, room=room, place=place, thread=thread)

    def take_back(self, save: str) -> None:
        room, self._handed_over = self._handed_over, None
        if room is None or not (told := link.tell("compiled-end", save=save)):
            return
        self._sizes[self.files], self.files = told["size"], self.files + max(0, told["files"] - 1)
        self.full, self.failed = told["full"], self.failed or told["failed"]
        if self.point and told["reached"] and told["failed"] and not told["full"]:
            # The write was failed, so that this process could come back here to exit.
            self._reach(f"{room} bytes into", told["reached"], inside=True)
        elif told["reached"]:
            self.point = None

    def _room(self, number: int) -> int | None:
        """How long this file may get before the strike."""
        if self.point is None or self.point["before"] is not None:
            return None
        others = sum(size for file, size in self._sizes.items() if file != number)
        return int(max(0, self.point["offset"] - others))

    def _reach(self, how: str, path: str, inside: bool = False) -> None:
        point, self.point = self.point, None
        assert point is not None
        told = {"where": f"{how} {path}", "path": os.path.realpath(path), "inside": inside}
        if order := orders.obey(link.tell("reached", id=point["id"], **told), "a save"):
            self.full, self.unproved = True, order

    def _fail(self, error: Exception, path: str) -> None:
        order, self.unproved, self.failed = self.unproved, None, True
        if order:
            orders.prove(order, f"writing {path} raised {link.summary_of(error)}")


def sizes_in(path: str, but: Collection[str] = ()) -> list[int]:
    """Of a file, or of each in a folder as they were written. Empty if it is gone."""
    inside = [os.path.join(root, name) for root, _, files in os.walk(path) for name in files]
    inside = [file for file in inside if os.path.relpath(file, path) not in but]
    try:
        found = [os.stat(file) for file in (inside if os.path.isdir(path) else [path])]
    except OSError:
        return []
    return [each.st_size for each in sorted(found, key=lambda each: each.st_mtime_ns)]
