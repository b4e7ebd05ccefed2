"""Did a restart write a worse "best" model over a better one?"""

from __future__ import annotations

from harness.core.history import events
from harness.core.judge import variables
from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult, not_applicable, warning


def check(case: Case) -> CheckResult:
    compared = case.evidence.last(events.Compared)
    best = compared.worse_best if compared else None
    if best is None or variables.is_allowed(best.name, case.evidence):
        return not_applicable("no best model was seen to be written over")
    scores = f"{best.name} was {best.before:g} before the restart, and {best.after:g} after"
    return warning(f"it wrote a worse model over {best.path}: {scores}", final=True, problem="best")
