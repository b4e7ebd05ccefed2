"""The states in which a kill, or a power cut, can leave a folder."""

import contextlib
import os
import shutil
import sys
from unittest import mock


def content(folder):
    paths = sorted(folder.rglob("*"))
    return {str(p.relative_to(folder)): p.read_bytes() if p.is_file() else None for p in paths}


def moments(root, action):
    """Puts `root` in each state that a kill could leave, in turn."""
    seen = []

    def look():
        if (now := content(root)) not in seen:
            seen.append(now)

    _after_each_system_call(look, action)
    for state in seen:
        _restore(root, state)
        yield


def power_cuts(root, action):
    """The same for a power cut. It gives whether the action had returned.

    Bytes last once their file is synced, and a new name, a rename or a removal once its folder is.
    Of the changes that do not last yet, it loses all, any one, or all but any one.
    """
    seen, fsync = [], os.fsync
    with contextlib.ExitStack() as stack:
        disk = _Disk(root, stack)

        def synced(descriptor):
            fsync(descriptor)
            disk.sync(os.fstat(descriptor).st_ino)

        def look(over=False):
            disk.look()
            for state in disk.after_a_cut():
                seen.extend([(over, state)] * ((over, state) not in seen))

        with mock.patch.object(os, "fsync", synced):
            _after_each_system_call(look, action)
        look(over=True)
    for over, state in seen:
        _restore(root, state)
        yield over


class _Disk:
    """Files and folders go by their inode numbers."""

    def __init__(self, root, stack):
        self._root, self._stack = root, stack
        #: Each is kept open, so that its number is not given to another.
        self._open, self._folders, self._synced_bytes = {}, set(), {}
        self._first = self._names = self._read_names()
        #: Each maps (folder, name) to what it now stands for, or None.
        self._changes, self._unsynced = [], set()
        for inode in self._open:
            self.sync(inode)

    def look(self):
        before, self._names = self._names, self._read_names()
        keys = {key for key, _ in before.items() ^ self._names.items()}
        if keys:
            self._unsynced.add(len(self._changes))
            self._changes.append({key: self._names.get(key) for key in keys})

    def sync(self, inode):
        if inode in self._open and inode not in self._folders:
            self._synced_bytes[inode] = os.pread(self._open[inode], 1 << 20, 0)
        for index in list(self._unsynced):
            change = self._changes[index]
            # A rename belongs to the folder that it leads to.
            keys = [key for key in change if change[key]] or change
            if inode in {folder for folder, _ in keys}:
                self._unsynced.remove(index)

    def after_a_cut(self):
        ones = [{index} for index in self._unsynced]
        for lost in (set(), self._unsynced, *ones, *(self._unsynced - one for one in ones)):
            names = dict(self._first)
            for index, change in enumerate(self._changes):
                names.update({} if index in lost else change)
            yield dict(self._tree(names, self._root.stat().st_ino, ""))

    def _tree(self, names, folder, prefix):
        for (parent, name), inode in sorted(names.items()):
            if parent == folder and inode in self._folders:
                yield prefix + name, None
                yield from self._tree(names, inode, f"{prefix}{name}/")
            elif parent == folder and inode:
                yield prefix + name, self._synced_bytes.get(inode, b"")

    def _read_names(self):
        names = {}
        for path in self._root.rglob("*"):
            inode = names[path.parent.stat().st_ino, path.name] = path.stat().st_ino
            if inode not in self._open:
                self._open[inode] = os.open(path, os.O_RDONLY)
                self._stack.callback(os.close, self._open[inode])
                self._folders |= {inode} if path.is_dir() else set()
        return names


def _after_each_system_call(look, action):
    def profile(frame, event, function):
        system = getattr(function, "__module__", None) in (os.name, "io", "_io")
        name = getattr(function, "__name__", None)
        reads = name in ("stat", "lstat", "fstat", "fspath", "scandir", "readlink", "getcwd")
        writes = name in ("write", "flush", "close", "__exit__")
        if event == "c_return" and ((system and not reads) or writes):
            look()

    sys.setprofile(profile)
    try:
        action()
    finally:
        sys.setprofile(None)


def _restore(root, state):
    shutil.rmtree(root)
    root.mkdir()
    for name, data in state.items():
        (root / name).mkdir() if data is None else (root / name).write_bytes(data)
