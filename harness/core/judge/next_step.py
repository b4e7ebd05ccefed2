"""What comes after a run has ended: its verdict, a longer control, or the same run again."""

from __future__ import annotations

import math

from harness.core import pools
from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import control, verdict
from harness.core.judge.table import Judgement
from harness.core.plan import Reach
from harness.core.roles import ITERATIONS
from harness.core.thresholds import ABOUT_AS_FAR, CHANCE, HOLD, SLOWEST, WORKER_START
from harness.core.timing import pause_of, timing_of


def of(evidence: Evidence) -> Judgement | Reach | None:
    """The verdict; or how far a longer control must go; or None, to make the run again.

    A run is given one longer control at most.
    """
    judgement = verdict.judge(evidence)
    if not (judgement and evidence.control) or evidence.all(events.Obstacle):
        return judgement
    recovered = judgement.verdict == "recovered"
    if evidence.all(events.Control)[1:]:
        return None if _ended_too_soon(evidence, evidence.control, recovered) else judgement
    return _longer_control(evidence, evidence.control, judgement.verdict) or judgement


def _ended_too_soon(evidence: Evidence, longer: Evidence, recovered: bool) -> bool:
    """Whether the longer control pauses for longer than this run's times allowed for."""
    if evidence.exited is not None or evidence.crash:
        return False
    timing, pause = timing_of(evidence), pause_of(longer)
    cut_off = not recovered and pause > max(timing.pause, timing.window / CHANCE)
    return cut_off or (not evidence.plan.experiment.hold and timing.settle < ABOUT_AS_FAR * pause)


def _longer_control(evidence: Evidence, first: Evidence, outcome: str) -> Reach | None:
    """None if the first one has gone far enough to stand beside this run."""
    if evidence.end is None or evidence.first_step is None or not evidence.firings:
        return None
    runners = pools.trainees(evidence)
    steps = max((runner.steps.total for runner in runners), default=0)
    seconds = evidence.end.t - evidence.first_step
    patience = SLOWEST * max(seconds, HOLD)
    if outcome == "recovered":
        near = Reach(steps=int(ABOUT_AS_FAR * steps), patience=ABOUT_AS_FAR * seconds, iterations=0)
        return None if control.reaches(first, near) else Reach(seconds=seconds + WORKER_START)
    if evidence.finished is not None and not evidence.crash:
        # Only a control that goes well past this end shows that it was an early one.
        needed = Reach(
            steps=math.ceil(CHANCE * steps), seconds=seconds / ABOUT_AS_FAR, patience=patience
        )
    elif outcome in ("crashed", "degraded") and evidence.plan.measured.pool:
        # Restarts that all failed before their first step have added no time of training.
        until = max(evidence.steps.last, evidence.struck) if evidence.crash else evidence.end.t
        needed = Reach(steps=steps + 1, seconds=until - evidence.first_step, patience=patience)
    else:
        # Up to the last step of the first runner to fall idle. A crash ends them all.
        healthy = min((r.steps.last for r in runners if r.steps.total), default=0.0)
        done = evidence.progress[ITERATIONS].between(0, healthy)
        steps = max(runner.steps.between(0, healthy) for runner in evidence.runners.values())
        needed = Reach(steps=steps + 1, iterations=done + 1, patience=patience)
    return None if control.reaches(first, needed) else needed.widened()
