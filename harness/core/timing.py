"""How long a run waits, from what its framework may take and from the pace of its control."""

from __future__ import annotations

import attrs

from harness.core.evidence import Evidence
from harness.core.faults import Fault
from harness.core.history import events
from harness.core.pools import trainees

#: From the start of the script to its first step.
STARTUP = 600.0
#: The least time for which a user's script must stay healthy, unless another is asked for.
HOLD = 10.0

_SETTLE = 1.0
#: A runner that died can step again only as a new process, which leaves little room for doubt.
_SETTLE_AFTER_DEATH = 0.2
#: Stands for the timeouts of a script that does not tell us its own.
_SILENCE = 7.0


@attrs.frozen
class Timing:
    #: Seconds from the last firing until training must be back, and the longest wait for a firing.
    deadline: float
    #: The last seconds before the deadline, in which training is looked at.
    window: float
    #: How long a recovery must hold.
    settle: float
    #: The longest iteration without a fault.
    pace: float
    restart_delay: float
    #: The longest time in which a runner of the control took no step.
    pause: float = 0.0


def timing_of(evidence: Evidence) -> Timing:
    # A finished run is judged by the times that it was given, whatever this release would give.
    if evidence.end and evidence.end.timing:
        return Timing(**evidence.end.timing)
    plan, allowed = evidence.plan, evidence.last(events.Allowance) or events.Allowance()
    pace, pause = max(plan.pace or 0.0, pace_of(evidence)), plan.pause or 0.0
    window = (allowed.silence or _SILENCE) * 1.05 + 3 + 2 * pace
    deadline = plan.deadline
    if deadline is None:
        deadline = allowed.unnoticed + allowed.restart_delay + _restart_time(evidence) + window
    else:
        window = min(window, deadline / 2)
    # The time for which a script rests with no fault is not held against it.
    rest = max(0.0, 1.5 * pause - window)
    hold = hold_of(evidence, pace, pause)
    settle = max(hold, allowed.settle, *map(_settle_after, evidence.faults), 0.0)
    return Timing(deadline + rest, window + rest, settle, pace, allowed.restart_delay, pause)


def hold_of(evidence: Evidence, pace: float, pause: float) -> float:
    """The built-in workload needs none, as all of its delays are known."""
    plan = evidence.plan
    return plan.hold or (max(HOLD, 3 * pace, pause) if plan.command else 0.0)


def pace_of(evidence: Evidence) -> float:
    """The longest time that an iteration took before any fault fired."""
    until = evidence.firings[0].t if evidence.firings else float("inf")
    longest = 0.0
    for trainer in evidence.trainers.values():
        steps = [r.steps.times[0] for r in evidence.runners_of(trainer) if r.steps.times]
        marks = [min(steps, default=until), *(t for t in trainer.iterations if t < until)]
        longest = max(longest, *_gaps(marks), 0.0)
    return longest


def pause_of(control: Evidence) -> float:
    """The longest rest of a runner, or of all of them together, up to the script's own end."""
    runners = trainees(control)
    together = sorted({t for runner in runners for t in runner.steps.times})
    series = [life.activity.times for runner in runners for life in runner.lives]
    series.append([*together, *filter(None, [control.exited])])
    return max((gap for times in series for gap in _gaps(times)), default=0.0)


def _gaps(times: list[float]) -> list[float]:
    return [b - a for a, b in zip(times, times[1:])]


def _settle_after(fault: Fault) -> float:
    fatal = fault.kind in ("kill", "access-violation", "exit")
    return _SETTLE_AFTER_DEATH if fatal and "runner" in getattr(fault, "target", "") else _SETTLE


def _restart_time(evidence: Evidence) -> float:
    """Twice what the runners took to start, which follows the machine's load and the script."""
    trainers = evidence.trainers.values()
    if not trainers or evidence.first_step is None:
        return 60.0
    starts = [trainer.started for trainer in trainers]
    # A new worker of a script's own, a new driver and a new trial all make their imports again.
    driver_died = any(life.died for life in evidence.lives("driver"))
    driver_died |= any(fault.kind == "preempt" for fault in evidence.faults)
    if driver_died or not all(trainer.expected for trainer in trainers):
        starts += [event.t for event in evidence.all(events.Launched)[:1]]
    if evidence.all(events.TrialMade):
        starts += [event.t for event in evidence.all(events.RayStarted)[:1]]
    return 5 + 2 * max(0.0, evidence.first_step - min(starts))
