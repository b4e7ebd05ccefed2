"""Checks each change that an fsspec file system is about to make to remote storage."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

from ...observer import remote
from ...observer.imports import when_imported
from ...observer.patching import around

IN_SERVERS = True

#: These are on this machine, or only pass calls to another file system, which is checked itself.
#: Any other is taken to be remote.
_NOT_REMOTE = {
    "LocalFileSystem",
    "MemoryFileSystem",
    "AbstractArchiveFileSystem",
    "ArrowFSWrapper",
    "AsyncFileSystemWrapper",
    "CachingFileSystem",
    "ChainedFileSystem",
    "DirFileSystem",
    "GenericFileSystem",
    "ReferenceFileSystem",
}
_MAKING_FOLDERS = ("mkdir", "makedirs")
_OPENING = ("open", "open_async")
_OTHERS = ("rm", "rm_file", "rmdir", "touch", "pipe", "pipe_file", "chmod", "chown", "setxattrs")
#: For each method, the position and the name of each argument that says what is changed. Other
#: methods, such as `upload` and `write_text`, call these.
_CHANGED = {
    **{name: {0: "path"} for name in (*_MAKING_FOLDERS, *_OPENING, *_OTHERS)},
    **{name: {1: "rpath"} for name in ("put", "put_file")},
    **{name: {1: "path2"} for name in ("copy", "cp_file")},
    **{name: {0: "path1", 1: "path2"} for name in ("mv", "mv_file")},
}


def install() -> None:
    when_imported("fsspec.spec", lambda m: around(type(m.AbstractFileSystem), "__call__", _make))


def _make(make: Any, cls: type, /, *args: Any, **kwargs: Any) -> Any:
    """An asynchronous file system gets its plain methods as it is made, so each is hooked then."""
    system = make(cls, *args, **kwargs)
    is_remote = _NOT_REMOTE.isdisjoint(base.__name__ for base in cls.__mro__)
    # fsspec hands out the same one again for the same arguments.
    if is_remote and "_rl_harness_checked" not in vars(system):
        for name in _CHANGED:
            for spelling in (name, f"_{name}"):
                if method := getattr(system, spelling, None):
                    check = functools.partial(_check, system, name)
                    setattr(system, spelling, _checked(method, check))
        system._rl_harness_checked = True
    return system


def _checked(method: Any, check: Callable[[Any, Any], None]) -> Any:
    import inspect

    def plain(*args: Any, **kwargs: Any) -> Any:
        check(args, kwargs)
        return method(*args, **kwargs)

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return await plain(*args, **kwargs)

    return functools.wraps(method)(awaited if inspect.iscoroutinefunction(method) else plain)


def _check(system: Any, method: str, args: Any, kwargs: Any) -> None:
    def argument(position: int, name: str) -> Any:
        return args[position] if position < len(args) else kwargs.get(name, "")

    if method in _OPENING and not set(argument(1, "mode")) & set("wax+"):
        return
    for position, name in _CHANGED[method].items():
        paths = argument(position, name)
        for path in paths if isinstance(paths, (list, tuple, set, dict)) else [paths]:
            remote.before_write(_url(system, path), method in _MAKING_FOLDERS)


def _url(system: Any, path: Any) -> str:
    name: str = system._strip_protocol(os.fspath(path) if isinstance(path, os.PathLike) else path)
    if "://" in name:
        return name
    scheme = system.protocol if isinstance(system.protocol, str) else system.protocol[0]
    # Where there are no buckets, as with FTP and SFTP, a path leaves the host out.
    host, port = (system.storage_options.get(key) for key in ("host", "port"))
    host = host or getattr(system, "host", None)
    place = f"{host}{f':{port}' if port else ''}/" if isinstance(host, str) else ""
    return f"{scheme}://{place}{name.lstrip('/')}"
