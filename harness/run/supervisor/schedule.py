"""Counts events for the faults that strike processes, and says which fault is due.

Observers count on their own, and ask only on reaching a mark. Where several of them count toward
one fault, each gets a share of what is left, so one of them asks before the total can pass it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator

import attrs

from harness.core.evidence import Evidence
from harness.core.faults import next_due
from harness.core.faults.host import HostFault
from harness.observer import wire
from harness.run.supervisor.counts import Counts, Slot
from harness.run.supervisor.steps import steps_begun


@attrs.define
class Counter:
    index: int
    fault: HostFault
    #: Whose calls it counts. None is all runners together.
    runner: str | None
    #: The calls that had been made when it started to count.
    base: int = 0
    fired: int = 0
    due: int | None = None

    @property
    def events(self) -> tuple[str, ...]:
        return wire.ENV_CALLS if self.fault.on == "any" else (self.fault.on,)

    def counts(self, slot: Slot) -> bool:
        if self.fault.target.startswith("rank") and self.fault.target != f"rank{slot.rank}":
            return False
        if self.events[0] not in wire.ENV_CALLS:
            return slot.learns
        return slot.runner is not None and self.runner in (None, slot.runner)


class Schedule:
    def __init__(self, counts: Counts, evidence: Evidence) -> None:
        self._counts, self._evidence = counts, evidence
        self._counters: list[Counter] = []
        self._on_every_runner: dict[int, HostFault] = {}

    def arm(self, index: int, fault: HostFault) -> None:
        """Start to count for a fault."""
        if fault.target == "all-runners":
            self._on_every_runner[index] = fault
            self.welcome()
        else:
            self._count(index, fault, fault.target if fault.target.startswith("runner") else None)

    def welcome(self) -> None:
        """Count for runners that are new, too."""
        known = {(counter.index, counter.runner) for counter in self._counters}
        for index, fault in self._on_every_runner.items():
            for runner in self._evidence.runners.values():
                if not runner.occasional and (index, runner.name) not in known:
                    self._count(index, fault, runner.name)

    def take_due(self, slot: Slot, event: str) -> Iterator[Counter]:
        """The faults that fire at this call. Each is spent as it is handed over."""
        for counter in list(self._counters):
            due = counter.due
            if (
                due
                and counter.counts(slot)
                and event in counter.events
                and self._seen(counter) >= due
                and (counter.fault.target != "learner" or event == "update" or self._has_learner())
            ):
                counter.fired += 1
                counter.due = next_due(counter.fault, due, counter.fired)
                yield counter

    def set_marks(self, summoned: Collection[int] = (), step: int | None = None) -> None:
        """The processes in `summoned` are to ask at their next env call or update.

        `step` is the number of a step, among those of all runners, that must be asked about too.
        """
        present = self._counts.present()
        left = {(slot, event): wire.NEVER for slot in present for event in wire.EVENTS}
        # Read before the totals, so that a call made meanwhile brings a mark nearer, never further.
        calls = {cell: cell[0].calls(cell[1]) for cell in left}

        def share_out(to_go: int, cells: list[tuple[Slot, str]]) -> None:
            for cell in cells:
                left[cell] = min(left[cell], max(0, to_go - 1) // len(cells) + 1)

        for counter in self._counters:
            if counter.due:
                cells = [(s, e) for s in present if counter.counts(s) for e in counter.events]
                share_out(counter.due - self._seen(counter), cells)
        if step:
            share_out(step - steps_begun(self._counts), [(s, "step") for s in present if s.runner])
        for (slot, event), share in left.items():
            now = slot.pid in summoned and event not in ("save", "load")
            slot.set_mark(event, 0 if now else calls[slot, event] + share)

    def _has_learner(self) -> bool:
        return any(slot.updates for slot in self._counts.present())

    def _count(self, index: int, fault: HostFault, runner: str | None) -> None:
        counter = Counter(index, fault, runner, due=next_due(fault, 0, 0))
        counter.base = self._seen(counter)
        self._counters.append(counter)

    def _seen(self, counter: Counter) -> int:
        slots = filter(counter.counts, self._counts.slots)
        return sum(slot.calls(event) for slot in slots for event in counter.events) - counter.base
