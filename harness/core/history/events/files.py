"""What happens to files: saves, loads, and the protection of the user's own."""

from __future__ import annotations

from typing import Optional

from harness.core.history.events.base import Event


class Protected(Event, tag="protected"):
    """How the user's files are kept from the run."""

    #: `private-view`, `stop-any-writer` or `stop-python-writers`.
    protection: str
    #: The real paths under which `--writable` lets the run change files.
    writable: list[str] = []


class Writing(Event, tag="writing"):
    """A file, or a folder, of a save is about to be written."""

    save: str
    path: str
    pid: int
    #: The script's own `file:line` that is nearest on the stack.
    where: Optional[str] = None
    #: The top-level package that this line called to do it. None if the script did it itself.
    library: Optional[str] = None


class Saved(Event, tag="saved"):
    """A save is whole, under these names."""

    save: str
    paths: list[str]
    size: int = 0
    #: How long ago its last byte was written.
    ago: float = 0.0
    #: Of the first files that its own process wrote, in the order of writing.
    sizes: list[int] = []
    #: Whether its process has a handler for the notice of a pre-emption.
    handles_notice: bool = False
    #: For each of its renames: how many of its files had been opened by then.
    renames: list[int] = []
    #: The other signals that its process handles, of those that schedulers give notice with.
    signals: list[str] = []


class Removing(Event, tag="removing"):
    """A save is whole, and the script goes on to remove an older file. Only the first is told."""

    save: str
    path: str


class Cut(Event, tag="cut"):
    """A fault strikes a save at this file."""

    path: str
    #: Whether a restart trial has shown that no restart reads it.
    unread: bool = False
    #: Whether a power cut has taken from it what was not synced, after it had been written.
    unsynced: bool = False
    #: What a library was asked to write, and has not touched yet, as it writes a draft first.
    untouched: list[str] = []


class Read(Event, tag="read"):
    """What a restart trial has read of the files that it was given."""

    #: In the order of their last reading. A folder is read when it is listed.
    paths: list[str]
    #: False where only the reads of Python were seen.
    complete: bool = True


class Loading(Event, tag="loading"):
    path: str
    pid: int
    #: As for `Writing`.
    where: Optional[str] = None
    library: Optional[str] = None
    #: How many seconds ago the file was last written. None for a folder.
    age: Optional[float] = None


class WroteOutside(Event, tag="wrote-outside"):
    """The script has made a real file, such as a log, that a run beside it would also want."""

    path: str


class Replacing(Event, tag="replacing"):
    """The script writes over or removes an older file. Only unprotected runs recorded this."""

    path: str


class Reused(Event, tag="reused"):
    """The workload read a file that an earlier run had written."""

    path: str
