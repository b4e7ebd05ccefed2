"""Where a checkpoint is: in a folder, or on a file system of pyarrow's, such as a bucket."""

from __future__ import annotations

import contextlib
import importlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import disk, drafts, manifest, swap
from .errors import corrupt


def folder_of(path: Any, filesystem: Any = None) -> Path | None:
    """None if it is not on a file system of this host."""
    filesystem, path = _resolve(path, filesystem)
    return Path(path).absolute() if filesystem is None else None


@contextlib.contextmanager
def writing(path: Any, filesystem: Any = None) -> Iterator[Path]:
    """A folder to fill. A bucket has no rename, so there a torn save can only be noticed."""
    filesystem, path = _resolve(path, filesystem)
    if filesystem is None:
        with swap.replacing(Path(path)) as draft:
            yield draft
        return
    with drafts.scratch(path) as draft:
        yield draft
        for name in swap.checked_files(draft, path):
            target = f"{path}/{name}"
            filesystem.create_dir(target.rpartition("/")[0])
            source = (draft / name).open("rb")
            with source, filesystem.open_output_stream(target, None) as sink:
                shutil.copyfileobj(source, sink, disk.CHUNK)


@contextlib.contextmanager
def reading(path: Any, filesystem: Any = None) -> Iterator[Path]:
    """The folder with the checkpoint, or with a copy of it."""
    filesystem, path = _resolve(path, filesystem)
    if filesystem is None:
        folder = Path(path).absolute()
        yield (source := swap.settle(folder))
        # RLlib passes over the parts that it does not find.
        if source != folder and not manifest.names(source):
            raise corrupt(folder, ["a save moved its files while they were being read"])
        return
    with drafts.scratch(path) as copy:
        for found in filesystem.get_file_info(_pyarrow().FileSelector(path, recursive=True)):
            if found.is_file:
                file = copy / found.path.lstrip("/").removeprefix(path.lstrip("/")).lstrip("/")
                file.parent.mkdir(parents=True, exist_ok=True)
                stream = filesystem.open_input_stream(found.path, None)
                with stream, file.open("wb") as sink:
                    shutil.copyfileobj(stream, sink, disk.CHUNK)
        yield copy
        drafts.check(copy, path)


def name_of(path: Any, filesystem: Any = None) -> str:
    """As RLlib returns it from a save: with no scheme."""
    return str(Path(_resolve(path, filesystem)[1]))


def _resolve(path: Any, filesystem: Any) -> tuple[Any, str]:
    if hasattr(path, "filesystem"):  # Tune's `Checkpoint`.
        path, filesystem = path.path, path.filesystem
    path = os.fspath(path)
    if filesystem is None and "://" in path:
        filesystem, path = _pyarrow().FileSystem.from_uri(path)
    return None if filesystem is None or filesystem.type_name == "local" else filesystem, path


def _pyarrow() -> Any:
    return importlib.import_module("pyarrow.fs")
