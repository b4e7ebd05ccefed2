"""The system calls that change files, and how to read one that waits for our answer."""

from __future__ import annotations

import ctypes
import os
import re
import socket
import struct
import sys
from typing import NamedTuple

from harness.files import changes
from harness.files.changes import Change
from harness.observer.changes import resolved
from harness.system import seccomp

assert sys.platform == "linux"

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_AT_FDCWD, _AT_NOFOLLOW, _AT_FOLLOW = -100, 0x100, 0x400
_LONGEST_PATH = 4096
#: Paths that mean something else to each process.
_OWN = re.compile(r"/proc/(?:thread-)?self(?=/)|/dev(?=/fd/)|/dev/std(in|out|err)$")


class _Form(NamedTuple):
    kind: str
    #: The call's number on x86 and on Arm, which lacks the older calls.
    numbers: tuple[int, int | None]
    #: A letter for each argument: a `d`escriptor that the next path starts from, a `p`ath, `f`lags,
    #: a `m`ode, flags that say whether a symbolic `l`ink is followed, or `-` for any other.
    arguments: str
    follows: bool = False
    flags: int = 0


_FORMS = {
    "open": _Form(changes.OPEN, (2, None), "pfm", True),
    "creat": _Form(changes.OPEN, (85, None), "pm", True, os.O_WRONLY | os.O_CREAT | os.O_TRUNC),
    "openat": _Form(changes.OPEN, (257, 56), "dpfm", True),
    "openat2": _Form(changes.OPEN, (437, 437), "dp", True),
    "truncate": _Form(changes.OPEN, (76, 45), "p", True, os.O_WRONLY | os.O_TRUNC),
    "mkdir": _Form(changes.MAKE_FOLDER, (83, None), "p"),
    "mkdirat": _Form(changes.MAKE_FOLDER, (258, 34), "dp"),
    "symlink": _Form(changes.MAKE, (88, None), "-p"),
    "symlinkat": _Form(changes.MAKE, (266, 36), "-dp"),
    "mknod": _Form(changes.MAKE, (133, None), "p"),
    "mknodat": _Form(changes.MAKE, (259, 33), "dp"),
    "rmdir": _Form(changes.REMOVE, (84, None), "p"),
    "unlink": _Form(changes.REMOVE, (87, None), "p"),
    "unlinkat": _Form(changes.REMOVE, (263, 35), "dp"),
    "rename": _Form(changes.RENAME, (82, None), "pp"),
    "renameat": _Form(changes.RENAME, (264, 38), "dpdp"),
    "renameat2": _Form(changes.RENAME, (316, 276), "dpdpf"),
    "link": _Form(changes.LINK, (86, None), "pp"),
    "linkat": _Form(changes.LINK, (265, 37), "dpdpl"),
    "chmod": _Form(changes.ATTRIBUTES, (90, None), "p", True),
    "fchmod": _Form(changes.ATTRIBUTES, (91, 52), "d", True),
    "fchmodat": _Form(changes.ATTRIBUTES, (268, 53), "dp", True),
    "fchmodat2": _Form(changes.ATTRIBUTES, (452, 452), "dp-l", True),
    "chown": _Form(changes.ATTRIBUTES, (92, None), "p", True),
    "lchown": _Form(changes.ATTRIBUTES, (94, None), "p"),
    "fchown": _Form(changes.ATTRIBUTES, (93, 55), "d", True),
    "fchownat": _Form(changes.ATTRIBUTES, (260, 54), "dp--l", True),
    "utime": _Form(changes.ATTRIBUTES, (132, None), "p", True),
    "utimes": _Form(changes.ATTRIBUTES, (235, None), "p", True),
    "futimesat": _Form(changes.ATTRIBUTES, (261, None), "dp", True),
    "utimensat": _Form(changes.ATTRIBUTES, (280, 88), "dp-l", True),
    "setxattr": _Form(changes.ATTRIBUTES, (188, 5), "p", True),
    "lsetxattr": _Form(changes.ATTRIBUTES, (189, 6), "p"),
    "fsetxattr": _Form(changes.ATTRIBUTES, (190, 7), "d", True),
    "setxattrat": _Form(changes.ATTRIBUTES, (463, 463), "dpl", True),
    "removexattr": _Form(changes.ATTRIBUTES, (197, 14), "p", True),
    "lremovexattr": _Form(changes.ATTRIBUTES, (198, 15), "p"),
    "fremovexattr": _Form(changes.ATTRIBUTES, (199, 16), "d", True),
    "removexattrat": _Form(changes.ATTRIBUTES, (466, 466), "dpl", True),
    "connect": _Form(changes.CONNECT, (42, 203), "", True),
    "fsync": _Form(changes.SYNC, (74, 82), "d", True),
    "fdatasync": _Form(changes.SYNC, (75, 83), "d", True),
    "sync": _Form(changes.SYNC, (162, 81), ""),
    "syncfs": _Form(changes.SYNC, (306, 267), ""),
}


class Calls:
    def __init__(self, in_a_view: bool) -> None:
        column = seccomp.machine() == "aarch64"
        wanted = (form for form in _FORMS.values() if in_a_view or form.kind != changes.CONNECT)
        self._forms = {number: form for form in wanted if (number := form.numbers[column])}

    def watched(self) -> seccomp.Watched:
        """A file that is opened only to be read never waits."""
        watched = []
        for number, form in self._forms.items():
            if_writing = form.kind == changes.OPEN and "f" in form.arguments
            when = [seccomp.When(form.arguments.index("f"), _WRITING)] if if_writing else []
            watched.append((number, when))
        return watched

    def change_of(self, call: seccomp.Call) -> Change | None:
        """None if it changes no file that has a name. PermissionError if that cannot be told."""
        if call.number is None:
            raise PermissionError("it is built for another kind of processor")
        memory = os.open(f"/proc/{call.thread}/mem", os.O_RDONLY)
        try:
            return _read(self._forms[call.number], call, memory)
        finally:
            os.close(memory)


def _read(form: _Form, call: seccomp.Call, memory: int) -> Change | None:
    values = dict(zip(form.arguments, call.arguments))
    flags, links = values.get("f", form.flags) & 0xFFFFFFFF, values.get("l", 0)
    follows = (form.follows or bool(links & _AT_FOLLOW)) and not links & _AT_NOFOLLOW
    kind, mode = form.kind, values.get("m", 0o666)
    if form is _FORMS["openat2"]:
        flags, mode = struct.unpack("QQ", os.pread(memory, 16, call.arguments[2]))
    if kind == changes.OPEN:
        follows = not flags & (os.O_NOFOLLOW | os.O_EXCL)
        if not flags & _WRITING:
            return None
    if kind == changes.SYNC and not form.arguments:
        return Change(kind, "")
    named = _socket_in(call, memory) if kind == changes.CONNECT else _names(form, call, memory)
    paths: list[str] = []
    anchors = []
    for descriptor, name in named:
        if own := _OWN.match(name):
            name = _for_thread(call.thread, own[1]) + name[own.end() :]
        elif not name.startswith("/"):
            start = "cwd" if descriptor == _AT_FDCWD else f"fd/{descriptor}"
            anchors.append(anchor := f"/proc/{call.thread}/{start}")
            name = os.path.join(os.readlink(anchor), name) if name else anchor
        paths.append(resolved(name, follows and not paths))
    if not paths or _is_nameless(paths[0]):
        return Change(changes.MAKE, paths[1]) if paths[1:] else None
    target = paths[1] if paths[1:] else None
    return Change(kind, paths[0], target, flags, tuple(anchors), mode & 0o7777)


def _names(form: _Form, call: seccomp.Call, memory: int) -> list[tuple[int, str]]:
    """Each path, with the descriptor that it starts from. A descriptor alone has an empty one."""
    found, descriptor = [], _AT_FDCWD
    for letter, value in zip(form.arguments, call.arguments):
        if letter == "d":
            descriptor = ctypes.c_int(value).value
        elif letter == "p":
            text = os.pread(memory, _LONGEST_PATH, value) if value else b""
            found.append((descriptor, os.fsdecode(text.partition(b"\0")[0])))
    return found or [(descriptor, "")]


def _socket_in(call: seccomp.Call, memory: int) -> list[tuple[int, str]]:
    address = os.pread(memory, min(call.arguments[2], _LONGEST_PATH), call.arguments[1])
    is_local = int.from_bytes(address[:2], sys.byteorder) == socket.AF_UNIX
    name = os.fsdecode(address[2:].partition(b"\0")[0])
    return [(_AT_FDCWD, name)] if is_local and name else []


def _for_thread(thread: int, stream: str | None) -> str:
    return f"/proc/{thread}" + (f"/fd/{('in', 'out', 'err').index(stream)}" if stream else "")


def _is_nameless(path: str) -> bool:
    """As /proc shows a file that is open, but has been removed or lies in memory."""
    return path.endswith(" (deleted)") and not os.path.lexists(path)
