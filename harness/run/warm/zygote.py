"""Runs a warm run's Python programs, by forking a process that has already made the imports.

Each is asked for by the process that was to run it: see `harness.observer.stub`. Linux only.
"""

from __future__ import annotations

import builtins
import contextlib
import faulthandler
import marshal
import os
import runpy
import select
import signal
import socket
import sys
import tempfile
import types
from pathlib import Path
from typing import Any, NamedTuple

import harness.observer
from harness.frameworks.outside import known

assert sys.platform == "linux"

_BOOT = str(Path(harness.observer.__file__).with_name("boot"))


class Job(NamedTuple):
    words: list[str]
    environ: dict[str, str]
    cwd: str
    path: list[str]
    descriptors: list[int]
    group: int


def listen(address: str) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(address)
    listener.listen(64)
    return listener


def serve(listener: socket.socket) -> Job:
    """Returns only in a child, which has taken the place of the process that asked."""
    woken, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    stubs: dict[int, socket.socket] = {}
    while True:
        ready = select.select([listener, woken, *stubs.values()], [], [])[0]
        for pid in [pid for pid, stub in stubs.items() if stub in ready]:
            # Its stand-in was killed. We have not reaped it, so the id is still its own.
            os.kill(pid, signal.SIGKILL)
            stubs.pop(pid).close()
        if woken in ready:
            woken.recv(4096)
            _report_exits(stubs)
        if listener in ready:
            stub = listener.accept()[0]
            message, received, _, _ = socket.recv_fds(stub, 2**20, 250)
            if not message:
                stub.close()
                continue
            if (pid := os.fork()) == 0:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for own in (listener, woken, wake, stub, *stubs.values()):
                    own.close()
                return _take_place(Job(*marshal.loads(message)), received)
            for number in received:
                os.close(number)
            stubs[pid] = stub
            with contextlib.suppress(OSError):
                stub.send(b"%d" % pid)


def _report_exits(stubs: dict[int, socket.socket]) -> None:
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if stub := stubs.pop(ended[0], None):
                with stub, contextlib.suppress(OSError):
                    stub.send(b"%d" % os.waitstatus_to_exitcode(ended[1]))


def _take_place(job: Job, received: list[int]) -> Job:
    import fcntl

    clear = max([*job.descriptors, *received]) + 1
    moved = [fcntl.fcntl(number, fcntl.F_DUPFD, clear) for number in received]
    for number in received:
        os.close(number)
    for number, wanted in zip(moved, job.descriptors):
        os.dup2(number, wanted)
        os.close(number)
    with contextlib.suppress(OSError):
        os.setpgid(0, job.group)
    os.chdir(job.cwd)
    os.environ.clear()
    os.environ.update(job.environ)
    tempfile.tempdir = None
    faulthandler.enable()
    for framework in known():
        framework.after_fork()
    return job


def run(job: Job) -> None:
    """Do what the interpreter would have done with the job's command line."""
    sys.path[:] = [_BOOT, *job.path]
    sys.modules.pop("sitecustomize", None)
    __import__("sitecustomize")
    main: Any = types.ModuleType("__main__")
    main.__builtins__ = builtins
    sys.modules["__main__"] = main
    first, *rest = job.words
    if first == "-m":
        sys.argv = ["-m", *rest[1:]]
        sys.path.insert(0, job.cwd)
        runpy._run_module_as_main(rest[0])  # type: ignore[attr-defined]
    elif first == "-c":
        sys.argv = ["-c", *rest[1:]]
        sys.path.insert(0, "")
        exec(compile(rest[0], "<string>", "exec", dont_inherit=True), vars(main))
    else:
        script = Path(first).absolute()
        sys.argv, main.__file__ = job.words, str(script)
        sys.path.insert(0, str(script.resolve().parent))
        for framework in known():
            framework.before_script(script)
        exec(compile(script.read_bytes(), script, "exec", dont_inherit=True), vars(main))
