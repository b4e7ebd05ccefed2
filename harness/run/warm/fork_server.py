"""The process that imports the frameworks once, for all of one caller's warm runs.

For each run it forks a supervisor, which first forks that run's own zygote. So every process of a
run is under its supervisor, and every run has a Ray instance of its own. Linux only.
"""

from __future__ import annotations

import gc
import os
import signal
import socket
import sys
from pathlib import Path

from harness.explain import explain_text
from harness.frameworks.outside import warmed_for
from harness.observer import wire
from harness.run.supervisor.main import settle, supervise
from harness.run.warm import zygote
from harness.system import keeper, native

assert sys.platform == "linux"


def _preload(packages: list[str]) -> None:
    gc.disable()
    for framework in warmed_for(packages):
        framework.preload()
    # The first use compiles the signatures.
    explain_text("ConnectionRefusedError")
    # The collector would otherwise write to, and so copy, every page in every child.
    gc.freeze()
    gc.enable()


def _next_line() -> int:
    """Returns only in a child, with its line to the caller."""
    # Ignoring the signal would do, but then `time` would not count what the runs cost.
    signal.signal(signal.SIGCHLD, lambda *_: native.collect_orphans())
    with socket.socket(fileno=os.dup(0)) as caller:
        while received := socket.recv_fds(caller, 16, 1)[1]:
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                os.set_inheritable(received[0], False)
                return received[0]
            os.close(received[0])
    os._exit(0)


def _next_job() -> zygote.Job:
    """Returns only in a process of a workload."""
    number = _next_line()
    try:
        os.setsid()
        os.write(number, b"%d\n" % os.getpid())
        line = keeper.Line(number)
    except OSError:
        os._exit(0)
    protection = settle(line)
    address = str(Path(line.orders["scratch"], "fork"))
    with zygote.listen(address) as listener:
        if os.fork() == 0:
            line.file.close()
            if protection:
                protection.confine(Path.cwd())
            return zygote.serve(listener)
    return supervise(line, protection, {wire.FORK_SERVER: f"{address}\n{sys.prefix}"})


if __name__ == "__main__":
    _preload(sys.argv[1:])
    zygote.run(_next_job())
