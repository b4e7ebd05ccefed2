"""Tries what this host allows. Each trial is made in a child, as it cannot be undone."""

from __future__ import annotations

import contextlib
import os
import socket
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness.files import calls
from harness.system import Unsupported, namespaces, seccomp

assert sys.platform == "linux"

_PATIENCE = 30


def listener_lack() -> str | None:
    """Why we cannot see every program's changes to files before they are made."""
    with contextlib.suppress(OSError):
        if int(Path("/proc/sys/kernel/yama/ptrace_scope").read_text()) > 1 and os.geteuid():
            return "kernel.yama.ptrace_scope keeps us from reading a call's arguments"
    return _in_a_child(_answer_a_call)


def view_lack(folder: Path) -> str | None:
    """Why there can be no private view that keeps its changes under this folder."""
    with tempfile.TemporaryDirectory(prefix=".probe-", dir=folder) as trial:
        with contextlib.suppress(OSError):
            os.chown(trial, -1, os.getegid())
        return _in_a_child(lambda: _mount_an_overlay(trial))


def _answer_a_call() -> None:
    """A sandbox may take the filter and never pass a call on, so we wait for a real one."""
    known, (ours, theirs) = calls.Calls(in_a_view=False), socket.socketpair()
    if (caller := os.fork()) == 0:
        status = 1
        try:
            socket.send_fds(theirs, [b"\n"], [listener := seccomp.install(known.watched(), True)])
            os.close(listener)
            os.open(os.devnull, os.O_WRONLY)
            status = 0
        finally:
            os._exit(status)
    theirs.close()
    ours.settimeout(_PATIENCE)
    for listener in socket.recv_fds(ours, 1, 1)[1]:
        for call in seccomp.calls(listener):
            known.change_of(call)
            seccomp.answer(listener, call, None)
            break
        os.close(listener)
    if os.waitpid(caller, 0)[1]:
        raise Unsupported("seccomp filters with a listener are refused, or need Linux 5.5")


def _mount_an_overlay(trial: str) -> None:
    lower, upper, work = folders = [
        os.path.join(trial, name) for name in ("lower", "upper", "work")
    ]
    for folder in folders:
        os.mkdir(folder)
    # An overlay marks removed folders so. Without that it mounts, and fails later.
    os.setxattr(upper, "user.rl-harness", b"")
    namespaces.enter_own()
    try:
        namespaces.overlay(lower, upper, work, lower)
        os.mkdir(os.path.join(lower, "written"))
    finally:
        with contextlib.suppress(OSError):
            os.chmod(os.path.join(work, "work"), 0o700)
    os.chroot(lower)


def _in_a_child(trial: Callable[[], None]) -> str | None:
    """What went wrong."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        status = 1
        try:
            trial()
            status = 0
        except (OSError, Unsupported) as error:
            os.write(writing, os.fsencode(str(error)))
        finally:
            os._exit(status)
    os.close(writing)
    with os.fdopen(reading, "rb") as told:
        reason = os.fsdecode(told.read())
    return (reason or "the trial was killed") if os.waitpid(child, 0)[1] else None
