"""Did training go on with wrong data? Only steps that pass the proxy can show it."""

from __future__ import annotations

from harness.core.history import events
from harness.core.judge.case import Case
from harness.core.judge.check_results import (
    CheckResult,
    failed,
    not_applicable,
    not_checked,
    passed,
)


def check(case: Case) -> CheckResult:
    if corrupted := case.evidence.first(events.Corrupted):
        return failed("corrupted", corrupted.reason, final=True)
    applied = case.evidence.last(events.Applied)
    if not (applied or any(fault.family == "network" for fault in case.evidence.faults)):
        return not_applicable("no step passed through the proxy")
    if doubt := applied.unchecked if applied else "no step passed through the proxy":
        return not_checked(doubt, final=True)
    return passed("no episode went on after a step that the trainer never saw", final=True)
