"""Does the trainer's counter go up: its iterations, or else its steps or updates?"""

from __future__ import annotations

from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult, failed, not_checked, passed
from harness.core.judge.table import TOO_SOON
from harness.core.roles import ITERATIONS, STEPS, UPDATES
from harness.core.thresholds import CHANCE, MOMENT

#: By the counter: that it goes up, and that it does not.
_WORDS = {
    ITERATIONS: ("iterations finish", "no iteration finished"),
    STEPS: ("workers take steps", "no worker took a step"),
    UPDATES: ("updates are made", "no update was made"),
}


def check(case: Case) -> CheckResult:
    iterates = case.trainer.iterates
    goes_on, silent = _WORDS[ITERATIONS if iterates else case.evidence.plan.measured.progress]
    if case.progresses:
        return passed(goes_on)
    usual_wait = CHANCE * case.timing.pace if iterates else max(MOMENT, CHANCE * case.timing.pause)
    died = case.evidence.exited is not None and any(runner.deaths for runner in case.trainees)
    if case.stop - case.start < usual_wait and not died and (case.finished or iterates):
        reason = f"too little time was left after the fault for an iteration ({case.span})"
        return not_checked(f"{reason}; lower `at`, or raise --deadline", TOO_SOON)
    return failed("stalled", f"{silent} {case.span}{case.hint}")
