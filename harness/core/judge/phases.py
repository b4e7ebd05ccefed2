"""The state machine of a run, from its first fault on. No check keeps a clock of its own.

| phase     | ends when                                   | and becomes |
|-----------|---------------------------------------------|-------------|
| `STRUCK`  | the faults are over, and the census is full | `BACK`      |
| `BACK`    | the census is full again a hold later       | `HELD`      |
| any       | there is a setback, or a fault fires again  | `STRUCK`    |
| not held  | the deadline passes, or the script exits    | `EXPIRED`   |

The phase is worked out from the history each time, so a longer control can change it.
"""

from __future__ import annotations

import enum
from typing import NamedTuple

from harness.core.evidence import Evidence
from harness.core.judge import recovery
from harness.core.judge.census import Census
from harness.core.timing import Timing


class Phase(enum.Enum):
    STRUCK = enum.auto()
    BACK = enum.auto()
    HELD = enum.auto()
    EXPIRED = enum.auto()


class Status(NamedTuple):
    phase: Phase
    setbacks: list[recovery.Setback]
    #: When training was whole again, after the last setback.
    back: float | None
    #: Whether the time is up. A run that has held is watched until then if a check fails.
    over: bool
    #: Whether the extra time is up too, which a run gets while a check cannot tell yet.
    overdue: bool


def status_at(evidence: Evidence, census: Census, now: float, timing: Timing) -> Status:
    setbacks = recovery.setbacks(evidence, census.trainer)
    faults_over = recovery.faults_over(evidence)
    last = max([faults_over, *(setback.t for setback in setbacks)])
    deadline = recovery.limit_of(evidence, timing.deadline)
    if (first_back := census.trained_after(faults_over)) is not None:
        # The first setback after a return gets as long as the fault did. Later ones do not.
        later = [setback.t + timing.deadline for setback in setbacks if setback.t > first_back]
        deadline = max([deadline, *later[:1]])
    disturbed = census.trainer.raised or (evidence.lasting() and not evidence.endless())
    back, held, end = None if disturbed else census.trained_after(last), None, deadline
    if back is not None:
        # While a fault can fire again, a recovery must hold until the deadline.
        due = max(back + timing.settle, 0.0 if recovery.spent(evidence) else deadline)
        held = census.trained_after(due)
        if last <= deadline:
            end = max(deadline, held or due + timing.window)
    exited = evidence.exited is not None
    over = exited or now >= end
    overdue = exited or now >= max(end, deadline + timing.settle + timing.deadline)
    phase = Phase.STRUCK if back is None else Phase.BACK
    phase = Phase.HELD if held is not None else Phase.EXPIRED if over else phase
    return Status(phase, setbacks, back, over, overdue)
