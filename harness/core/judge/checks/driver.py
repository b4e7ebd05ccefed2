"""Is the program that trains still there, or has another taken its place?"""

from __future__ import annotations

from harness.core.history import events
from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult, failed, passed
from harness.core.thresholds import REPEATS


def check(case: Case) -> CheckResult:
    evidence = case.evidence
    drivers = evidence.lives("driver")
    ended = [life for life in drivers if not life.alive and life.ended >= evidence.struck]
    deaths = [life for life in ended if life.died]
    # One that catches its error and exits has failed too, if it never got as far as training.
    again = [x for x in ended if x.born >= evidence.struck and (x.died or not x.trains)]
    loops = 1 + len(again) >= REPEATS or any(life.died for life in again)
    restarts = max(len(again) * loops, len(evidence.all(events.Launched)) - 1)
    loop = f"; it is a loop, as it failed again after {_times(restarts)}" * bool(restarts)
    if evidence.crash:
        return failed("crashed", evidence.crash + loop, final=True)
    # What runs after training has ended well may be its evaluation, or its upload.
    failures = ended if loops and evidence.exited is None else deaths
    lost = max((life.ended for life in failures if life.trains), default=None)
    replacements = (life for life in drivers if life.trains and not life.died)
    if lost is not None and not any(life.ended > lost for life in replacements):
        last = (deaths or ended)[-1]
        how = f"(pid {last.pid}) {last.how}" if last.summary is None else f"raised {last.summary}"
        if restarts and not loops and evidence.exited is None:
            loop = ", and what was started in its place has not trained"
        return failed("crashed", f"{last.name} {how}{loop}", final=evidence.exited is not None)
    launches = len(evidence.all(events.Launched))
    if deaths:
        took_over = "the driver died, and a new one took over"
        return passed(took_over, deaths=len(deaths), launches=launches)
    if launches > 1:
        return passed("the command exited, and was started again", launches=launches)
    return passed("the driver did not fail")


def _times(restarts: int) -> str:
    return "its restart" if restarts == 1 else f"each of {restarts} restarts"
