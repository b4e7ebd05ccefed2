"""What a run that is under way waits for, and until when."""

from __future__ import annotations

from typing import NamedTuple

from harness.core.evidence import Evidence
from harness.core.judge import recovery, startup
from harness.core.judge.case import Case
from harness.core.judge.checks.basis import patience_of
from harness.core.judge.phases import Phase
from harness.core.thresholds import LEAST_WAIT, LONG_START, OVERDUE
from harness.core.timing import timing_of


class Awaited(NamedTuple):
    words: str
    #: The latest that this wait ends, on the run's clock. None if only training can tell.
    until: float | None = None


def of(evidence: Evidence, now: float) -> Awaited:
    if evidence.end:
        compared = evidence.faults and evidence.control
        return Awaited("comparing it with the fault-free run" if compared else "cleaning up")
    if not evidence.firings and evidence.first_step is None:
        words = "waiting for the first env step or update"
        if now > LONG_START and not evidence.updates:
            words += f"; {startup.what_was_seen(evidence, now)}"
        return Awaited(words, startup.limit_of(evidence))
    if not evidence.faults:
        return _of_a_control(evidence)
    timing = timing_of(evidence)
    if not evidence.firings:
        return Awaited("waiting for the fault to fire", patience_of(evidence, timing))
    cases = [Case.of(evidence, trainer, now, timing) for trainer in recovery.judged(evidence)]
    phases = {case.status.phase for case in cases}
    limit = recovery.limit_of(evidence, timing.deadline)
    if not phases or phases & {Phase.STRUCK, Phase.EXPIRED}:
        return Awaited("fault fired; waiting for training to come back", limit)
    if now - evidence.steps.last > max(LEAST_WAIT, OVERDUE * timing.period):
        return Awaited("training went on, then stopped; waiting for it to come back", limit)
    if Phase.BACK in phases:
        held = max(case.back or 0.0 for case in cases) + timing.settle
        return Awaited("training is back; watching that it lasts", held)
    return Awaited("training is back; waiting for the last checks to be sure")


def _of_a_control(run: Evidence) -> Awaited:
    reach, saves = run.plan.reach, len(run.saves_of_training())
    if saves < reach.saves and reach.patience:
        until = (run.first_step or 0.0) + reach.patience
        if run.steps.last < until:
            return Awaited(f"waiting for save {saves + 1} of {reach.saves}", until)
    return Awaited("watching it train")
