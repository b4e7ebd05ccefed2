"""In a warm run, has the fork server run this program, and stays behind to stand in for it.

Whoever started this process can signal it and wait for it as usual. It imports next to nothing,
as its start-up is all that a warm process costs.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import sys

from . import wire

_BY_PIPE = "RAY_enable_pipe_based_agent_to_parent_health_check"


def hand_over() -> None:
    """Returns only if the program has to run here."""
    # A fault must strike a simulator itself, and not what stands in for it.
    launched = os.environ.get(wire.LAUNCH)
    if sys.platform != "linux" or "harness.run.warm.zygote" in sys.modules or launched:
        return
    address, _, prefix = os.environ[wire.FORK_SERVER].partition("\n")
    with open("/proc/self/cmdline", "rb") as file:  # noqa: PTH123
        words = [os.fsdecode(word) for word in file.read().split(b"\0")[1:-1]]
    while words[:1] == ["-u"]:
        del words[0]
    if prefix != sys.prefix or not words or (words[0][:1] == "-" and words[0] not in ("-m", "-c")):
        return
    # An agent that is given no pipe to watch ends itself unless the raylet is its parent.
    if words[0].endswith("agent.py") and _BY_PIPE not in os.environ:
        return
    numbers = [int(name) for name in os.listdir("/proc/self/fd")]  # noqa: PTH208
    numbers = [number for number in numbers if os.path.lexists(f"/proc/self/fd/{number}")]
    job = (words, dict(os.environ), os.getcwd(), sys.path, numbers, os.getpgrp())  # noqa: PTH109
    line = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    try:
        line.connect(address)
        rights = b"".join(number.to_bytes(4, sys.byteorder) for number in numbers)
        line.sendmsg([marshal.dumps(job)], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)])
        pid = int(line.recv(64))
    except (OSError, ValueError):
        line.close()
        return
    for number in numbers:
        os.close(number)
    for number in (
        _signal.SIGTERM,
        _signal.SIGINT,
        _signal.SIGHUP,
        _signal.SIGUSR1,
        _signal.SIGUSR2,
    ):
        _signal.signal(number, lambda number, _: os.kill(pid, number))
    status = int(line.recv(64) or -_signal.SIGKILL)
    if status < 0:
        if -status != _signal.SIGKILL:
            _signal.signal(-status, _signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)
