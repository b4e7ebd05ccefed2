"""Keeps one run from the user's files, in the best way that this host has."""

from __future__ import annotations

import concurrent.futures
import contextlib
import functools
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from harness.core.units import show_rounded_size
from harness.files import caches, changes, kept
from harness.files.boundary import Boundary
from harness.files.changes import Change, Decision, is_under
from harness.files.journal import Place
from harness.system import Unsupported, keeper

if sys.platform == "linux":
    from harness.files import probe
    from harness.files.listener import Listener
    from harness.files.repairs import Repairs
    from harness.files.view import View
    from harness.system import namespaces

T = TypeVar("T")

PRIVATE_VIEW, ANY_WRITER, PYTHON_WRITERS = "private-view", "stop-any-writer", "stop-python-writers"
_SYSTEM = ("/dev/", "/proc/", "/sys/")


def best(homes: Sequence[Path]) -> tuple[str, str | None, Path]:
    """The protection, why there is no better one, and the first home that a view can have.

    The process must have one thread.
    """
    if sys.platform == "linux":
        try:
            if lack := probe.listener_lack():
                return PYTHON_WRITERS, lack, homes[0]
        except Unsupported as error:
            return PYTHON_WRITERS, str(error), homes[0]
        for home in homes:
            if not (lack := probe.view_lack(home)):
                return PRIVATE_VIEW, None, home
        return ANY_WRITER, lack, homes[0]
    return (
        PYTHON_WRITERS,
        "only Linux has a private view, or shows every program's writes",
        homes[0],
    )


@functools.cache
def on_this_host() -> tuple[str, str]:
    """The protection that a run gets, and why there is no better one. Any process may ask."""
    trial = subprocess.run(keeper.module_command(__name__), capture_output=True, check=True)
    name, _, lack = os.fsdecode(trial.stdout).partition("\n")
    return name.strip(), lack.strip()


class Protection:
    def __init__(
        self, folder: Path, scratch: Path, writable: Sequence[str], shared: Path | None
    ) -> None:
        """For a supervisor that still has one thread. `shared` is for the caches of its runs."""
        self._folder, self._scratch, self._shared = folder.resolve(), scratch.resolve(), shared
        paths = (os.path.expanduser(path) for path in writable if "://" not in path)
        self.writable = [os.path.realpath(path) for path in paths]
        self.free = [str(self._folder), str(self._scratch), *self.writable]
        self._ours = [str(self._scratch), str(self._folder / kept.TRACKERS)]
        #: The time of day at which training began.
        self.first_step: float | None = None
        self._caches = caches.Caches(os.environ)
        self.boundary = Boundary(self.free, self._caches, lambda: self.first_step is not None)
        self._decide: Callable[[Change], int | None] = self.boundary.decide
        self._lock = threading.Lock()
        self._view: Any = None
        self._listener: Any = None
        self.name, _, home = best([self._folder, self._scratch])
        disks = {self._folder, home}
        self._reserves = {disk: kept.reserve(shutil.disk_usage(disk).free) for disk in disks}
        if sys.platform == "linux" and self.name == PRIVATE_VIEW:
            namespaces.enter_own()
            self._view = View(home)
            usual = (os.getcwd(), os.path.expanduser("~"), tempfile.gettempdir())
            expected = [os.path.realpath(path) for path in usual if os.path.isdir(path)]
            self._view.build([path for path in self.free if os.path.isdir(path)], expected, shared)
            self._decide = Repairs(self._view, self.boundary).decide
        if sys.platform == "linux" and self.name != PYTHON_WRITERS:
            self._listener = Listener(self._view.root if self._view else None)

    def variables(self) -> dict[str, str]:
        """With no view, temporary files have to be in a folder of the run's own."""
        if self._view:
            return {}
        inductor = os.environ.get("TORCHINDUCTOR_CACHE_DIR") or caches.inductor_folder()
        temporary = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self._scratch))
        return {**temporary, "TORCHINDUCTOR_CACHE_DIR": inductor}

    def watch(
        self, stop: Callable[[str, int], None], decide: Callable[[Change, int], Decision]
    ) -> None:
        """Both are called on another thread, with the id of the writer's. `decide` calls ours."""
        if self._listener:
            self._listener.start(decide, stop)

    def start_options(self, cwd: Path | None) -> dict[str, Any]:
        """Those of `subprocess.Popen` for a program that is to work in this folder."""
        if self._listener:
            return {"preexec_fn": functools.partial(self.confine, Path(cwd or "").absolute())}
        if cwd:
            cwd.mkdir(parents=True, exist_ok=True)
        return {"cwd": cwd}

    def confine(self, cwd: Path) -> None:
        """For a child of the supervisor, before it runs anything of the user's."""
        if self._listener:
            self._listener.confine()
        if self._view:
            self._view.leave_to_supervisor()
        if not cwd.is_dir():
            cwd.mkdir(parents=True)
        os.chdir(cwd)

    def decide(self, change: Change) -> int | None:
        """None if it may be made, or else its result as an error number. It may raise `Refused`."""
        if change.kind in changes.HARMLESS:
            return None
        with self._lock:
            return self._decide(change)

    def check_save(self, path: str) -> None:
        """A file that was there is left to the check of the change itself, which says more."""
        if self._view:
            return
        if self.boundary.has_made(real := os.path.realpath(path)) or not os.path.isfile(real):
            self.boundary.check_save(real)

    def is_of_interest(self, path: str) -> bool:
        """Whether it could be part of a checkpoint."""
        of_the_system = path.startswith(_SYSTEM) and not path.startswith("/dev/shm/")
        ours = is_under(path, self._ours)
        return not (of_the_system or ours or caches.is_bytecode(path) or self._is_cached(path))

    def _is_cached(self, path: str) -> bool:
        return self._caches.of_a_tool(path) and not is_under(path, [str(self._folder)])

    def could_be_private(self, path: str) -> bool:
        """Before `decide` has been asked, which may give it a place in the view."""
        if is_under(path, [str(self._folder)]):
            return True
        return bool(self._view) and not is_under(path, [*self.free, *_SYSTEM])

    def is_private(self, path: str) -> bool:
        """Whether a change to it reaches no file of the user's."""
        if is_under(path, [str(self._folder)]):
            return True
        return self.could_be_private(path) and bool(self._view.holds_changes_to(path))

    def place(self) -> Place:
        if not self._view:
            return Place(self.is_of_interest, _same_device, lambda path: path)
        view = self._view

        def same_disk(one: str, other: str) -> bool:
            return bool(view.real_mount_of(one) == view.real_mount_of(other))

        return Place(self.is_of_interest, same_disk, lambda path: view.stored(path) or "")

    def real(self, path: str) -> str:
        """A path to the real file, for any thread."""
        return str(self._view.real(path)) if self._view else path

    def seen(self, path: str) -> str:
        """Where the supervisor finds what the workload knows by this path."""
        return str(self._view.seen(path)) if self._view else path

    def in_view(self, read: Callable[[], T]) -> T:
        if sys.platform == "linux" and self._view:
            enter = functools.partial(namespaces.change_root, self._view.root)
            with concurrent.futures.ThreadPoolExecutor(1, initializer=enter) as thread:
                return thread.submit(read).result()
        return read()

    def lack_of_room(self, largest_save: int) -> str | None:
        """Why the run has to stop, if another save or two could fill a disk."""
        for disk, reserve in self._reserves.items():
            if (free := shutil.disk_usage(disk).free) < reserve + 2 * largest_save:
                return (
                    f"the run was stopped before it could fill the disk of {disk}, which has "
                    f"{show_rounded_size(free)} free. Make room, or give --out on another disk"
                )
        return None

    def close(self, share_caches: bool) -> None:
        """Once the workload has ended. All that it wrote is then in the run's folder."""
        files = self._folder / kept.FILES
        with self._lock:
            if self._view:
                self._view.close(self.writable)
                shared = self._shared if share_caches else None
                self._caches.take(self._view.files, shared, self.first_step or time.time())
                kept.tidy(self._view.files)
                if self._view.files != files and self._view.files.exists():
                    with contextlib.suppress(shutil.Error):
                        shutil.copytree(self._view.files, files, symlinks=True)
            self.boundary.clear_up(files)


def _same_device(one: str, other: str) -> bool:
    return os.stat(one).st_dev == os.stat(other).st_dev


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as trial:
        print(*filter(None, best([Path(trial)])[:2]), sep="\n")
