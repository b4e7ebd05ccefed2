"""Where one save begins and ends. A thread's files belong together until it trains again."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import contextlib
import itertools
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from .. import learning, link, orders, roles
from ..state import snapshots
from . import callers, names
from .tearing import Tear, sizes_in

T = TypeVar("T")

#: A save is over when nothing of it has been open for this long.
_QUIET = 1.0
_POLL_EVERY = 0.02
_MOST_SIZES = 64
#: It takes long to tell of each file, so from this many on, their folder is told of.
_MANY_FILES = 16


class _Save:
    def __init__(self) -> None:
        self.name = f"{os.getpid()}/{next(_numbers)}"
        self.paths: list[str] = []
        self.open: dict[str, weakref.ref[Any]] = {}
        self.tear, self.lock = Tear(), threading.RLock()
        #: How many of a framework's own calls to save are under way, and whether one failed.
        self.calls, self.failed = 0, False
        self.active_at, self.is_over, self.has_removed = time.monotonic(), False, False
        #: Where a framework has this process write; and the files that others wrote beside those.
        self.folders: set[str] = set()
        self.others: set[str] = set()
        #: By folder: how many files Python has opened in it.
        self.opened_in: dict[str, int] = {}
        self.has_taken_a_folder = False
        #: What a save that goes on in the background will make last.
        self.awaited: str | None = None

    def note_others_files(self, root: str) -> None:
        """By their names within `root`. No fault that strikes this process can tear them."""
        for folder, _, files in os.walk(root):
            if folder not in self.folders:
                self.others |= {os.path.relpath(os.path.join(folder, f), root) for f in files}

    def holds(self, path: str) -> bool:
        return any(path == own or path.startswith(own + os.sep) for own in self.paths)

    def take_folder(self, folder: str) -> None:
        """One that has only this save's files stands for them, and for those that are to come."""
        self.opened_in[folder] = count = self.opened_in.get(folder, 0) + 1
        if count != _MANY_FILES or self.holds(folder):
            return
        if (_last and folder in _last.paths) or len(os.listdir(folder)) == count:
            self.paths = [path for path in self.paths if os.path.dirname(path) != folder]
            self.tell_of(folder, by_a_library=False)
            self.has_taken_a_folder = True

    def is_like(self, other: _Save) -> bool:
        """A folder is the same from its first files on, so those have to be counted."""
        if self.has_taken_a_folder and self.tear.files < other.tear.files:
            return False
        return names.pattern_of(other.paths) == names.pattern_of(self.paths)

    def tell_of(self, path: str, by_a_library: bool) -> None:
        self.paths.append(path)
        real = os.path.realpath(path) if by_a_library else None
        answer = link.tell(
            "writing", save=self.name, path=path, declared=real, **callers.describe()
        )
        self.tear.full |= answer.get("full", False)
        if answer.get("has_notice"):
            snapshots.before_last_save()

    def has_drafted(self, path: str) -> bool:
        own = (each for each in self.paths if (path + os.sep).startswith(each + os.sep))
        return any(names.is_draft(each) or names.is_draft(path) for each in own)

    def unclosed(self) -> list[str]:
        files = ((path, found()) for path, found in list(self.open.items()))
        return [path for path, file in files if file is not None and not file.closed]

    def end_if_done(self) -> None:
        """It is done at once if it has left what the save before it did."""
        if self.calls or self.unclosed() or (self.awaited and not os.path.exists(self.awaited)):
            self.active_at = time.monotonic()
        elif (
            self.awaited
            or time.monotonic() > self.active_at + _QUIET
            or (_last and self.is_like(_last))
        ):
            self.end()

    def end(self) -> None:
        global _last
        with self.lock:
            if self.is_over:
                return
            self.is_over = True
            self.tear.take_back(self.name)
            # What is still open is a stream, such as a log.
            kept = set(self.paths) - set(self.unclosed())
            self.paths = [path for path in self.paths if path in kept and os.path.exists(path)]
            if (self.paths or not self.unclosed()) and not self.tear.awaits_removal:
                self.tear.miss()
            if (failed := self.failed or self.tear.failed) or all(map(names.is_draft, self.paths)):
                link.tell("unsaved", save=self.name, failed=failed)
            else:
                _last = self
                self.tell_whole()

    def tell_whole(self) -> None:
        snapshots.after_save(self.paths)
        total = sum(size for path in self.paths for size in sizes_in(path))
        sizes = [size for path in self.paths for size in sizes_in(path, but=self.others)]
        told = {"size": total, "sizes": sizes[:_MOST_SIZES], "handles_notice": _is_handled()}
        told["signals"] = [name for name in ("USR1", "USR2") if _is_handled(name)]
        ago = round(time.monotonic() - self.active_at, 4)
        link.tell(
            "saved", save=self.name, paths=self.paths, ago=ago, renames=self.tear.renames, **told
        )

    def move(self, source: str, target: str) -> bool:
        before, inside = self.paths, source + os.sep
        moved = (
            target + p[len(source) :] if (p + os.sep).startswith(inside) else p for p in before
        )
        self.paths = list(dict.fromkeys(moved))
        return self.paths != before

    def watch(self) -> None:
        while not self.is_over:
            time.sleep(_POLL_EVERY)
            if self.lock.acquire(blocking=False):
                try:
                    self.end_if_done()
                finally:
                    self.lock.release()


class _Thread(threading.local):
    save: _Save | None = None


_thread_own = _Thread()
_numbers = itertools.count(1)
#: The newest whole save of this process.
_last: _Save | None = None
#: The newest that was left to go on in the background.
_background: _Save | None = None


def _is_handled(name: str = "BREAK" if os.name == "nt" else "TERM") -> bool:
    """Ray gives each of its processes a handler that only exits."""
    handler = hasattr(_signal, f"SIG{name}") and _signal.getsignal(getattr(_signal, f"SIG{name}"))
    package = str(getattr(handler, "__module__", "")).partition(".")[0]
    return callable(handler) and package not in names.bystanders


def forget() -> None:
    global _last, _background
    _thread_own.save = roles.thread.moves_on = _last = _background = None


def current() -> _Save | None:
    save = _thread_own.save
    return save if save and not save.is_over else None


def is_declared() -> bool:
    """Whether a framework has said that this thread is saving."""
    return bool((save := current()) and save.calls)


def is_struck() -> bool:
    """Whether Python has to make each write, so that it can be stopped at a byte."""
    return bool(link.run()["aims"] or ((save := current()) and save.tear.is_planned))


def _catch_up() -> None:
    """A script that has waited for its save may move it, or exit, before the next poll."""
    if _background:
        _background.end_if_done()


def move_on() -> None:
    _catch_up()
    if not is_declared():
        roles.thread.moves_on = None
        if save := current():
            save.end_if_done()
            save.end()
        if (save := _thread_own.save) and save is _last:
            save.tear.pass_on()


@contextlib.contextmanager
def _part(path: str, by_a_library: bool = False) -> Iterator[_Save]:
    """The save that `path` is about to be written for. It cannot end meanwhile."""
    if (save := current()) and path in save.paths and not save.calls:
        save.end()
    with save.lock if save else contextlib.nullcontext():
        if save and not save.is_over:
            save.calls += 1
        else:
            save = None
    save = save or _begin()
    try:
        if not save.holds(path):
            save.tell_of(path, by_a_library)
        yield save
    finally:
        save.calls, save.active_at = save.calls - 1, time.monotonic()


def _begin() -> _Save:
    snapshots.before_save()
    former, save = _thread_own.save, _Save()
    learning.saving()
    # A file that turned out to be no save passes its fault on.
    owed = former and former.tear.point
    save.tear.point = owed or orders.obey(link.count("save"), "a save")
    save.calls, _thread_own.save, roles.thread.moves_on = 1, save, move_on
    _thread.start_new_thread(save.watch, ())
    return save


def saved_unobserved(order: dict[str, Any], call: str) -> dict[str, Any]:
    """The supervisor has seen a checkpoint written since this process last trained."""
    snapshots.before_save()
    learning.saving()
    return {}


def opened(path: str, open_it: Callable[[], T]) -> T:
    """Python opens a file of a save."""
    with _part(path) as save:
        save.tear.before_file(path)
        try:
            file = open_it()
        except OSError:
            # A library may make the missing folder and try again, which is no second save.
            save.paths = [other for other in save.paths if other != path]
            save.tear.files -= 1
            raise
        save.open = {other: save.open[other] for other in save.unclosed()}
        save.open[path] = weakref.ref(file)
        save.take_folder(os.path.dirname(path))
        if save.tear.is_planned:
            save.tear.watch(file, path)
        return file


@contextlib.contextmanager
def declared(place: Any) -> Iterator[_Save]:
    """A framework saves to this file or folder. All that the thread writes is then part of it."""
    with _part(names.full(place), by_a_library=True) as save:
        try:
            yield save
        except BaseException:
            save.failed = True
            raise
    with save.lock:
        save.end_if_done()


@contextlib.contextmanager
def in_the_background(place: Any) -> Iterator[None]:
    """A library begins a save that is whole once this folder appears. The thread trains on."""
    global _background
    with declared(place) as save:
        save.tear.hand_over(save.name, names.full(place), None)
        yield
        save.awaited, _background = names.full(place), save
    _thread_own.save = roles.thread.moves_on = None


def compiled(place: Any, call: Callable[[], T]) -> T:
    """Compiled code writes this file, or this folder, of a save."""
    path = names.full(place)
    if not (is_declared() or names.may_be_saved(path)):
        return call()
    with declared(path) as save:
        save.tear.before_file(path)
        save.tear.hand_over(save.name, path, threading.get_native_id())
        try:
            return call()
        finally:
            save.tear.take_back(save.name)


def copied(source: str, copy: Callable[[], T]) -> T:
    """A copy of one of a save's files belongs to that save, and reading for it is no load."""
    if not ((save := current()) and save.holds(source)):
        return copy()
    save.calls += 1
    try:
        return copy()
    finally:
        save.calls -= 1


def renamed(source: str, target: str, rename: Callable[[], T]) -> T:
    _catch_up()
    save = current()
    with save.lock if save else contextlib.nullcontext():
        ours = save and any((path + os.sep).startswith(source + os.sep) for path in save.paths)
        if save and (ours or save.holds(source)):
            save.tear.before_rename(target)
        result = rename()
        if _last and _last.move(source, target):
            _last.tell_whole()
        if save and save.move(source, target):
            save.active_at = time.monotonic()
            save.end_if_done()
    return result


def removes(path: str) -> None:
    """Between a whole save and the training that follows, that is a point of the save."""
    save = _thread_own.save
    if not (save and roles.thread.moves_on and names.may_be_saved(path) and os.path.exists(path)):
        return
    with save.lock:
        save.end_if_done()
    if save is _last and not (save.has_removed or save.holds(path) or names.is_draft(path)):
        save.has_removed = True
        link.record("removing", save=save.name, path=path)
        save.tear.before_removal(path)
