"""An env's step as the proxy needs it: whether it is under way, and which traffic is its own."""

from __future__ import annotations

import contextlib

import psutil

from harness.observer import wire
from harness.run.supervisor.counts import Counts, Slot
from harness.system import sockets

_STEPPING = wire.EVENTS.index("step") + 1


def steps_begun(counts: Counts) -> int:
    """By all runners together, across their restarts."""
    return sum(slot.calls("step") for slot in counts.slots if slot.runner is not None)


class EnvStep:
    """Made while its runner waits at the start of it. The proxy reads it on its own thread."""

    def __init__(self, counts: Counts, slot: Slot, proxy_port: int) -> None:
        self.number = steps_begun(counts)
        self._slot, self._proxy_port = slot, proxy_port
        self._call = slot.current_call()
        self._runners = [each for each in counts.present() if each.runner is not None]

    @property
    def over(self) -> bool:
        return self._slot.gone or self._slot.current_call() != self._call

    def sends(self, port: int | None) -> bool:
        ports = self._ports() if port else []
        if ports and port not in ports:
            return False
        # The threads of a process cannot be told apart, nor processes whose sockets are unknown.
        # So that at least only a step is struck, none of them may be in any other call.
        others = (s for s in self._runners if not s.gone and (s.pid == self._slot.pid or not ports))
        return all(slot.cells[wire.BUSY] in (0, _STEPPING) for slot in others)

    def _ports(self) -> list[int]:
        with contextlib.suppress(psutil.Error, OSError, RuntimeError):
            if self._slot.process:
                return sockets.ports_connected_to(self._slot.process, self._proxy_port)
        return []
