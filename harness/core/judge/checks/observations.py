"""Do the observations still change? A dead simulator may be covered up with made-up ones."""

from __future__ import annotations

from harness.core.history import events
from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult, failed, not_checked, passed
from harness.core.judge.table import TOO_SOON
from harness.core.thresholds import OVERDUE, STUCK_OBSERVATIONS


def check(case: Case) -> CheckResult:
    evidence, control = case.evidence, case.evidence.control
    if control is None:
        return not_checked("that takes a control to compare with: give a --hold")
    if not control.all(events.Repeats):
        return not_checked("the control showed no observations that are arrays")
    usual = max(event.polls for event in control.all(events.Repeats))
    if usual >= STUCK_OBSERVATIONS:
        return not_checked("with no fault, too, observations stay the same for long")
    latest = {event.env: event for event in evidence.all(events.Repeats)}
    since = case.since
    still = [event for event in latest.values() if event.t > since and event.polls > usual]
    for event in still:
        if event.polls >= max(STUCK_OBSERVATIONS, OVERDUE * usual):
            reason = f"the observations of {event.runner} have stopped changing"
            return failed("corrupted", reason, looks=event.polls)
    if still and not case.finished:
        return not_checked(f"the observations of {still[0].runner} may have stopped", TOO_SOON)
    return passed("the observations change")
