"""Makes what an overlay would refuse work as it does on the real files, just before it is tried.

An overlay cannot rename a folder that was there, move a file to another layer, change what belongs
to another user or group, or connect to a real socket. Such an error would be ours, and a script
must not be judged by it. This runs on a thread whose root is the view.
"""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import stat
import sys

from harness.files import changes, view
from harness.files.boundary import Boundary
from harness.files.changes import Change, Refused, is_under, upwards

assert sys.platform == "linux"


class Repairs:
    def __init__(self, seen: view.View, boundary: Boundary) -> None:
        self._view, self._boundary = seen, boundary
        #: Where something was mounted or replaced while the workload ran.
        self._replaced: list[str] = []

    def decide(self, change: Change) -> int | None:
        """None if the kernel may go on. Or else the call's error number, or 0 if we made it."""
        if change.kind == changes.CONNECT:
            self._pass_through(change.path)
            return None
        try:
            if self._replaces_a_full_layer(change):
                return errno.ENOTEMPTY
            if not all(self._view.kind_of(os.path.dirname(p)) == view.FREE for p in change.paths):
                self._prepare(change)
            if (error := self._boundary.decide(change, self._is_private)) is not None:
                return error
            self._check_anchors(change)
            return self._between_layers(change)
        except OSError as failure:
            cannot = f"which its private view cannot hold ({failure.strerror or failure})"
            raise Refused(f"changed {change.path}, {cannot}") from None

    def _is_private(self, path: str) -> bool:
        return self._view.kind_of(path) != view.REAL

    def _replaces_a_full_layer(self, change: Change) -> bool:
        """The kernel would say that the folder is busy, where the real one is only not empty."""
        path, seen = change.paths[-1], self._view
        replaces = change.kind == changes.RENAME and not change.flags and os.path.isdir(change.path)
        is_ours = path in seen.layers and seen.real_mount_of(path) != path
        removes = replaces or change.kind == changes.REMOVE
        return removes and is_ours and os.path.isdir(path) and bool(os.listdir(path))

    def _prepare(self, change: Change) -> None:
        unnamed = change.kind == changes.OPEN and change.flags & os.O_TMPFILE == os.O_TMPFILE
        if unnamed:
            self._prepare_folder(change.path)
        elif change.kind == changes.OPEN and self._pass_through(change.path):
            pass
        elif not self._is_hopeless(change):
            for path in change.paths:
                self._prepare_folder(os.path.dirname(path))
                if os.path.lexists(path) and self._is_in_the_way(change, path):
                    self._replace_by_copy(path)

    def _is_hopeless(self, change: Change) -> bool:
        if change.kind == changes.ATTRIBUTES and os.geteuid() and os.path.lexists(change.path):
            owned = os.lstat(change.path).st_uid == os.geteuid()
            return not (owned or os.access(change.path, os.W_OK))
        return changes.would_fail(change)

    def _pass_through(self, path: str) -> bool:
        """A socket or a pipe in an overlay is not the one that its server has open."""
        with contextlib.suppress(OSError):
            mode = os.lstat(path).st_mode
            if stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode):
                if self._view.kind_of(path) == view.OVERLAY and not self._view.stored(path):
                    self._view.bind(path, view.REAL)
                return True
        return False

    def _prepare_folder(self, folder: str) -> None:
        self._replaced += self._view.cover_towards(folder)
        top = self._view.layer_of(folder)
        if self._view.layers[top] != view.OVERLAY or os.path.lexists(self._view.upper(folder)):
            return
        for each in reversed([each for each in upwards(folder) if is_under(each, [top])]):
            if not _can_copy_up(each):
                self._view.mirror(folder)
                self._view.mirror_below(each)
                self._view.cover(each)
                self._replaced.append(each)
                return

    def _is_in_the_way(self, change: Change, path: str) -> bool:
        """Whether the change would fail on it, or reach the real one."""
        seen, status = self._view, os.lstat(path)
        is_layer = path in seen.layers and not is_under(path, view.SYSTEM)
        if change.kind in (changes.MAKE, changes.MAKE_FOLDER):
            return False
        if not stat.S_ISDIR(status.st_mode):
            if is_layer:
                return self._is_private(os.path.dirname(path))
            is_used = change.kind != changes.REMOVE and path == change.path
            foreign = seen.kind_of(path) == view.OVERLAY and view.is_foreign(status)
            return is_used and foreign and not _can_copy_up(path)
        if change.kind == changes.ATTRIBUTES:
            self._prepare_folder(path)
            return False
        moves = change.kind == changes.RENAME and (
            path == change.path or bool(change.flags & changes.EXCHANGE)
        )
        if is_layer:
            return seen.real_mount_of(path) != path and (moves or not os.listdir(path))
        return moves and seen.kind_of(path) == view.OVERLAY and self._shows_real_files(path)

    def _shows_real_files(self, folder: str) -> bool:
        """Not if the run has made it, or a folder above it, anew."""
        for each in upwards(folder):
            with contextlib.suppress(OSError):
                if os.getxattr(self._view.upper(each), "user.overlay.opaque") == b"y":
                    return False
        return os.path.isdir(self._view.real(folder))

    def _replace_by_copy(self, path: str) -> None:
        """Put in its place what looks the same, and lies wholly among the run's own files."""
        seen = self._view
        inside = [top for top in seen.layers if top != path and is_under(top, [path])]
        is_held = any(
            seen.layers[top] == view.FREE or seen.real_mount_of(top) == top for top in inside
        )
        if is_held or seen.kind_of(os.path.dirname(path)) in (view.REAL, view.FREE):
            raise OSError(errno.EBUSY, "a mount is in the way")
        copy = self._copy_beside(path, path)
        self._view.release(path)
        if os.path.isdir(copy):
            self._remove_tree(path)
        os.rename(copy, path)
        self._replaced.append(path)

    def _remove_tree(self, folder: str) -> None:
        if (
            self._view.kind_of(folder) == view.OVERLAY
            and not _can_copy_up(folder)
            and os.listdir(folder)
        ):
            raise OSError(errno.EOVERFLOW, "it belongs to another user or group")
        shutil.rmtree(folder)

    def _between_layers(self, change: Change) -> int | None:
        """A rename or a hard link, which the kernel makes only within one layer."""
        if change.target is None or changes.would_fail(change):
            return None
        source, target, folders = change.path, change.target, map(os.path.dirname, change.paths)
        layers, disks = zip(
            *((self._view.layer_of(f), self._view.real_mount_of(f)) for f in folders)
        )
        if layers[0] == layers[1] or disks[0] != disks[1]:
            return None
        if change.flags & changes.EXCHANGE:
            raise OSError(errno.EXDEV, "it is to be exchanged with what lies in another layer")
        if change.flags & changes.NO_REPLACE and os.path.lexists(target):
            return errno.EEXIST
        if change.kind == changes.LINK and self._view.kind_of(source) == view.OVERLAY:
            _copy_up(source)
        copy = self._copy_beside(source, target)
        try:
            os.rename(copy, target)
        except OSError as error:
            _remove(copy)
            return error.errno
        if change.kind == changes.RENAME:
            _remove(source)
        return 0

    def _copy_beside(self, source: str, target: str) -> str:
        """It is made where the layer keeps its files, under a name that nobody has looked for."""
        folder = os.path.dirname(target)
        if self._view.kind_of(folder) == view.OVERLAY:
            _copy_up(folder)
        copy = os.path.join(folder, f".rl-harness-{os.urandom(8).hex()}")
        is_real = self._view.kind_of(folder) in (view.FREE, view.REAL)
        self._copy(source, self._view.real(copy) if is_real else self._view.upper(copy))
        return copy

    def _copy(self, source: str, copy: str) -> None:
        """The run's own files are linked, so that one that is still open goes on being written."""
        if os.path.islink(source):
            os.symlink(os.readlink(source), copy)
            return
        if os.path.isdir(source):
            os.mkdir(copy)
            for name in os.listdir(source):
                self._copy(os.path.join(source, name), os.path.join(copy, name))
        else:
            with contextlib.suppress(OSError):
                if stored := self._view.stored(source):
                    os.link(stored, copy)
                    return
            shutil.copyfile(source, copy)
        status = os.stat(source)
        os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
        view.give_rights(copy, like=source)

    def _check_anchors(self, change: Change) -> None:
        """A folder that was open before it was replaced still leads to the old one."""
        for anchor in change.anchors if self._replaced else ():
            with contextlib.suppress(FileNotFoundError):
                path = os.readlink(anchor)
                if is_under(path, self._replaced) and not os.path.samefile(anchor, path):
                    raise OSError(errno.ESTALE, f"{path} was open before it was made private")


def _copy_up(path: str) -> None:
    """Have the overlay make its own copy, by a change that changes nothing."""
    os.chown(path, -1, -1, follow_symlinks=False)


def _can_copy_up(path: str) -> bool:
    try:
        if view.is_foreign(os.lstat(path)):
            _copy_up(path)
    except OSError:
        return False
    return True


def _remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        os.unlink(path)
