"""Puts a checkpoint in place where no folder can be renamed, as on a mounted bucket.

A new checkpoint is copied to its folder, the manifest last. One that replaces another is first
copied in that way to a hidden subfolder, and only then over the old files. While that subfolder
has its manifest, it is the checkpoint: a load reads from there, and writes nothing.

Each file is written from start to end, and no mode or time is set, as Mountpoint for S3 demands.
"""

from __future__ import annotations

import contextlib
import errno
import io
import shutil
from pathlib import Path
from typing import BinaryIO

from . import disk, manifest

_COPY = ".guard-copy"


def current(folder: Path) -> Path:
    """Where the checkpoint of this folder is to be read."""
    copy = folder / _COPY
    # What plain RLlib wrote has not been touched yet, or else is of a later save.
    return copy if manifest.names(copy) and not manifest.is_disowned(folder) else folder


def copy_in(draft: Path, files: list[str], folder: Path) -> None:
    """`files` are the draft's, in the order of `manifest.in_order`."""
    if any((folder / name).exists() for name in files):
        copy = folder / _COPY
        # A bucket that lets no file be replaced refuses the second, before anything is uploaded.
        try:
            _void_manifest(copy)
            _void_manifest(copy)
        except PermissionError as error:
            raise PermissionError(
                errno.EPERM,
                "no file of this checkpoint may be replaced. Give each save a new name, or mount "
                "the bucket so that it allows deleting or overwriting",
                str(folder),
            ) from error
        _copy(draft, files, copy)
    _copy(draft, files, folder)
    _discard(folder / _COPY)


def finish(folder: Path) -> None:
    """Complete a save that was cut short after it had happened, and clear up."""
    if (copy := current(folder)) != folder:
        _copy(copy, manifest.in_order(copy), folder)
    _discard(folder / _COPY)


def _copy(source: Path, files: list[str], folder: Path) -> None:
    outdated = manifest.names(folder) - set(files)
    for name in files:
        if name == manifest.NAME:
            with contextlib.suppress(PermissionError):
                disk.remove(folder, outdated)
        with (source / name).open("rb") as content:
            _write(content, folder / name)


def _write(content: BinaryIO, path: Path) -> None:
    disk.make_folder(path.parent)
    try:
        file = path.open("wb")
    except PermissionError:
        # A bucket may allow deleting, and not overwriting.
        path.unlink(missing_ok=True)
        file = path.open("wb")
    with file:
        shutil.copyfileobj(content, file, disk.CHUNK)
        file.flush()
        disk.flush(file.fileno())
    disk.sync(path.parent)


def _void_manifest(copy: Path) -> None:
    # Not empty, as Mountpoint uploads an empty file only some time after it is closed.
    _write(io.BytesIO(b"{}"), copy / manifest.NAME)


def _discard(copy: Path) -> None:
    if manifest.names(copy):
        try:
            (copy / manifest.NAME).unlink()
            disk.sync(copy)
        except PermissionError:
            _void_manifest(copy)
    shutil.rmtree(copy, ignore_errors=True)
