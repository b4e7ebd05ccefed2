"""Do as many runners work as should: by the settings, or as in the control at this point?"""

from __future__ import annotations

from harness.core import pools
from harness.core.judge import usual
from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult, failed, not_checked, passed
from harness.core.judge.table import TOO_SOON, UNPROVED
from harness.core.roles import Life, Runner
from harness.core.thresholds import BRIEFLY, MOMENT, MOSTLY

_NAMED = 5


def check(case: Case) -> CheckResult:
    if case.trainer.iterates and not case.progresses:
        return not_checked("no iteration finished")
    named = _by_name(case)
    if named.row or not case.census.pool_size:
        return named
    counted = None if case.finished else _by_count(case)
    ends = case.evidence.control and case.evidence.control.exited is not None
    return counted if counted and (counted.row or not ends) else _by_replacements(case)


def _by_name(case: Case) -> CheckResult:
    needed = case.census.named
    idle = [runner for runner in needed if runner.steps.after(case.start) is None]
    if idle and all(r.occasional and r.joins[-1:] > r.troubles[-1:] for r in idle):
        reason = f"{_names(idle)} started again, but was given no work by the deadline"
        return not_checked(f"{reason}; raise --deadline", TOO_SOON)
    if idle:
        return failed("degraded", f"{_names(idle)} took no step {case.span}{case.hint}")
    for runner in needed if case.finished else ():
        if runner.raised is not None and runner.steps.after(runner.raised) is None:
            return failed("degraded", f"{runner.name} raised, and took no step after that")
        # A runner can step early in the window, die, and still be missing when the script ends.
        for died in runner.deaths[-1:]:
            if not runner.steps.after(died) and case.went_on_after(died):
                return failed("degraded", f"{runner.name} died, and training ended without it")
    return passed("every runner steps", runners=len(needed))


def _by_count(case: Case) -> CheckResult:
    since, needed = case.since, case.census.pool_size
    size = pools.size_of(case.lives, since, case.stop, share=1 - MOSTLY)
    if size >= needed:
        return _unreplaced(case) or passed(
            "as many runners step as in the control", runners=size, control_runners=needed
        )
    first_joins = (runner.joins[0] for runner in case.trainees if runner.joins and not runner.spare)
    if _only_grows(case) and max(first_joins, default=0.0) > since:
        return not_checked("the script was still starting its workers; raise --deadline", TOO_SOON)
    idle = [runner for runner in case.trainees if not runner.steps.after(since)]
    idle = sorted(idle, key=lambda runner: not runner.troubles)[: needed - size]
    who = f"{_names(idle)} took no step {case.span}, so " if idle else ""
    reason = f"{who}{size} of the control's {needed} runners work{case.hint}"
    return _own_loss(case) or failed("degraded", reason, runners=size, control_runners=needed)


def _unreplaced(case: Case) -> CheckResult | None:
    """A control that was slow to start its workers shows too few. But it let none of them go."""
    lost = [life for life in _lost(case) if life.activity.total]
    replacements = [
        life for life in case.lives if life.activity.total and not _was_there(case, life)
    ]
    if not _only_grows(case) or len(replacements) >= len(lost):
        return None
    return failed("degraded", f"{lost[-1].name} was lost, and training went on without it")


def _only_grows(case: Case) -> bool:
    control = case.evidence.control
    return bool(control and pools.only_grows(control))


def _was_there(case: Case, life: Life) -> bool:
    """A spare that waited for its turn is older than the fault, and takes its first step after."""
    return life.activity.times[0] < case.evidence.struck


def _by_replacements(case: Case) -> CheckResult:
    """In a script that ends, workers finish one by one. But a lost one must be replaced."""
    evidence, control = case.evidence, case.evidence.control
    for life in _lost(case):
        hung = life.hurt and not life.activity.after(life.hurt)
        since = life.hurt if life.hurt and hung else life.ended + MOMENT
        size = pools.size_of(case.lives, since, case.stop, share=0)
        if control is None or not size:
            continue
        point = usual.same_point(evidence, min(since, life.ended))[0]
        peers = pools.lives_of(pools.trainees(control))
        if size < pools.size_of(peers, point, control.steps.last, share=BRIEFLY):
            reason = f"{life.name} was lost, and training went on without it"
            return _own_loss(case) or failed("degraded", reason)
    return passed("every runner that was lost had a replacement")


def _lost(case: Case) -> list[Life]:
    struck = case.evidence.struck
    return [
        life
        for life in case.lives
        if (life.died and life.ended >= struck)
        or (life.hurt and life.hurt >= struck and not life.activity.after(life.hurt))
    ]


def _own_loss(case: Case) -> CheckResult | None:
    """A worker that the control loses too, at the very same step, was not lost to the fault."""
    control = case.evidence.control
    lost = {life.activity.total for life in _lost(case) if not _was_replaced(case, life)}
    lives = control.lives("runner") if control else []
    theirs = {life.activity.total for life in lives if life.how in ("died", "dismissed")}
    if not lost or not lost.issubset(theirs):
        return None
    reason = "with no fault, too, a worker failed, and was not replaced, at the same step"
    return not_checked(f"{reason}; mend that first", UNPROVED)


def _was_replaced(case: Case, life: Life) -> bool:
    return case.evidence.runners[life.name].lives[-1] is not life


def _names(runners: list[Runner]) -> str:
    more = f" and {len(runners) - _NAMED} more" * (len(runners) > _NAMED)
    return ", ".join(runner.name for runner in runners[:_NAMED]) + more
