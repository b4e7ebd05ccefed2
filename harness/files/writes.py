"""Stops the writes to one file at an exact byte, whichever code or program makes them.

It would cost too much to have every write wait. So we open the file in the script's place, and
hand it over under one of a few high numbers, whose writes wait. So do whole blocks that are written
to standard output, where a shell and many programs move the file that they have opened.
"""

from __future__ import annotations

import contextlib
import os
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness.files.changes import Change, Limit
from harness.system import seccomp

assert sys.platform == "linux"

#: Below 1024, which is the usual limit of a process, and that of `select`.
_NUMBERS = range(992, 1024)
_BLOCK, _CHUNK = 512, 2**22


class _Form(NamedTuple):
    #: The call's number on x86 and on Arm.
    numbers: tuple[int, int]
    #: A letter for each argument: the `d`escriptor, a `b`uffer or a `v`ector of them, a `c`ount,
    #: the `p`osition, a `s`ource file's descriptor, the address of the `o`ffset in that, or `-`.
    arguments: str


_FORMS = {
    "write": _Form((1, 64), "dbc"),
    "pwrite": _Form((18, 68), "dbcp"),
    "writev": _Form((20, 66), "dvc"),
    "pwritev": _Form((296, 70), "dvcp"),
    "pwritev2": _Form((328, 287), "dvcp"),
    "sendfile": _Form((40, 71), "dsoc"),
    "copy_file_range": _Form((326, 285), "sod-c"),
}


class _File(NamedTuple):
    path: str
    limit: Limit


class Writes:
    def __init__(self) -> None:
        column = seccomp.machine() == "aarch64"
        self._forms = {form.numbers[column]: form for form in _FORMS.values()}
        self._files: dict[tuple[int, int], _File] = {}

    def watched(self) -> seccomp.Watched:
        watched = []
        for number, form in self._forms.items():
            file, count = map(form.arguments.index, "dc")
            watched.append((number, [seccomp.When(file, 2**32 - len(_NUMBERS), _NUMBERS[0])]))
            redirected = seccomp.When(file, 2**32 - 1, 1), seccomp.When(count, 2**32 - _BLOCK)
            watched.append((number, list(redirected)))
        return watched

    def is_one(self, call: seccomp.Call) -> bool:
        return call.number in self._forms

    def open(
        self, listener: int, call: seccomp.Call, change: Change, limit: Limit
    ) -> tuple[int | None, int]:
        """The error and the result of this open."""
        own, was_there = f"/proc/{call.thread}", os.path.lexists(change.path)
        try:
            umask = re.findall(r"Umask:\s*(\d+)", Path(own, "status").read_text("latin-1"))[0]
            ours = os.open(change.path, change.flags, change.mode & ~int(umask, 8))
        except OSError:
            return None, 0
        try:
            theirs = next(n for n in _NUMBERS if not os.path.lexists(f"{own}/fd/{n}"))
            seccomp.give_descriptor(listener, call, ours, theirs, change.flags & os.O_CLOEXEC)
            self._files[_identity(ours)] = _File(change.path, limit)
        except (OSError, StopIteration):
            if not was_there:
                os.unlink(change.path)
            limit.missed(f"the writes to {change.path} cannot be watched; that takes Linux 5.9")
            return None, 0
        finally:
            os.close(ours)
        return 0, theirs

    def decide(self, call: seccomp.Call) -> int | None:
        """None if the write may be made, or else its error."""
        values = dict(zip(self._forms[call.number or 0].arguments, call.arguments))
        own = f"/proc/{call.thread}"
        # The writer may have ended, or have given an address that the kernel will refuse.
        with contextlib.suppress(OSError, OverflowError, struct.error):
            file = self._files.get(_identity(f"{own}/fd/{values['d']}"))
            if file and (room := file.limit.room(file.path)) is not None:
                return _write_until(room, file, own, values, call.thread)
        return None


def _identity(file: int | str) -> tuple[int, int]:
    status = os.stat(file)
    return status.st_dev, status.st_ino


def _write_until(
    room: int, file: _File, own: str, values: dict[str, int], thread: int
) -> int | None:
    position = values.get("p", 2**64 - 1)
    if position == 2**64 - 1:
        position = _position(own, values["d"])
    source, parts = _source(own, values)
    if (end := position + sum(size for _, size in parts)) <= room:
        file.limit.written(file.path, end)
        return None
    if min(position, os.stat(f"{own}/fd/{values['d']}").st_size) > room:
        file.limit.missed(f"that byte of {file.path} was written in a way that cannot be stopped")
        return None if file.limit.room(file.path) is None else file.limit.reached(file.path, thread)
    # If the writer lives on, its own call then writes the same bytes again, and the rest.
    with open(f"{own}/fd/{values['d']}", "wb", opener=_as_it_is) as ours:
        ours.seek(position)
        ours.writelines(_chunks(source, parts, room - position))
    return file.limit.reached(file.path, thread)


def _as_it_is(path: str, flags: int) -> int:
    return os.open(path, os.O_WRONLY)


def _position(own: str, descriptor: int) -> int:
    return int(Path(own, "fdinfo", str(descriptor)).read_bytes().split()[1])


def _source(own: str, values: dict[str, int]) -> tuple[str, list[tuple[int, int]]]:
    """The file that holds the bytes of a write, and the start and the size of each part in it."""
    memory = f"{own}/mem"
    if "b" in values:
        return memory, [(values["b"], values["c"])]
    if "v" in values:
        vector = b"".join(_chunks(memory, [(values["v"], 16 * values["c"])], _CHUNK))
        return memory, list(struct.iter_unpack("QQ", vector))
    source = f"{own}/fd/{values['s']}"
    if values["o"]:
        [start] = struct.unpack("Q", b"".join(_chunks(memory, [(values["o"], 8)], 8)))
    else:
        start = _position(own, values["s"])
    return source, [(start, max(0, min(values["c"], os.stat(source).st_size - start)))]


def _chunks(source: str, parts: list[tuple[int, int]], most: int) -> Iterator[bytes]:
    descriptor = os.open(source, os.O_RDONLY)
    try:
        for start, size in parts:
            end, most = start + min(size, most), most - size
            for place in range(start, end, _CHUNK):
                yield os.pread(descriptor, min(_CHUNK, end - place), place)
    finally:
        os.close(descriptor)
