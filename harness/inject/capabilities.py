"""What this host can really do, found by trying it once in this process.

A test skips with the reason that `missing` gives, and a check is inconclusive for it.
"""

from __future__ import annotations

import functools
import socket
import sys
from collections.abc import Callable
from pathlib import Path

import psutil

from harness.core.errors import unknown
from harness.core.faults import KINDS
from harness.inject import self_tests
from harness.system import Unsupported, native, sockets


def _memory_monitor() -> str:
    if sys.platform != "linux" or not Path("/proc/meminfo").exists():
        raise Unsupported("Ray's memory monitor runs on Linux only")
    return "it takes Ray; what its monitor reads is here"


def _socket_owner() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        if listener.getsockname()[1] not in sockets.listening_ports(psutil.Process()):
            raise Unsupported("the system does not tell which process listens on a port")
    return "a server can be found by its port"


def _only(name: str, here: bool) -> str:
    if not here:
        raise Unsupported(f"needs {name}, and this is {native.describe_host()}")
    return native.describe_host()


#: A kind of fault that is not here needs nothing of the host beyond Python and loopback.
_TRIALS: dict[str, Callable[[], str]] = {
    "refuse": self_tests.refuse,
    "reset": lambda: self_tests.reset(reveal=True),
    "kill": lambda: self_tests.death("kill"),
    "access-violation": lambda: self_tests.death("access-violation", native.ACCESS_VIOLATION),
    "exit": lambda: self_tests.death("exit:code=3", 3) + ", as was asked for",
    "freeze": self_tests.freeze,
    "low-memory": lambda: self_tests.shortage("low-memory"),
    "memory-pressure": _memory_monitor,
    "fd-limit": lambda: self_tests.shortage("fd-limit"),
    "port-taken": lambda: self_tests.shortage("port-taken"),
    "preempt": self_tests.notice,
    "disk-full": self_tests.full_disk,
    # These are not faults, but what some tests need beyond one.
    "reset-with-timeout": lambda: self_tests.reset(reveal=False),
    "job-memory-limit": self_tests.job_memory_limit,
    "socket-owner": _socket_owner,
    "posix": lambda: _only("Linux or macOS", sys.platform != "win32"),
    "linux": lambda: _only("Linux", sys.platform == "linux"),
    "windows": lambda: _only("Windows Python", sys.platform == "win32"),
}

#: What `doctor` shows after the faults.
DETAILS = ("reset-with-timeout", "job-memory-limit", "socket-owner")


def is_tried(name: str) -> bool:
    """Whether `attempt` makes the fault itself, rather than look at what it needs."""
    return _TRIALS.get(name) not in (None, _memory_monitor)


def missing(name: str) -> str | None:
    """Why this host lacks a kind of fault or another capability, or None if it has it."""
    works, seen = attempt(name)
    return None if works else f"{name}: {seen}"


@functools.cache
def attempt(name: str) -> tuple[bool, str]:
    """Whether a capability works here, and what was seen in trying it."""
    if name not in _TRIALS:
        if name not in KINDS:
            raise unknown("capability", name, [*KINDS, *_TRIALS])
        return True, "plain Python, which needs nothing of the host"
    try:
        return True, _TRIALS[name]()
    except (Unsupported, OSError, psutil.Error) as error:
        return False, str(error)
