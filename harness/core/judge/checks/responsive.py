"""Does the driver still run? Its workers can step on while nothing takes what they make."""

from __future__ import annotations

from harness.core.judge import usual
from harness.core.judge.case import Case
from harness.core.judge.check_results import (
    CheckResult,
    failed,
    not_applicable,
    not_checked,
    passed,
)


def check(case: Case) -> CheckResult:
    evidence = case.evidence
    drivers = [life for life in evidence.lives("driver") if life.trains and life.alive]
    if case.finished or not drivers:
        return not_applicable("no driver was left to look at")
    for firing in evidence.firings:
        fault = evidence.faults[firing.fault]
        for_good = fault.kind in ("freeze", "block") and not firing.lasting
        struck = any(life.pid in firing.pids for life in drivers)
        if for_good and struck and getattr(fault, "target", None) == "driver":
            return failed("stalled", f"the driver is still held by {fault}")
    if not case.usual or not all(map(_was_busy, case.usual)):
        return not_checked("the control does not show that the driver has regular work")
    if all(life.asleep(case.since) for life in drivers):
        waited = f"the driver has not run for {case.stop - case.since:.0f} s"
        return failed("stalled", f"{waited}, though in the control it runs all the time")
    return passed("the driver runs")


def _was_busy(stretch: usual.Stretch) -> bool:
    drivers = stretch.steady("driver")
    return any(map(stretch.was_busy, drivers))
