"""Asks the supervisor before Python changes a file, where the system cannot show it every write.

See `harness.files.changes` for the kinds of change.
"""

from __future__ import annotations

import os
import sys
from typing import Any

from . import link, orders
from .imports import when_imported
from .patching import StandIn

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_REPLACING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
#: For an audit event: the kind of change, and for each path, its place among the arguments and that
#: of the folder's descriptor which it starts from.
_EVENTS: dict[str, tuple[str, dict[int, int | None]]] = {
    "os.mkdir": ("make-folder", {0: 2}),
    "os.symlink": ("make", {1: 2}),
    "os.remove": ("remove", {0: 1}),
    "os.rmdir": ("remove", {0: 1}),
    "os.rename": ("rename", {0: 2, 1: 3}),
    "os.link": ("link", {0: 2, 1: 3}),
    "os.chmod": ("attributes", {0: 2}),
    "os.chown": ("attributes", {0: 3}),
    "os.utime": ("attributes", {0: 3}),
    "os.truncate": ("open", {0: None}),
    "_winapi.CopyFile2": ("open", {1: None}),
}
_PATHS = (str, bytes, os.PathLike)

#: Nothing is asked about a change under this folder. None if nothing is ever asked.
_free: str | None = None
#: The order to stop a file's writes at a byte, by its path, until the file has been opened.
tears: dict[str, dict[str, Any]] = {}


def install() -> None:
    global _free
    if link.run()["asks"]:
        _free = os.path.normcase(os.path.join(link.run()["scratch"], ""))
        sys.addaudithook(_audit)
        StandIn(os, "open", _open_in_folder)
        when_imported("h5py._hl.files", lambda module: StandIn(module, "make_fid", _open_hdf5))


def reads(path: Any) -> None:
    """This file is about to be read. A restart trial wants to know."""
    if _free is not None and link.run()["reads"] and isinstance(path, _PATHS):
        name = os.fsdecode(path)
        if not (name.endswith((".py", ".pyc")) or "-packages" in name):
            _ask("read", [name])


def ask_before(module: str, function: str, keyword: str, position: int) -> None:
    """This function's compiled code writes the file that it is given."""

    def write(call: Any, /, *args: Any, **kwargs: Any) -> Any:
        _ask("open", [args[position] if args[position:] else kwargs.get(keyword)], _REPLACING)
        return call()

    if _free is not None:
        when_imported(module, lambda found: StandIn(found, function, write))


def before_tree(path: Any, makes_folder: bool) -> None:
    """Compiled code is about to make this folder, or to write or remove all that is at the path."""
    if _free is None:
        return
    path = os.path.abspath(os.fsdecode(path))
    if makes_folder:
        if not os.path.lexists(path):
            before_tree(os.path.dirname(path), makes_folder=True)
            # It is made here, so that the next can be seen to be possible.
            os.makedirs(path, exist_ok=True)
    elif os.path.isdir(path):
        _ask("remove", [path])
    else:
        _ask("open", [path], _REPLACING)


def _audit(event: str, arguments: Any) -> None:
    if event == "open":
        if arguments[2] & _WRITING:
            _ask("open", [arguments[0]], arguments[2])
        else:
            reads(arguments[0])
    elif event in _EVENTS:
        kind, places = _EVENTS[event]
        paths = [
            _within(arguments[p], None if f is None else arguments[f]) for p, f in places.items()
        ]
        _ask(kind, paths, _REPLACING * (kind == "open"))
    elif event == "sqlite3.connect" and isinstance(arguments[0], _PATHS):
        name, _, options = os.fsdecode(arguments[0]).removeprefix("file:").partition("?")
        if name not in ("", ":memory:") and "mode=ro" not in options and "=memory" not in options:
            _ask("open", [name], os.O_RDWR | os.O_CREAT)


def _open_in_folder(call: Any, /, path: Any = None, flags: int = 0, *_: Any, **options: Any) -> Any:
    """The audit event of an open leaves out the folder that its path starts from."""
    if options.get("dir_fd") is None or not flags & _WRITING:
        return call()
    return os.open(_within(path, options.pop("dir_fd")), flags, *_, **options)


def _open_hdf5(call: Any, name: Any, mode: str, /, *_: Any, **options: Any) -> Any:
    if mode != "r":
        _ask("open", [name], os.O_RDWR | os.O_CREAT)
    else:
        reads(name)
    return call()


def _within(path: Any, folder: int | None) -> Any:
    if folder is None or folder < 0 or not isinstance(path, _PATHS):
        return path
    if sys.platform == "darwin":
        import fcntl

        start = os.fsdecode(fcntl.fcntl(folder, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    else:
        start = os.readlink(f"/proc/self/fd/{folder}")
    return os.path.join(start, os.fsdecode(path))


def _ask(kind: str, paths: list[Any], flags: int = 0) -> None:
    """Returns only if the change may be made. A descriptor was checked when it was opened."""
    if _free is None or not all(isinstance(path, _PATHS) for path in paths):
        return
    found = [resolved(os.fsdecode(path), kind in ("open", "attributes", "read")) for path in paths]
    if all(os.path.normcase(os.path.join(path, "")).startswith(_free) for path in found):
        return
    target = found[1] if found[1:] else None
    answer = link.tell("change", change=kind, path=found[0], target=target, flags=flags)
    if error := answer.get("error"):
        raise OSError(error, os.strerror(error), paths[0])
    if order := orders.obey(answer, "a save"):
        tears[found[0]] = order


def resolved(path: str, follow: bool) -> str:
    """With `follow`, a symbolic link at the path's end is followed too."""
    folder, name = os.path.split(os.path.abspath(path) if os.name == "nt" else path.rstrip("/"))
    if follow or name in ("", ".", ".."):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(folder), name)
