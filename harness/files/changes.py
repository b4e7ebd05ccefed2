"""What a process is about to do to a file, whoever saw it coming."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol, Union

#: The kinds of change. `connect` is none, but a socket's file needs care in a private view.
OPEN, MAKE_FOLDER, MAKE, REMOVE, RENAME = "open", "make-folder", "make", "remove", "rename"
LINK, ATTRIBUTES, CONNECT = "link", "attributes", "connect"
#: These change nothing either. Only Python's hooks tell of a `read`.
SYNC, READ = "sync", "read"
HARMLESS = (SYNC, READ)

#: Flags of a rename.
NO_REPLACE, EXCHANGE = 1, 2


class Change(NamedTuple):
    kind: str
    #: Absolute, and with no symbolic link in it that the call would follow.
    path: str
    #: The new name, for a rename or a hard link.
    target: str | None = None
    #: Of an open, or of a rename.
    flags: int = 0
    #: The links in /proc, such as a working folder, from which relative paths were followed.
    anchors: tuple[str, ...] = ()
    #: The rights of a file that an open makes.
    mode: int = 0o666

    @property
    def paths(self) -> list[str]:
        return [self.path, *filter(None, [self.target])]


class Limit(Protocol):
    """How far a file may be written before a fault strikes."""

    def room(self, path: str) -> int | None:
        """Its greatest size. None once it may have any."""

    def written(self, path: str, size: int) -> None:
        """It is about to be so long."""

    def reached(self, path: str, thread: int) -> int | None:
        """Strike, while this thread waits to write on. Returns the write's error, if any."""

    def missed(self, why: str) -> None:
        """Its writes cannot be stopped."""


#: None if a call may be made, or else the error number that it returns, or 0. An open that gets a
#: limit is made too.
Decision = Union[int, Limit, None]


class Refused(Exception):
    """The run must stop before this change is made."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"the run was stopped before the script {what}. Have it write to {{run}}, which is a "
            "new folder for each run; or give --cwd {run}, if it writes to its working folder; "
            "or allow real changes there with --writable PATH"
        )


def is_under(path: str, roots: Iterable[str]) -> bool:
    """Or is one of them."""
    return (os.path.normcase(path) + os.sep).startswith(_prefixes(tuple(roots)))


@functools.lru_cache(maxsize=256)
def _prefixes(roots: tuple[str, ...]) -> tuple[str, ...]:
    """A save of many files asks about the same roots for each."""
    return tuple(os.path.normcase(root).rstrip(os.sep) + os.sep for root in roots)


def upwards(path: str) -> Iterator[str]:
    """The path, and then each folder above it."""
    yield path
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def would_fail(change: Change) -> bool:
    """Whether the system will refuse it, so that it changes nothing."""
    path, exists = change.path, os.path.lexists(change.path)
    if change.kind == OPEN and exists:
        exclusive = change.flags & os.O_EXCL and change.flags & os.O_CREAT
        return bool(exclusive) or os.path.isdir(path) or not os.access(path, os.W_OK)
    if change.kind == OPEN:
        return not (change.flags & os.O_CREAT and _may_hold(path))
    if change.kind in (MAKE, MAKE_FOLDER):
        return exists or not _may_hold(path)
    if change.kind == LINK:
        return not exists or would_fail(Change(MAKE, change.paths[-1]))
    return not exists or (change.kind != ATTRIBUTES and not all(map(_may_hold, change.paths)))


def _may_hold(path: str) -> bool:
    folder = os.path.dirname(path)
    return os.path.isdir(folder) and os.access(folder, os.W_OK)
