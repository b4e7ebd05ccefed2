"""If training ended with no error, was that its normal end, or did it give up?"""

from __future__ import annotations

from harness.core import pools
from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import recovery
from harness.core.judge.case import Case
from harness.core.judge.check_results import (
    CheckResult,
    failed,
    not_applicable,
    not_checked,
    passed,
    warning,
)
from harness.core.judge.table import UNPROVED
from harness.core.roles import ITERATIONS, RESETS
from harness.core.thresholds import ABOUT_AS_FAR, ALL_THE_WAY, MOMENT, SAME_TIME


def check(case: Case) -> CheckResult:
    evidence, control = case.evidence, case.evidence.control
    if evidence.finished is None:
        if case.on_detour:
            return warning("steps go on, but from other code than before: is it still training?")
        return not_applicable("the script did not end")
    if evidence.crash or control is None:
        return not_applicable("there is no normal end to compare")
    fired = recovery.last_firing(evidence)
    went_on = case.back is not None or any(
        life.activity.after(fired + MOMENT) for life in case.lives
    )
    resumed = went_on and not case.on_detour
    if control.finished is not None:
        share = ABOUT_AS_FAR if resumed else ALL_THE_WAY
        far = any(0 < share * b <= a for a, b in zip(_progress(evidence), _progress(control)))
        if far or (resumed and _took_as_long(evidence, control)):
            return passed("the script reached its normal end, as the control did")
    steps, usual_steps = evidence.steps.total, control.steps.total
    if evidence.all(events.Reused):
        reason = "the script ended sooner than its control, whose files it may have resumed from"
        return not_checked(f"{reason}: give each run its own folder with {{run}}", UNPROVED)
    more = "at least " * (control.finished is None)
    how = "stopped training" if evidence.exited is None else "exited 0"
    reason = f"the script gave up and {how} after {steps} steps; the control took {more}"
    return failed("crashed", f"{reason}{usual_steps}", steps=steps, control_steps=usual_steps)


def _progress(evidence: Evidence) -> list[int]:
    """By each measure that a script may stop at."""
    runners = pools.trainees(evidence)
    steps = [runner.steps.total for runner in runners]
    others = [evidence.progress[name].total for name in (RESETS, ITERATIONS)]
    return [sum(steps), max(steps, default=0), *others]


def _took_as_long(evidence: Evidence, control: Evidence) -> bool:
    """A script that stops by the clock may count from its own start, or from its first step."""

    def lengths(run: Evidence) -> list[float]:
        launches = [event.t for event in run.all(events.Launched)[:1]]
        return [(run.finished or 0.0) - start for start in (run.first_step or 0.0, *launches)]

    slack = SAME_TIME * lengths(control)[0]
    return any(abs(a - b) <= slack for a, b in zip(lengths(evidence), lengths(control)))
