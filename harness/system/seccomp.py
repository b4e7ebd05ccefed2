"""A seccomp filter that makes chosen system calls wait until another process has answered them."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import platform
import select
import signal
import struct
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.system import namespaces
from harness.system.errors import Unsupported

assert sys.platform == "linux"

#: For each processor: its id in a filter, and the numbers of the calls `seccomp` and `tgkill`.
_MACHINES = {"x86_64": (0xC000003E, 317, 234), "aarch64": (0xC00000B7, 277, 131)}
#: The kernel's ERESTARTSYS. As the answer to a thread that has a signal waiting, it has the call
#: made again after that signal.
AGAIN = 512
#: It would make file operations that no filter sees. Programs do without it, as on older kernels.
_IO_URING_SETUP = 425

_LOAD, _AND, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x54, 0x15, 0x45, 0x06
_ALLOW, _WAIT, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_NUMBER_AT, _MACHINE_AT, _ARGUMENTS_AT = 0, 4, 16
_SET_FILTER, _NO_NEW_PRIVILEGES = 1, 38
_KEEP_SPECULATION, _NEW_LISTENER, _WAIT_KILLABLE = 4, 8, 32
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_ADD_DESCRIPTOR = 0x40182103
_CONTINUE = _WAKE_AT_ONCE = _AT_THIS_NUMBER = 1
_CALL, _ANSWER = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")


class When(NamedTuple):
    """These bits of an argument have this value. With None: any of them is set."""

    argument: int
    bits: int
    value: int | None = None


#: A call's number, and all that has to hold for it to wait. A number may come more than once.
Watched = Sequence[tuple[int, Sequence[When]]]

_libc = ctypes.CDLL(None, use_errno=True)


class Call(NamedTuple):
    id: int
    thread: int
    #: None for a program that is built for another processor, such as a 32-bit one.
    number: int | None
    arguments: tuple[int, ...]


class _Program(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("code", ctypes.c_char_p))


def machine() -> str:
    if (name := platform.machine()) not in _MACHINES or sys.maxsize < 2**32:
        raise Unsupported(f"system calls are watched only on 64-bit x86 and Arm, not on {name}")
    return name


def install(watched: Watched, other_machines: bool) -> int:
    """For this thread and all that it starts. Returns the descriptor on which calls arrive."""
    own, seccomp, _ = _MACHINES[machine()]
    code = b"".join(struct.pack("HBBI", *step) for step in _steps(watched, own, other_machines))
    program = _Program(len(code) // 8, code)

    def attempt(more: int) -> int:
        flags = _NEW_LISTENER | _KEEP_SPECULATION | more
        numbers = map(ctypes.c_long, (seccomp, _SET_FILTER, flags))
        return namespaces.checked(
            _libc.syscall(*numbers, ctypes.byref(program)), "a seccomp filter"
        )

    def with_fewest_interruptions() -> int:
        try:
            return attempt(_WAIT_KILLABLE)
        except OSError as error:
            # That flag came with Linux 5.19.
            if error.errno != errno.EINVAL:
                raise
            return attempt(0)

    try:
        return with_fewest_interruptions()
    except PermissionError:
        namespaces.checked(
            _libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0))), "prctl"
        )
        return with_fewest_interruptions()


def _steps(watched: Watched, own: int, other_machines: bool) -> Iterator[tuple[int, int, int, int]]:
    """Each is an operation, the steps to skip if it holds and if it does not, and its value."""
    yield _LOAD, 0, 0, _MACHINE_AT
    yield _IF_EQUAL, 1, 0, own
    yield _RETURN, 0, 0, _WAIT if other_machines else _ALLOW
    yield _LOAD, 0, 0, _NUMBER_AT
    yield _IF_EQUAL, 0, 1, _IO_URING_SETUP
    yield _RETURN, 0, 0, _FAIL | errno.ENOSYS
    for number, conditions in watched:
        yield _IF_EQUAL, 0, 3 * len(conditions) + 2, number
        for place, (argument, bits, value) in enumerate(conditions, 1):
            otherwise = 3 * (len(conditions) - place) + 1
            yield _LOAD, 0, 0, _ARGUMENTS_AT + 8 * argument
            yield _AND, 0, 0, bits
            test, wanted = (_IF_ANY_BIT, bits) if value is None else (_IF_EQUAL, value)
            yield test, 0, otherwise, wanted
        yield _RETURN, 0, 0, _WAIT
        yield _LOAD, 0, 0, _NUMBER_AT
    yield _RETURN, 0, 0, _ALLOW


def calls(listener: int) -> Iterator[Call]:
    """It ends when no process has the filter any more."""
    # From Linux 6.6 on, this halves the time that a call waits.
    with contextlib.suppress(OSError):
        fcntl.ioctl(listener, _SET_FLAGS, _WAKE_AT_ONCE)
    own, ended = _MACHINES[machine()][0], select.poll()
    ended.register(listener, select.POLLHUP)
    while True:
        received = bytearray(_CALL.size)
        try:
            fcntl.ioctl(listener, _RECEIVE, received)
        except (FileNotFoundError, InterruptedError):
            if any(events & select.POLLHUP for _, events in ended.poll(0)):
                return
            continue
        id_, thread, _, number, built_for, _, *arguments = _CALL.unpack(received)
        yield Call(id_, thread, number if built_for == own else None, tuple(arguments))


def give_descriptor(listener: int, call: Call, ours: int, theirs: int, flags: int) -> None:
    """The process that waits gets our open file under that number. It takes Linux 5.9."""
    packed = struct.pack("QIIII", call.id, _AT_THIS_NUMBER, ours, theirs, flags)
    fcntl.ioctl(listener, _ADD_DESCRIPTOR, bytearray(packed))


def suspend(pid: int, thread: int) -> None:
    """The process stops as soon as this thread's call is answered."""
    numbers = map(ctypes.c_long, (_MACHINES[machine()][2], pid, thread, signal.SIGSTOP))
    namespaces.checked(_libc.syscall(*numbers), "tgkill")


def answer(listener: int, call: Call, error: int | None, result: int = 0) -> None:
    """With None, the kernel makes the call. Otherwise it fails so, or with 0 returns `result`."""
    packed = _ANSWER.pack(call.id, result, -(error or 0), _CONTINUE * (error is None))
    # The caller may have been killed meanwhile.
    with contextlib.suppress(FileNotFoundError):
        fcntl.ioctl(listener, _SEND, bytearray(packed))
