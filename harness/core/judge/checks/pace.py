"""Does each runner keep at least half of the control's pace, once load is allowed for?"""

from __future__ import annotations

from harness.core.history import events
from harness.core.judge import usual
from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult, failed, not_checked, passed
from harness.core.thresholds import CHANCE, MOMENT, SHORTEST_HOLD_FOR_PACE


def check(case: Case) -> CheckResult:
    if not case.usual or case.timing.settle < SHORTEST_HOLD_FOR_PACE:
        return not_checked(f"that takes a --hold of at least {SHORTEST_HOLD_FOR_PACE:g} s")
    if case.evidence.endless():
        return not_checked("a fault that fires for ever slows training by itself")
    # The end of a script is no time to measure, as its workers are finishing.
    stop = max([case.back or 0.0, *(life.activity.last for life in case.lives)])
    stop = min(stop, case.stop) if case.finished else case.stop
    start = max(stop - case.length, case.back or stop)
    if not (case.held or case.finished) or stop - start < MOMENT:
        return not_checked("training was not whole for long enough to measure it")
    now = usual.paces_of(case.lives, start, stop, case.timing.pause)
    shares = _shares(case, now)
    if not shares:
        return not_checked("the control has no steps to compare at this point")
    share, who = min(shares)
    if CHANCE * share >= 1:
        return passed("every runner keeps at least half of its usual pace", share=round(share, 2))
    slow = f"{who} runs at {share:.0%} of the control's pace"
    if CHANCE * share * _most_slowdown(case, start, stop, now, shares) >= 1:
        return not_checked(f"{slow}, which the load on the machine could explain")
    return failed("degraded", slow, share=round(share, 3))


def _shares(case: Case, now: usual.Paces) -> list[tuple[float, str]]:
    """Each pace over the control's. Workers are not alike, so they are paired by their ranks."""
    usual_paces = [stretch.paces for stretch in case.usual if stretch.paces.together]
    shares = []
    if usual_paces and len(case.evidence.trainers) == 1 and not case.finished:
        shares.append((now.together / min(paces.together for paces in usual_paces), "training"))
    for rank, (pace, life) in enumerate(now.each):
        peers = [p.each[: rank + 1][-1][0] for p in usual_paces if p.each]
        if slowest := min(peers, default=0.0):
            shares.append((pace / slowest, life.name))
    return shares


def _most_slowdown(
    case: Case, start: float, stop: float, now: usual.Paces, shares: list[tuple[float, str]]
) -> float:
    """The greatest factor by which waiting for a processor can have slowed a runner."""
    # Load slows all runners alike, give or take a core.
    bounds = [CHANCE / min(1.0, max(shares)[0] or 1e-9)] if now.each[1:] else []
    weighed = [each for each in case.evidence.all(events.Activity) if each.ran is not None]
    # Each tells of the time since the one before, so the last may have to stand for the stretch.
    if polls := [each for each in weighed if each.t > start] or weighed[-1:]:
        ran, waited = sum(e.ran or 0.0 for e in polls), sum(e.waited or 0.0 for e in polls)
        # Work takes longer by no more than this, and sleep takes no longer at all.
        bounds.append((ran + waited) / ran if ran else 1.0)
        # Nor can more time have been lost than was waited. A short life's waits may be missed.
        seconds = polls[-1].t - max([case.evidence.struck, *(e.t for e in weighed[: -len(polls)])])
        if waited < seconds and not any(start < life.ended < stop for life in case.lives):
            bounds.append(seconds / (seconds - waited))
    return min(bounds, default=float("inf"))
