"""What one test's proxies and processes did, as text for a failure and as JUnit properties."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.core.faults import Fault
    from harness.inject.proxy import FaultProxy
    from harness.plugin.process import ManagedProcess

_SHOWN_EVENTS = 60
_SHOWN_OUTPUT_LINES = 15


class Timeline:
    def __init__(self) -> None:
        self.start = time.time()
        self.proxies: list[FaultProxy] = []
        self.processes: list[ManagedProcess] = []

    def unfired(self) -> list[Fault]:
        return [fault for proxy in self.proxies for fault in proxy.unfired]

    def injected(self) -> list[str]:
        network = [str(fault) for proxy in self.proxies for fault in proxy.injected]
        return network + [kind for _, kind, _ in self._process_events() if kind]

    def has_injected(self, fault: Fault) -> bool:
        """Any of that kind, as a test may work out its other keys."""
        return any(text.partition(":")[0] == fault.kind for text in self.injected())

    def properties(self) -> list[tuple[str, object]]:
        if not (injected := self.injected()):
            return []
        fired = sum(len(proxy.fired) for proxy in self.proxies)
        fired += sum(1 for _, kind, _ in self._process_events() if kind)
        return [
            *(("fault", text) for text in injected),
            ("faults_fired", fired),
            *(("fault_never_fired", str(fault)) for fault in self.unfired()),
        ]

    def text(self) -> str:
        events = [
            (at, f"{kind}: {text}" if kind else text) for at, kind, text in self._process_events()
        ]
        events += [
            (firing.time, f"{firing.fault} fired at event {firing.number}: {firing.proof}")
            for proxy in self.proxies
            for firing in proxy.fired
        ]
        lines = [f"{at - self.start:8.3f}s  {text}" for at, text in sorted(events)]
        if (extra := len(lines) - _SHOWN_EVENTS) > 1:
            half = _SHOWN_EVENTS // 2
            lines[half:-half] = [f"{'...':>9}  {extra} more"]
        for proxy in self.proxies:
            fired = {firing.fault for firing in proxy.fired}
            lines += [f"{'never':>9}  {fault}" for fault in proxy.injected if fault not in fired]
        for process in self.processes:
            if tail := process.last_words(_SHOWN_OUTPUT_LINES, self.start):
                lines += ["", f"Last output of {process.name}:", *(f"  {line}" for line in tail)]
        return "\n".join(_printable(line) for line in lines)

    def _process_events(self) -> list[tuple[float, str | None, str]]:
        return [
            (at, kind, f"{process.name}: {text}")
            for process in self.processes
            for at, kind, text in process.events
            if at >= self.start
        ]


def _printable(line: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)
