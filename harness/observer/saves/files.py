"""Stands in for Python's own ways to open, rename and remove a file."""

from __future__ import annotations

import atexit
import builtins
import contextlib
import io
import os
import sys
from typing import Any

from .. import changes, link, orders
from ..imports import when_imported
from ..patching import StandIn
from . import names, reading, tearing, writing

_PATHS = (str, bytes, os.PathLike)
#: What `os.open` last opened for writing, by descriptor.
_descriptors: dict[int, str] = {}


def install() -> None:
    names.roles.update(link.run()["roles"])
    orders.add("saved", writing.saved_unobserved)
    setattr(builtins, "open", StandIn(io, "open", _open))  # noqa: B010
    StandIn(os, "open", _open_descriptor)
    for name in ("rename", "replace"):
        StandIn(os, name, _rename)
    for name in ("remove", "unlink"):
        StandIn(os, name, _remove)
    when_imported("shutil", _patch_shutil)
    when_imported("pathlib", _patch_pathlib)
    atexit.register(writing.move_on)


def _patch_shutil(module: Any) -> None:
    StandIn(module, "rmtree", _remove)
    StandIn(module, "copyfile", _copy)

    def fast_copy(call: Any, /, *_: Any) -> Any:
        """The system copies a file with no call of `write`, so no byte of it could be struck."""
        if writing.is_struck():
            raise module._GiveupOnFastCopy
        return call()

    for name in list(vars(module)):
        if name.startswith("_fastcopy_"):
            StandIn(module, name, fast_copy)


def _patch_pathlib(module: Any) -> None:
    """Until Python 3.11, it keeps the functions that there were when it was imported."""
    if accessor := getattr(module, "_NormalAccessor", None):
        accessor.rename, accessor.replace, accessor.unlink = os.rename, os.replace, os.unlink
        accessor.open = io.open if sys.version_info >= (3, 10) else os.open


def _open(call: Any, /, file: Any = None, mode: Any = "r", *_: Any, **options: Any) -> Any:
    if not isinstance(mode, str) or sys.is_finalizing():
        return call()
    if "w" not in mode and "x" not in mode:
        path = names.full(file) if "r" in mode and isinstance(file, _PATHS) else ""
        if path and ("b" in mode or names.says_checkpoint(path)) and names.may_be_saved(path):
            reading.opening(path)
        return call()
    # Only what an opener has opened shows which file that is, if it was given a folder.
    if isinstance(file, _PATHS) and not (options.get("opener") and os.path.isdir(file)):
        path = names.full(file)
        result = writing.opened(path, call) if _is_saved(path, mode) else call()
        if changes.tears and (order := changes.tears.pop(os.path.realpath(path), None)):
            tearing.Tear.of_one_file(order, result, path)
        return result
    result = call()
    with contextlib.suppress(OSError, KeyError):
        path = _descriptors[result.fileno()]
        if os.path.samestat(os.fstat(result.fileno()), os.stat(path)) and _is_saved(path, mode):
            writing.opened(path, lambda: result)
    return result


def _is_saved(path: str, mode: str) -> bool:
    if os.path.exists(path) and not os.path.isfile(path):
        return False
    if writing.is_declared():
        return names.may_be_saved(path) or bool((save := writing.current()) and save.holds(path))
    likely = "b" in mode or names.says_checkpoint(path) or writing.current()
    return bool(likely) and names.may_be_saved(path) and not names.is_for_a_bystander()


def _open_descriptor(
    call: Any, /, path: Any = None, flags: int = 0, *_: Any, **options: Any
) -> Any:
    writes = flags & (os.O_WRONLY | os.O_RDWR) and options.get("dir_fd") is None
    descriptor = call()
    if writes:
        _descriptors[descriptor] = names.full(path)
    return descriptor


def _rename(call: Any, /, src: Any = None, dst: Any = None, **options: Any) -> Any:
    if not _is_plain(src, options) or not isinstance(dst, _PATHS):
        return call()
    return writing.renamed(names.full(src), names.full(dst), call)


def _copy(call: Any, /, src: Any = None, *_: Any, **options: Any) -> Any:
    return writing.copied(names.full(src), call) if isinstance(src, _PATHS) else call()


def _remove(call: Any, /, path: Any = None, *_: Any, **options: Any) -> Any:
    if _is_plain(path, options):
        writing.removes(names.full(path))
    return call()


def _is_plain(path: Any, options: dict[str, Any]) -> bool:
    relative = any(name.endswith("dir_fd") and options[name] is not None for name in options)
    if relative or not isinstance(path, _PATHS) or sys.is_finalizing():
        return False
    return writing.is_declared() or not names.is_for_a_bystander()
