"""Observers ask only at their marks, and still every fault fires at exactly its event."""

import contextlib
import os

from hypothesis import given, settings
from hypothesis import strategies as st

from harness.core.evidence import Evidence
from harness.core.faults.host import Kill
from harness.core.history.events import Run
from harness.core.plan import Plan
from harness.observer import wire
from harness.run.supervisor.counts import Counts
from harness.run.supervisor.schedule import Schedule

CALLS = st.lists(st.tuples(st.integers(0, 2), st.sampled_from(wire.ENV_CALLS)), max_size=80)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    calls=CALLS,
    at=st.integers(1, 30),
    times=st.integers(1, 3),
    on=st.sampled_from(["step", "any"]),
    target=st.sampled_from(["runner", "runner2", "driver"]),
)
def test_a_fault_fires_at_its_event(tmp_path_factory, calls, at, times, on, target):
    names = ["runner", "runner", "runner2"]
    with contextlib.closing(Counts(tmp_path_factory.getbasetemp() / "counts")) as counts:
        slots = [counts.add(os.getpid(), name, may_leave=False) for name in names]
        schedule = Schedule(counts, Evidence.of([Run(Plan.of(name="story"))]))
        schedule.arm(0, Kill(at=at, times=times, on=on, target=target))
        schedule.set_marks()
        fired = []
        for position, (number, event) in enumerate(calls):
            cells, cell = slots[number].cells, wire.EVENTS.index(event)
            cells[cell] += 1
            if cells[cell] >= cells[wire.MARKS + cell]:
                fired += [position for _ in schedule.take_due(slots[number], event)]
                schedule.set_marks()

    counted = [
        position
        for position, (number, event) in enumerate(calls)
        if on in (event, "any") and event in wire.ENV_CALLS and target in (names[number], "driver")
    ]
    assert fired == counted[at - 1 : at - 1 + times]
