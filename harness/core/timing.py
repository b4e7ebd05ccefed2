"""How long a run waits, from what its framework may take and from the pace of its control."""

from __future__ import annotations

import attrs

from harness.core.evidence import Evidence
from harness.core.faults import Fault
from harness.core.history import events
from harness.core.pools import trainees
from harness.core.thresholds import (
    CHANCE,
    HOLD,
    HOLD_AFTER_DEATH,
    LEAST_WAIT,
    MOMENT,
    OVERDUE,
    RESTART_DELAY,
    UNTIMED_START,
    WINDOW_OF_DEADLINE,
)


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

    @property
    def period(self) -> float:
        """The time within which all of healthy training comes round."""
        return max(self.pace, self.pause)


def timing_of(evidence: Evidence) -> Timing:
    # A finished run is judged by the times that it was given, whatever this release would give.
    if evidence.end and evidence.end.timing:
        return Timing(**evidence.end.timing)
    plan, allowed = evidence.plan, evidence.last(events.Allowance) or events.Allowance()
    pace, pause = max(plan.measured.pace or 0.0, pace_of(evidence)), plan.measured.pause or 0.0
    window = max(HOLD, allowed.silence + LEAST_WAIT) + CHANCE * pace
    deadline = plan.experiment.deadline
    if deadline is None:
        deadline = allowed.unnoticed + allowed.restart_delay + _restart_time(evidence) + window
    else:
        window = min(window, WINDOW_OF_DEADLINE * deadline)
    # The time for which a script rests with no fault is not held against it.
    rest = max(0.0, CHANCE * pause - window)
    hold = hold_of(evidence, pace, pause)
    settle = max(hold, allowed.settle, *map(_settle_after, evidence.faults), 0.0)
    return Timing(deadline + rest, window + rest, settle, pace, allowed.restart_delay, pause)


def hold_of(evidence: Evidence, pace: float, pause: float) -> float:
    """The built-in workload needs none, as all of its delays are known."""
    plan = evidence.plan
    return plan.experiment.hold or (
        max(HOLD, OVERDUE * pace, pause) if plan.workload.command else 0.0
    )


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
    return HOLD_AFTER_DEATH if fatal and "runner" in getattr(fault, "target", "") else MOMENT


def _restart_time(evidence: Evidence) -> float:
    """Twice what the runners took to start, which follows the machine's load and the script."""
    trainers = evidence.trainers.values()
    if not trainers or evidence.first_step is None:
        return UNTIMED_START
    starts = [trainer.started for trainer in trainers]
    # A new worker of a script's own, a new driver and a new trial all make their imports again.
    driver_died = any(life.died for life in evidence.lives("driver"))
    driver_died |= any(fault.kind == "preempt" for fault in evidence.faults)
    if driver_died or not all(trainer.expected for trainer in trainers):
        starts += [event.t for event in evidence.all(events.Launched)[:1]]
    if evidence.all(events.TrialMade):
        starts += [event.t for event in evidence.all(events.RayStarted)[:1]]
    return RESTART_DELAY + CHANCE * max(0.0, evidence.first_step - min(starts))
