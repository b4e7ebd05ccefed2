"""Which checks a run owes: those of what its faults put at risk.

Nothing having failed is not enough for `recovered`. An owed check that could not tell makes the
run inconclusive, unless the user has allowed that by its name.
"""

from __future__ import annotations

from collections.abc import Callable

import attrs

from harness.core.judge import restarts
from harness.core.judge.case import Case
from harness.core.judge.check_results import NOT_CHECKED, CheckResult
from harness.core.judge.table import TOO_SOON, UNCHECKED


def _restarted(case: Case) -> bool:
    return bool(restarts.of(case.evidence))


def _gave_nan(case: Case) -> bool:
    return any(fault.kind == "nan" for fault in case.evidence.faults)


def _struck_the_learner(case: Case) -> bool:
    faults = case.evidence.faults
    return any(f.on == "update" or getattr(f, "target", None) == "learner" for f in faults)


def _struck_a_save(case: Case) -> bool:
    return any(fault.on == "save" for fault in case.evidence.faults)


def _replaced_a_runner(case: Case) -> bool:
    return any(life.born > case.evidence.struck for life in case.lives)


#: By the check's name: when it is owed, and that in words.
_OWED: dict[str, tuple[Callable[[Case], bool], str]] = {
    "learning": (_restarted, "training started again"),
    "weights": (_gave_nan, "training was given a NaN"),
    "updates": (_struck_the_learner, "the learner was struck"),
    "saves": (_struck_a_save, "a save was struck"),
    "following": (_replaced_a_runner, "a runner was replaced"),
}


def applied(case: Case, name: str, result: CheckResult) -> CheckResult:
    """A check's last result, with what follows if it was owed and could not tell."""
    if name not in _OWED or result.status != NOT_CHECKED or result.excused:
        return result
    is_owed, why = _OWED[name]
    if result.row != TOO_SOON and not is_owed(case):
        return result
    allowed = name in case.evidence.plan.experiment.allow_unchecked
    told = {"owed": why if is_owed(case) else "it was due", "allowed": allowed}
    row = None if allowed else result.row or UNCHECKED
    return attrs.evolve(result, row=row, evidence={**result.evidence, **told})
