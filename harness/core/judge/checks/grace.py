"""Did a pre-empted script use its grace to save, and then ask to be started again?"""

from __future__ import annotations

from harness.core.history import events
from harness.core.judge import figures
from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult, not_applicable, passed, warning


def check(case: Case) -> CheckResult:
    seen = figures.preemption(case.evidence)
    if seen is None:
        return not_applicable("the job was not pre-empted")
    # Until training is back, it may yet turn out to resume from another file.
    final = case.back is not None or case.finished or bool(case.evidence.crash)
    if seen["saved"] and any(
        e.after == "exit status 0" for e in case.evidence.all(events.Launched)
    ):
        reason = (
            "the pre-empted script saved, and exited 0. A Kubernetes Job takes that for finished "
            "work, and does not start it again: exit with another status"
        )
        return warning(reason, final=final, problem="notice")
    if seen["saved"]:
        return passed(f"it had saved {seen['seconds']:g} s after the signal", final=final)
    how = "was killed before it had saved" if seen["killed"] else "exited without saving"
    return warning(
        f"the pre-empted script {how}: save when the signal comes", final=final, problem="notice"
    )
