"""Checks each change that a pyarrow file system is about to make, from compiled code."""

from __future__ import annotations

import functools
import gc
import os
from typing import Any

from ...observer import changes, remote
from ...observer.imports import when_imported
from ...observer.patching import StandIn

IN_SERVERS = True

#: For each method, the position and the name of each argument that says what is changed.
_CHANGED = {
    "create_dir": {0: "path"},
    "delete_dir": {0: "path"},
    "delete_dir_contents": {0: "path"},
    "delete_file": {0: "path"},
    "open_output_stream": {0: "path"},
    "open_append_stream": {0: "path"},
    "copy_file": {1: "dest"},
    "move": {0: "src", 1: "dest"},
}


def install() -> None:
    # A worker that is sent a file system imports only the compiled module.
    when_imported("pyarrow._fs", _patch_file_systems)
    # These write from C++, where no method of a file system is called through Python.
    when_imported("pyarrow.fs", lambda m: StandIn(m, "_copy_files", _copy))
    when_imported("pyarrow.fs", lambda m: StandIn(m, "_copy_files_selector", _copy))
    when_imported("pyarrow.dataset", lambda m: StandIn(m, "_filesystemdataset_write", _dataset))


def _patch_file_systems(module: Any) -> None:
    import ctypes

    # A compiled class refuses `setattr`, and a subclass would miss those that C++ makes from a URL.
    [methods] = gc.get_referents(vars(module.FileSystem))
    methods.update({name: _checked(name, methods[name]) for name in _CHANGED})
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(module.FileSystem))


def _checked(name: str, method: Any) -> Any:
    @functools.wraps(method)
    def checked(system: Any, /, *args: Any, **kwargs: Any) -> Any:
        for position, keyword in _CHANGED[name].items():
            path = args[position] if position < len(args) else kwargs.get(keyword, "")
            _check(system, path, makes_folder=name == "create_dir")
        return method(system, *args, **kwargs)

    return checked


def _copy(copy: Any, source_system: Any, source: Any, system: Any, path: Any, *_: Any) -> Any:
    _check(system, path)
    return copy()


def _dataset(write: Any, data: Any, folder: Any, template: Any, system: Any, *_: Any) -> Any:
    _check(system, folder)
    return write()


def _check(system: Any, path: Any, makes_folder: bool = False) -> None:
    kind = system.type_name
    if kind == "subtree":
        _check(system.base_fs, system.base_path + os.fsdecode(path), makes_folder)
    elif kind == "local":
        changes.before_tree(path, makes_folder)
    # One that is written in Python passes its calls on, usually to fsspec, which is checked itself.
    elif kind != "mock" and not kind.startswith("py::"):
        remote.before_write(f"{kind}://{os.fsdecode(path)}", makes_folder)
