"""Was training whole again, and did that last for the whole hold time?"""

from __future__ import annotations

from harness.core.history import events
from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult, not_checked, passed
from harness.core.judge.table import TOO_SOON


def check(case: Case) -> CheckResult:
    if case.held:
        seconds = round(case.timing.settle, 1)
        return passed("every runner stepped again, and training went on", seconds=seconds)
    if case.evidence.lasting():
        return not_checked("the run ended while a fault still lasted; shorten its `for`", TOO_SOON)
    if case.back is None or not case.finished:
        reason = "the run ended before a recovery had held; lower `at`, or raise --deadline"
        return not_checked(reason, TOO_SOON)
    allowed = case.evidence.last(events.Allowance)
    if allowed and allowed.unnoticed and allowed.settle:
        reason = "the script ended before the loss of a service could show; let it train for longer"
        return not_checked(reason, TOO_SOON)
    return passed("every runner stepped again, and training ran to its end")
