"""When a restart trial has shown all that it can."""

from __future__ import annotations

from harness.core import thresholds
from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge.table import PASSED, Judgement


def decide(evidence: Evidence, now: float) -> Judgement | None:
    trial, first = evidence.plan.trial, evidence.first_step
    assert trial is not None
    if obstacle := evidence.first(events.Obstacle):
        return Judgement("inconclusive", obstacle.reason)
    if evidence.crash:
        return Judgement("crashed", evidence.crash)
    lacking = _lacking(evidence, trial.updates, trial.saves)
    if lacking is None:
        has_lasted = now >= (first or 0.0) + trial.seconds or evidence.exited is not None
        return Judgement(PASSED, "it trains") if has_lasted else None
    if evidence.exited is not None:
        # A short script may have been near its end.
        return Judgement(
            PASSED if first is not None else "inconclusive", f"it ended, and {lacking}"
        )
    if now > (trial.startup if first is None else first + trial.patience):
        return Judgement("stalled", f"in {now:.0f} s, {lacking}")
    return None


def _lacking(evidence: Evidence, updates: bool, saves: bool) -> str | None:
    if evidence.first_step is None or not (
        updates or evidence.steps.total >= thresholds.TRIAL_STEPS
    ):
        return "it did not begin to train"
    if updates and not evidence.updates:
        return "it made no update"
    return "it did not save again" if saves and not evidence.saves_of_training() else None
