"""Linux and macOS: signals, sessions and resource limits."""

from __future__ import annotations

import contextlib
import ctypes
import os
import platform
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import psutil

from harness.system.errors import Unsupported

assert sys.platform != "win32"

#: The `Popen.returncode` of a process that died of an access violation.
ACCESS_VIOLATION = -int(signal.SIGSEGV)
NOTICE = "SIGTERM"

_PR_SET_CHILD_SUBREAPER = 36


def describe_host() -> str:
    return f"macOS {platform.mac_ver()[0]}" if sys.platform == "darwin" else platform.system()


def spawn_apart(command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    """Start a process that the terminal's Ctrl-C, and signals to our group, do not reach."""
    return subprocess.Popen(command, start_new_session=True, **options)


def own_descendants() -> None:
    """From now on, every descendant stays ours, even when its parent dies."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # Crashes are the point here: none of them should leave a core file.
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))


def descendants(leader: int) -> list[psutil.Process]:
    """The living processes under one that `spawn_apart` started, whether or not it still lives."""
    found = {}
    with contextlib.suppress(psutil.Error):
        found = {child.pid: child for child in psutil.Process(leader).children(recursive=True)}
    # Orphans keep their session, and its id is not reused while any of them lives.
    for pid in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):
            if pid != leader and pid not in found and os.getsid(pid) == leader:
                found[pid] = psutil.Process(pid)
    return [process for process in found.values() if is_alive(process)]


def end_descendants(leader: int, timeout: float = 30) -> None:
    """Kill all of `descendants(leader)`, those born meanwhile too, and wait until they are gone."""
    limit = time.monotonic() + timeout
    while (left := descendants(leader)) and time.monotonic() < limit:
        for process in left:
            with contextlib.suppress(psutil.Error):
                process.kill()
        time.sleep(0.01)


def collect_orphans() -> None:
    """Take the exit status of every dead child, so that none is left behind as a zombie."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def is_alive(process: psutil.Process) -> bool:
    try:
        # A dying process's first thread turns zombie before the others release its sockets.
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except psutil.Error:
        return False


def descriptors(process: psutil.Process) -> int:
    return process.num_fds()


def describe_exit(status: int) -> str:
    """A `Popen.returncode` in words."""
    try:
        return signal.Signals(-status).name
    except ValueError:
        return f"exit status {status}"


def kill(process: psutil.Process) -> None:
    process.kill()


def ask_to_exit(process: psutil.Process) -> None:
    process.terminate()


def open_to_notice() -> contextlib.AbstractContextManager[None]:
    """Any process can be given notice."""
    return contextlib.nullcontext()


def give_notice(process: psutil.Process, name: str = "TERM") -> None:
    """As a scheduler does before it ends a job."""
    process.send_signal(signal.Signals[f"SIG{name}"])


def access_violation(process: psutil.Process, timeout: float = 10) -> None:
    """Crash another process with SIGSEGV.

    A handler that returns from a real fault meets it again, while one sent signal would just be
    swallowed. So the signal is repeated until the process is gone.
    """
    limit = time.monotonic() + timeout
    process.send_signal(signal.SIGSEGV)
    repeat_at = time.monotonic() + 1
    while is_alive(process) and (now := time.monotonic()) < limit:
        if now > repeat_at:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGSEGV)
            repeat_at = now + 1
        time.sleep(0.005)


def freeze(process: psutil.Process, timeout: float = 10) -> None:
    """Suspend a process, and return once it has stopped."""
    process.suspend()
    limit = time.monotonic() + timeout
    while process.status() != psutil.STATUS_STOPPED:
        if time.monotonic() > limit:
            raise Unsupported(f"process {process.pid} did not stop")
        time.sleep(0.001)


def thaw(process: psutil.Process) -> None:
    process.resume()


def cap_memory(process: psutil.Process, headroom: int) -> Callable[[], None]:
    """Let a process allocate only `headroom` more bytes. Returns what lifts the cap."""
    if sys.platform != "linux":
        raise Unsupported("only Linux and Windows can cap the memory of a running process")
    return _limit(process, resource.RLIMIT_DATA, _data_size(process.pid) + headroom)


def cap_descriptors(process: psutil.Process) -> Callable[[], None]:
    """Let a process open no further file or socket. Returns what lifts the cap."""
    if sys.platform != "linux":
        raise Unsupported("only Linux can limit the descriptors of a running process")
    # The limit is on a new descriptor's number, so this holds even after others are closed.
    return _limit(process, resource.RLIMIT_NOFILE, 3)


def _data_size(pid: int) -> int:
    with open(f"/proc/{pid}/status", "rb") as status:  # noqa: PTH123
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith(b"VmData"))


def _limit(process: psutil.Process, which: int, soft: int) -> Callable[[], None]:
    before = process.rlimit(which)
    process.rlimit(which, (soft, before[1]))

    def lift() -> None:
        with contextlib.suppress(psutil.Error):
            process.rlimit(which, before)

    return lift
