"""Windows: job objects and remote threads. The same functions as `posix`."""

from __future__ import annotations

import contextlib
import ctypes
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import psutil

from harness.system import win32, wine
from harness.system.errors import Unsupported

assert sys.platform == "win32"

#: The `Popen.returncode` of a process that died of an access violation.
ACCESS_VIOLATION = 0xC0000005
NOTICE = "CTRL_BREAK_EVENT"

_CREATE_SUSPENDED = 0x4
_CTRL_BREAK_EVENT = 1
_NO_ERROR_DIALOGS = 0x8003
_CRASHES = {
    ACCESS_VIOLATION: "access violation",
    0xC0000017: "out of memory",
    0xC00000FD: "stack overflow",
    0xC000013A: "Ctrl-C",
    0xC0000409: "abort",
}

#: By leader. Windows keeps no tree of processes, so only a job remembers whose an orphan is.
_jobs: dict[int, win32.Job] = {}
#: Windows counts suspensions, while one `thaw` must undo any number of freezes.
_frozen: set[psutil.Process] = set()


def describe_host() -> str:
    under = wine.version()
    return f"Windows Python under Wine {under}" if under else f"Windows {platform.version()}"


def spawn_apart(command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    """Start a process that the console's Ctrl-C does not reach."""
    flags = options.pop("creationflags", 0) | subprocess.CREATE_NEW_PROCESS_GROUP
    # Suspended, so that it cannot start a child before it is in the job.
    child = subprocess.Popen(command, creationflags=flags | _CREATE_SUSPENDED, **options)
    try:
        job = win32.Job()
        job.add(child.pid)
        psutil.Process(child.pid).resume()
    except BaseException:
        child.kill()
        raise
    if earlier := _jobs.get(child.pid):
        earlier.close()
    _jobs[child.pid] = job
    return child


def own_descendants() -> None:
    """From now on, every descendant stays ours, and none outlives this process."""
    if os.getpid() not in _jobs:
        job = _jobs[os.getpid()] = win32.Job()
        job.limit(win32.KILL_ON_JOB_CLOSE)
        job.add(os.getpid())
    # Children inherit this. A crash dialog would keep a crashed process alive until a click.
    win32.kernel32.SetErrorMode(_NO_ERROR_DIALOGS)


def descendants(leader: int) -> list[psutil.Process]:
    """The living processes under one that `spawn_apart` started, whether or not it still lives."""
    found = []
    if job := _jobs.get(leader):
        for pid in job.pids():
            with contextlib.suppress(psutil.Error):
                found.append(psutil.Process(pid))
        # An id may have passed to a stranger between the listing and the look-up.
        members = set(job.pids()) - {leader}
        found = [process for process in found if process.pid in members]
    else:
        with contextlib.suppress(psutil.Error):
            found = psutil.Process(leader).children(recursive=True)
    return [process for process in found if is_alive(process)]


def end_descendants(leader: int, timeout: float = 30) -> None:
    """Kill all of `descendants(leader)`, those born meanwhile too, and wait until they are gone."""
    limit = time.monotonic() + timeout
    dying: list[psutil.Process] = []
    while (left := {*descendants(leader), *filter(is_alive, dying)}) and time.monotonic() < limit:
        for process in left:
            with contextlib.suppress(psutil.Error):
                process.kill()
        dying = list(left)
        time.sleep(0.01)


def collect_orphans() -> None:
    """Nothing to do: Windows has no zombies."""


def is_alive(process: psutil.Process) -> bool:
    # psutil goes by the exit code, which is set before the process's sockets and files are closed.
    try:
        with win32.opened(process.pid, win32.SYNCHRONIZE | win32.QUERY) as handle:
            same = abs(win32.create_time(handle) - process.create_time()) < 0.002
            return same and not win32.wait(handle, 0)
    except psutil.Error:
        return False


def descriptors(process: psutil.Process) -> int:
    return process.num_handles()


def describe_exit(status: int) -> str:
    """A `Popen.returncode` in words."""
    code = status & 0xFFFFFFFF
    if code in _CRASHES:
        return f"0x{code:08X} ({_CRASHES[code]})"
    return f"0x{code:08X}" if code >> 30 == 3 else f"exit status {status}"


def kill(process: psutil.Process) -> None:
    _behind_launcher(process).kill()


def ask_to_exit(process: psutil.Process) -> None:
    """Windows has no request to exit that reaches one process alone, so this ends it."""
    _behind_launcher(process).terminate()


@contextlib.contextmanager
def open_to_notice() -> Iterator[None]:
    """A process that is started meanwhile can be given notice.

    It would inherit from a supervisor that it ignores Ctrl-C, and Wine then drops Ctrl-Break too.
    """
    win32.kernel32.SetConsoleCtrlHandler(None, False)
    try:
        yield
    finally:
        win32.kernel32.SetConsoleCtrlHandler(None, True)


def give_notice(process: psutil.Process, name: str = "TERM") -> None:
    """Deliver a console event to this process alone, as a console does: on a new thread of it."""
    if name != "TERM":
        raise Unsupported(f"Windows has no SIG{name}")
    if (routine := getattr(win32.kernel32, "CtrlRoutine", None)) is None:
        raise Unsupported("this system offers no way to send one process a console event")
    address = ctypes.cast(routine, ctypes.c_void_p).value
    with win32.opened(process.pid) as handle:
        win32.run_thread(handle, address, _CTRL_BREAK_EVENT, 0)


def access_violation(process: psutil.Process, timeout: float = 10) -> None:
    """Crash another process, by starting a thread in it at address 0."""
    target = _behind_launcher(process)
    # kernel32 lies at the same address in every process.
    set_error_mode = ctypes.cast(win32.kernel32.SetErrorMode, ctypes.c_void_p).value
    with win32.opened(target.pid) as handle:
        win32.run_thread(handle, set_error_mode, _NO_ERROR_DIALOGS, timeout)
        win32.run_thread(handle, None, 0, timeout)
        win32.wait(handle, timeout)


def freeze(process: psutil.Process, timeout: float = 10) -> None:
    """Suspend every thread of a process."""
    target = _behind_launcher(process)
    if target not in _frozen:
        target.suspend()
        _frozen.add(target)


def thaw(process: psutil.Process) -> None:
    target = _behind_launcher(process)
    _frozen.discard(target)
    target.resume()


def cap_memory(process: psutil.Process, headroom: int) -> Callable[[], None]:
    """Let a process allocate only `headroom` more bytes. Returns what lifts the cap."""
    cap = wine.cap_memory if wine.version() else cap_memory_by_job
    return cap(_behind_launcher(process), headroom)


def cap_memory_by_job(process: psutil.Process, headroom: int) -> Callable[[], None]:
    job = win32.Job()
    job.limit(win32.PROCESS_MEMORY, process.memory_info().vms + headroom)
    job.add(process.pid)
    pending = [job]

    def lift() -> None:
        # A process cannot leave a job, but the job can lose its limit.
        while pending:
            job.limit(0)
            pending.pop().close()

    return lift


def cap_descriptors(process: psutil.Process) -> Callable[[], None]:
    raise Unsupported("Windows has no limit on a process's handles that can be lowered")


def _behind_launcher(process: psutil.Process) -> psutil.Process:
    """A virtual environment's `Scripts` folder holds launchers; their child does the work."""
    if not is_alive(process):
        raise psutil.NoSuchProcess(process.pid)
    with win32.opened(process.pid, win32.QUERY) as handle:
        program = Path(win32.image(handle))
    if program.parent.name == "Scripts" and (program.parents[1] / "pyvenv.cfg").exists():
        for child in process.children():
            with contextlib.suppress(psutil.Error), win32.opened(child.pid, win32.QUERY) as handle:
                if Path(win32.image(handle)).name.lower().startswith("python"):
                    return _behind_launcher(child)
    return process
