"""Did a pre-empted script use its grace to save?"""

from __future__ import annotations

from harness.core.judge import figures
from harness.core.judge.case import Case
from harness.core.judge.findings import Finding, not_applicable, passed, warning


def check(case: Case) -> Finding:
    seen = figures.preemption(case.evidence)
    if seen is None:
        return not_applicable("the job was not pre-empted")
    if seen["saved"]:
        return passed(f"it had saved {seen['seconds']:g} s after the signal", final=True)
    how = "was killed before it had saved" if seen["killed"] else "exited without saving"
    return warning(
        f"the pre-empted script {how}: save when SIGTERM comes", final=True, problem="notice"
    )
