"""What the guard needs of a file system, as far as each one offers it."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import sys
from pathlib import Path

CHUNK = 1 << 24

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
#: How a file system says that it does not rename this folder. Mountpoint for S3 gives one of the
#: first three, gcsfuse gives EMFILE, and a bind mount or a quota gives EXDEV.
_NO_RENAME = {errno.ENOSYS, errno.ENOTSUP, errno.EPERM, errno.EMFILE, errno.EXDEV}


def entries(folder: Path) -> list[Path]:
    """Every file and folder below, each folder before what it holds."""
    return sorted(folder.rglob("*"))


def sync(path: Path) -> None:
    """Wait until a file's bytes, or a folder's names, are on the disk."""
    is_folder = path.is_dir()
    try:
        # Windows flushes only what is open for writing, and opens no folder.
        descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    except PermissionError:
        return
    try:
        flush(descriptor)
    except OSError as error:
        if not (is_folder and error.errno in (errno.EINVAL, errno.ENOTSUP)):
            raise
    finally:
        os.close(descriptor)


def flush(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":
        import fcntl

        # There fsync leaves the bytes in the drive's cache. Not every file system has this.
        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync(folder.parent)


def remove(folder: Path, names: set[str]) -> None:
    """Remove these files, and each subfolder that this leaves empty."""
    for name in names:
        (folder / name).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            for parent in list(Path(name).parents)[:-1]:
                (folder / parent).rmdir()


def rename_folder(source: Path, target: Path) -> bool:
    """False if the file system does not do that."""
    try:
        source.rename(target)
    except OSError as error:
        if error.errno not in _NO_RENAME:
            raise
        return False
    return True


def exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one step. Only Linux can, and not on NFS and the like."""
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if swap is None:
        return False
    return not swap(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE)
