"""The private view: a tree of mounts that shows the real files, and keeps every change apart.

Each part of the tree is one of these layers:

overlay   shows a real folder. What is changed in it goes to the same path under `files`
rebuilt   a folder under `files` with a layer for each real entry. An ordinary user cannot have an
          overlay of a folder that has a mount below it, such as `/`
real      the real thing, where neither works, and /dev. The boundary guards it
free      the real thing, for the run's own folders and for `--writable`

The view is mounted over `/` in a namespace of the supervisor's own. A process that changes its root
to it sees every file at its usual path, while the supervisor goes on seeing the real ones.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
import stat
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.files import caches, kept
from harness.files.changes import is_under, upwards
from harness.system import namespaces

assert sys.platform == "linux"

OVERLAY, REBUILT, REAL, FREE = "overlay", "rebuilt", "real", "free"
#: Devices, shared memory and the kernel's own files have to stay as they are.
SYSTEM = ("/dev", "/proc", "/sys")

#: Each entry of a rebuilt folder takes a mount, and about a millisecond.
_MOST_ENTRIES = 200
#: How many folders of another user or group are prepared for changes at one time.
_MOST_FOLDERS = 500
_WORK = ".overlays"


class View:
    def __init__(self, home: Path) -> None:
        """The process must have a mount namespace of its own. Changes are kept under `home`."""
        self.files, self._work = home / kept.FILES, home / _WORK
        self._mounts = namespaces.mounts()
        #: The descriptors of the two root folders. The view's comes with its first layer.
        self._real, self.root = os.open("/", os.O_PATH), -1
        self.layers: dict[str, str] = {}
        #: The real folders whose counterparts under `files` are yet to be given their times.
        self._unstamped: list[str] = []
        #: The entries of rebuilt folders that are no folders, with the inodes that stand for them.
        self._stand_ins: dict[str, int] = {}
        self._numbers = itertools.count()

    def build(self, free: Sequence[str], expected: Sequence[str], shared: Path | None) -> None:
        """Changes are `expected` in some folders. `shared` has the caches of earlier runs."""
        for folder in (self.files, self._work):
            folder.mkdir(mode=0o700)
            # It may have inherited a group that this namespace does not know.
            with contextlib.suppress(OSError):
                os.chown(folder, -1, os.getegid())
        self._imitate("/")
        for path in (*free, *expected):
            self.mirror(path)
        self.mirror_below(os.getcwd())
        if shared:
            caches.give(shared, self.files, self.mirror)
        self.cover("/")
        for path in expected:
            self.cover_towards(path)
        for path in sorted(set(free) - {"/"}):
            self.bind(path, FREE)
        for folder in (self.files, self._work):
            namespaces.hide(self.seen(str(folder)))

    def real(self, path: str) -> str:
        """Each of these three can be opened by any thread, wherever its root is."""
        return f"/proc/self/fd/{self._real}{path}"

    def seen(self, path: str) -> str:
        return f"/proc/self/fd/{self.root}{path}" if self.root >= 0 else path

    def upper(self, path: str) -> str:
        return self.real(f"{self.files}{path}")

    def layer_of(self, path: str) -> str:
        """The path at which it begins."""
        while path not in self.layers and path != "/":
            path = path.rpartition("/")[0] or "/"
        return path

    def kind_of(self, path: str) -> str:
        return self.layers[self.layer_of(path)]

    def holds_changes_to(self, path: str) -> bool:
        return self.kind_of(path) in (OVERLAY, REBUILT)

    def stored(self, path: str) -> str | None:
        """Where a file lies that the run may change. None for one of the user's."""
        kind = self.kind_of(path)
        place = self.real(path) if kind == FREE else self.upper(path)
        return place if kind != REAL and os.path.lexists(place) else None

    def real_mount_of(self, path: str) -> str:
        return next((each for each in upwards(path) if each in self._mounts), "/")

    def cover(self, path: str) -> None:
        """Give a real folder or file the best layer that it can have."""
        mount = self._mounts.get(self.real_mount_of(path))
        if path in SYSTEM or (mount and mount.kind == "autofs") or not self._can_enter(path):
            self.bind(path, REAL)
            return
        inside = [each for each in self._mounts if each != path and is_under(each, [path])]
        below = [one for one in inside if not is_under(os.path.dirname(one), inside)]
        if (mount and mount.read_only) or not self._overlay(path):
            if below and not (mount and mount.read_only) and self._rebuild(path):
                return
            self.bind(path, REAL)
        for each in below:
            # It may be hidden by another mount, be another user's, or have lost its server.
            with contextlib.suppress(OSError):
                self.cover(each)

    def cover_towards(self, folder: str) -> list[str]:
        """If it lies in a real layer, cover what leads to it. Returns where new layers begin."""
        added = []
        while (top := self.layer_of(folder)) != folder and self.layers[top] == REAL:
            following = next(each for each in upwards(folder) if os.path.dirname(each) == top)
            if is_under(top, SYSTEM) or not os.path.isdir(self.real(following)):
                break
            # To look into it has made an automounter mount it.
            self._mounts.setdefault(following, namespaces.Mount("", read_only=False))
            self.mirror(folder)
            self.cover(following)
            added.append(following)
        return added

    def bind(self, path: str, kind: str) -> None:
        namespaces.bind(self.real(path), self.seen(path))
        self._add(path, kind)

    def release(self, path: str) -> None:
        """Take away the layers at this path and below it."""
        inside = [top for top in self.layers if is_under(top, [path])]
        for top in inside:
            if not is_under(os.path.dirname(top), inside):
                namespaces.unmount(self.seen(top))
                # One may have been mounted over another.
                with contextlib.suppress(OSError):
                    while True:
                        namespaces.unmount(self.seen(top))
        self._forget(path)

    def _forget(self, path: str) -> None:
        self.layers = {top: kind for top, kind in self.layers.items() if not is_under(top, [path])}

    def _add(self, path: str, kind: str) -> None:
        if kind == FREE:
            self._forget(path)
        self.layers[path] = kind
        if self.root < 0:
            # A path that only begins at the root does not step into what is mounted over it.
            self.root = os.open("/..", os.O_PATH)

    def _can_enter(self, path: str) -> bool:
        return os.path.isdir(self.real(path)) and os.access(self.real(path), os.X_OK)

    def _overlay(self, path: str) -> bool:
        self.mirror(path)
        self._stamp()
        os.mkdir(work := self.real(f"{self._work}/{next(self._numbers)}"))
        try:
            namespaces.overlay(self.real(path), self.upper(path), work, self.seen(path))
        except OSError:
            return False
        os.chmod(f"{work}/work", 0o700)
        self._add(path, OVERLAY)
        return True

    def _rebuild(self, path: str) -> bool:
        try:
            with os.scandir(self.real(path)) as found:
                entries = list(itertools.islice(found, _MOST_ENTRIES + 1))
        except OSError:
            return False
        if len(entries) > _MOST_ENTRIES:
            return False
        namespaces.bind(self.upper(path), self.seen(path))
        self._add(path, REBUILT)
        for entry in entries:
            inner = os.path.join(path, entry.name)
            # It may be gone by now, have lost its server, or be among the caches already.
            with contextlib.suppress(OSError):
                if entry.is_dir(follow_symlinks=False):
                    self.mirror(inner)
                    self.cover(inner)
                    continue
                if entry.is_symlink():
                    os.symlink(os.readlink(entry.path), self.upper(inner))
                else:
                    os.mknod(self.upper(inner))
                    self.bind(inner, REAL)
                self._stand_ins[inner] = os.lstat(self.upper(inner)).st_ino
        return True

    def mirror(self, folder: str) -> None:
        """Make its counterpart under `files`.

        An overlay does that by itself at the first change, but not for a folder whose owner or
        group is unknown in an ordinary user's namespace.
        """
        if not os.path.lexists(self.upper(folder)):
            self.mirror(os.path.dirname(folder))
            os.mkdir(self.upper(folder))
            self._imitate(folder)

    def mirror_below(self, folder: str) -> None:
        """Those of another owner or group that we may write in, as in a team's project."""
        for each in itertools.islice(self._shared_folders(folder), _MOST_FOLDERS):
            self.mirror(each)

    def _shared_folders(self, folder: str) -> Iterator[str]:
        waiting = [folder]
        for each in waiting:
            with contextlib.suppress(OSError):
                real = self.real(each)
                if is_foreign(os.lstat(real)) and os.access(real, os.W_OK):
                    yield each
                    with os.scandir(real) as entries:
                        names = [e.name for e in entries if e.is_dir(follow_symlinks=False)]
                    inner = (os.path.join(each, name) for name in names)
                    waiting += [path for path in inner if path != str(self.files.parent)]

    def _imitate(self, folder: str) -> None:
        with contextlib.suppress(OSError):
            give_rights(self.upper(folder), like=self.real(folder))
            self._unstamped.append(folder)

    def _stamp(self) -> None:
        """A script may look for the folder that was changed last."""
        while self._unstamped:
            with contextlib.suppress(OSError):
                status = os.stat(self.real(folder := self._unstamped.pop()))
                os.utime(self.upper(folder), ns=(status.st_atime_ns, status.st_mtime_ns))

    def leave_to_supervisor(self) -> None:
        """For a child that has changed its root to the view."""
        os.close(self._real)
        os.close(self.root)

    def close(self, writable: Sequence[str]) -> None:
        """Once the workload has ended. What it changed of `writable` is then changed for real."""
        with contextlib.suppress(OSError):
            namespaces.unmount(self.seen("/"))
        kept.remove_folder(self._work)
        kept.open_up(self.files)
        for path, inode in self._stand_ins.items():
            with contextlib.suppress(OSError):
                status = os.lstat(self.upper(path))
                if status.st_ino == inode and (stat.S_ISLNK(status.st_mode) or not status.st_size):
                    os.unlink(self.upper(path))
        for path in writable:
            if self.kind_of(path) != FREE:
                _write_back(kept.place_of(self.files, path), Path(path))


def is_foreign(status: os.stat_result) -> bool:
    """Whether its owner or group may be unknown in this namespace, which shows them as `nobody`."""
    return 65534 in (status.st_uid, status.st_gid)


def give_rights(path: str, like: str) -> None:
    """An ordinary user has to own a copy, and gets the rights that they have to the original."""
    status = os.stat(like)
    mode = stat.S_IMODE(status.st_mode)
    if os.geteuid():
        rights = {os.R_OK: stat.S_IRUSR, os.W_OK: stat.S_IWUSR, os.X_OK: stat.S_IXUSR}
        mode = mode & ~stat.S_IRWXU | sum(bit for r, bit in rights.items() if os.access(like, r))
    else:
        with contextlib.suppress(OSError):
            os.chown(path, status.st_uid, status.st_gid)
    os.chmod(path, mode)


def _write_back(changed: Path, real: Path) -> None:
    if not os.path.lexists(changed):
        return
    if changed.is_dir() and not changed.is_symlink():
        real.mkdir(parents=True, exist_ok=True)
        for inner in list(changed.iterdir()):
            _write_back(inner, real / inner.name)
    elif not kept.is_removal(changed):
        real.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(changed, real)
    elif real.is_dir() and not real.is_symlink():
        shutil.rmtree(real)
    else:
        real.unlink(missing_ok=True)
