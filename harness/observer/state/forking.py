"""One start-up serves all the trials, where a copy of the process can stand for it.

The process waits at its first step or update, and forks once for each trial. That spares a start-up
for each, and they all begin with the same random state, however the script was seeded.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
import time
from typing import Any

from . import keeping

#: The exit status of a copy whose trial is over.
ENDED = 71


def is_safe() -> bool:
    """A copy has only one thread, and would share children and connections with the others."""
    if sys.platform != "linux" or len(os.listdir("/proc/self/task")) > 1:  # noqa: PTH208
        return False
    with contextlib.suppress(OSError):
        children = keeping.read(f"/proc/self/task/{os.getpid()}/children")
        return not children and sum(map(_is_a_socket, os.listdir("/proc/self/fd"))) <= 1  # noqa: PTH208
    return False


def _is_a_socket(descriptor: str) -> bool:
    """One is the line to the supervisor."""
    with contextlib.suppress(OSError):
        return os.readlink(f"/proc/self/fd/{descriptor}").startswith("socket:")  # noqa: PTH115
    return False


def fork_for_each(orders: dict[str, Any]) -> dict[str, Any]:
    """It returns only in a copy, with the orders for that one."""
    import ctypes

    # Not `os.fork`, whose handlers would have the script and the observer treat it as a worker.
    while pid := ctypes.PyDLL(None).fork():
        if pid < 0:
            os._exit(70)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        told = {"forked": True, "status": None if status == ENDED else status}
        keeping.write(keeping.path_of("ended.json"), json.dumps(told).encode())
        orders = _next_orders()
    return orders


def _next_orders() -> dict[str, Any]:
    path = keeping.path_of("next.json")
    while not os.path.exists(path):  # noqa: PTH110
        time.sleep(0.005)
    orders: dict[str, Any] = json.loads(keeping.read(path))
    os.remove(path)  # noqa: PTH107
    return orders
