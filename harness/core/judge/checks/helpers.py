"""Are the script's other processes, threads and tasks still at work, such as its learner?"""

from __future__ import annotations

from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult, failed, not_applicable, passed
from harness.core.roles import Life


def check(case: Case) -> CheckResult:
    evidence, control = case.evidence, case.evidence.control
    if control is None:
        return not_applicable("the built-in workload starts none of its own")
    stepping = {runner.pool for each in (evidence, control) for runner in each.runners.values()}
    works: dict[str, list[Life]] = {}
    for life in evidence.lives("helper"):
        if life.work not in stepping:
            works.setdefault(life.work, []).append(life)
    for work, lives in works.items():
        if reason := _died(case, work, lives) or _missing(case, work, lives):
            return failed("degraded", reason, work=work)
    if not works:
        return not_applicable("the script has no other process, thread or task")
    return passed("no other process, thread or task of the script's was lost", kinds=len(works))


def _died(case: Case, work: str, lives: list[Life]) -> str | None:
    evidence = case.evidence
    assert evidence.control is not None
    if any(life.died and life.work == work for life in evidence.control.lives("helper")):
        return None
    if any(life.born >= evidence.struck for life in lives):
        return None
    for life in lives:
        if life.died and life.ended >= evidence.struck and case.went_on_after(life.ended):
            how = f" of {life.summary}" if life.summary else ""
            return f"{work} died{how}, and was not replaced"
    return None


def _missing(case: Case, work: str, lives: list[Life]) -> str | None:
    """It may also have left quietly, or wait for something that never comes."""
    if case.finished or not case.usual:
        return None
    since = case.since
    there = [life for life in lives if life.ended > since]
    usually = min(len(stretch.steady("helper", work)) for stretch in case.usual)
    if len(there) < usually:
        return f"{work} has ended, though in the control it goes on"
    busy = min(sum(map(each.was_busy, each.steady("helper", work))) for each in case.usual)
    if sum(not life.asleep(since) for life in there) < busy:
        return f"{work} has not run for {case.stop - since:.0f} s, though in the control it is busy"
    return None
