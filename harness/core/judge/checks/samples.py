"""Do the steps reach the iterations? A sample that misses its timeout is thrown away."""

from __future__ import annotations

from harness.core.judge.case import Case
from harness.core.judge.check_results import (
    CheckResult,
    failed,
    not_applicable,
    not_checked,
    passed,
)


def check(case: Case) -> CheckResult:
    trainer = case.trainer
    if not trainer.iterates:
        return not_applicable("this script has no iterations that can be seen")
    if not case.progresses:
        return not_checked("no iteration finished")
    needed = case.census.named
    runners = [r for r in case.evidence.runners_of(trainer) if r in needed or not r.occasional]
    stepped = [runner for runner in runners if runner.steps.after(case.start)]
    if not stepped:
        return failed("starved", f"iterations finished {case.span}, with no steps{case.hint}")
    since = max(case.since, case.back or 0.0)
    seen = [each for each in trainer.deliveries if each.t > since]
    # An iteration that waits out its timeouts can be longer than the stretch that is looked at.
    seen = seen or [each for each in trainer.deliveries[-1:] if each.t > case.evidence.struck]
    if not seen:
        return not_checked("it cannot be seen whose samples arrive in time")
    arrived = {name for iteration in seen for name in iteration.arrived or ()}
    if not arrived:
        return failed("starved", f"runners step, but no sample arrived in time {case.span}")
    if late := [r.name for r in stepped if r.expected and r.name not in arrived]:
        return failed("degraded", f"no sample of {', '.join(late)} arrived in time {case.span}")
    return passed("the samples of every runner arrive")
