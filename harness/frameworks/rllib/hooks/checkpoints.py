"""RLlib's and Tune's saves and loads. They go through pyarrow, and not Python's `open`."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

from ....observer import learning, link, reuse
from ....observer.imports import when_imported
from ....observer.patching import around
from ....observer.saves import names, reading, writing


def install() -> None:
    names.bystanders.add("ray")
    when_imported("ray.rllib.utils.checkpoints", _patch_checkpointable)
    if link.run()["compares"]:
        for module in ("ray.tune.trainable.trainable", "ray.tune.trainable"):
            when_imported(module, _patch_trainable)
        when_imported("ray.train._internal.storage", _patch_storage)
        # The script's own guard, and the one that `--guard` brings along with the observer.
        for package in {"harness", __name__.partition(".")[0]}:
            when_imported(f"{package}.guard.swap", _patch_guard)


def _patch_checkpointable(module: Any) -> None:
    if cls := getattr(module, "Checkpointable", None):
        around(cls, "restore_from_path", _restore)
        if link.run()["compares"]:
            around(cls, "save_to_path", _save)


def _local(path: Any) -> str | None:
    text = os.fspath(path).removeprefix("file://")
    return None if "://" in text else names.full(text)


def _restore(method: Any, component: Any, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    reuse.note(f"{path}/metadata.json")
    # Components are restored by the same call, with the file system that the first one chose.
    if link.run()["compares"] and not kwargs.get("filesystem"):
        reading.loading(_local(path) or str(path))
    return method(component, path, *args, **kwargs)


def _save(method: Any, component: Any, /, path: Any = None, **options: Any) -> Any:
    # A part that an actor writes belongs to the save of the process that asked for it.
    if options.get("filesystem") and options.get("state") is not None and not writing.current():
        learning.saving()
        return method(component, path, **options)
    path = path or os.path.join(tempfile.gettempdir(), os.urandom(16).hex())  # noqa: PTH118
    if (place := _local(path)) is None or (options.get("filesystem") and writing.is_declared()):
        if place and (save := writing.current()):
            save.folders.add(place)
        return method(component, path, **_struck(options))
    with writing.declared(place) as save:
        if writing.is_struck() and os.path.isabs(path) and not options.get("filesystem"):  # noqa: PTH117
            options["filesystem"] = sys.modules["pyarrow.fs"].LocalFileSystem()
        save.folders.add(place)
        result = method(component, path, **_struck(options))
        save.note_others_files(place)
        return result


def _struck(options: dict[str, Any]) -> dict[str, Any]:
    """For a save that a fault is to strike, a file system that has Python write each file."""
    local = sys.modules["pyarrow.fs"].LocalFileSystem
    if not (writing.is_struck() and type(options.get("filesystem")) is local):
        return options

    def open_output_stream(_: Any, path: str) -> Any:
        return open(path, "wb")  # noqa: PTH123

    kind = type("LocalFileSystem", (local,), {"open_output_stream": open_output_stream})
    return {**options, "filesystem": kind()}


def _patch_trainable(module: Any) -> None:
    cls = vars(module).get("Trainable")
    if cls and cls.__module__ == module.__name__:
        around(cls, "save", _save_trainable)
        around(cls, "restore", _restore_trainable)


def _save_trainable(method: Any, trainable: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Its folder is known only to the method that a subclass writes it with."""
    # A function saves on a thread of its own, and this only passes the result on.
    if hasattr(trainable, "_trainable_func"):
        return method(trainable, *args, **kwargs)
    write = trainable.save_checkpoint
    with contextlib.ExitStack() as stack:

        def save_checkpoint(folder: Any, *args: Any, **kwargs: Any) -> Any:
            del trainable.save_checkpoint
            stack.enter_context(writing.declared(folder))
            return write(folder, *args, **kwargs)

        trainable.save_checkpoint = save_checkpoint
        return method(trainable, *args, **kwargs)


def _restore_trainable(method: Any, trainable: Any, /, checkpoint_path: Any, **kwargs: Any) -> Any:
    checkpoint = getattr(checkpoint_path, "checkpoint", checkpoint_path)
    if isinstance(path := getattr(checkpoint, "path", checkpoint), (str, os.PathLike)):
        reading.loading(_local(path) or str(path))
    return method(trainable, checkpoint_path, **kwargs)


def _patch_guard(module: Any) -> None:
    """Its save is one from the draft to the swap, though it reads back and adds to RLlib's."""
    replacing = module.replacing

    @contextlib.contextmanager
    def observed(folder: Any) -> Iterator[Any]:
        with contextlib.ExitStack() as stack:
            with replacing(folder) as draft:
                save = stack.enter_context(writing.declared(draft))
                yield draft
            # Not every swap is a rename that Python makes.
            if not save.holds(place := names.full(folder.resolve())):
                save.paths.append(place)

    module.replacing = observed


def _patch_storage(module: Any) -> None:
    """Tune copies each checkpoint from where it was written to where it is kept."""
    copy = module._pyarrow_fs_copy_files

    @functools.wraps(copy)
    def observed(source: Any, destination: Any, *args: Any, **kwargs: Any) -> Any:
        write = functools.partial(copy, source, destination, *args, **kwargs)
        kept = sys._getframe(1).f_code.co_name == "persist_current_checkpoint"
        return writing.compiled(destination, write) if kept else write()

    module._pyarrow_fs_copy_files = observed
