"""Do the weights that each runner acts with still follow the learner's?"""

from __future__ import annotations

from harness.core import pools
from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import liveness, stale_weights
from harness.core.judge.case import Case
from harness.core.judge.check_results import (
    CheckResult,
    failed,
    not_applicable,
    not_checked,
    passed,
)
from harness.core.judge.checks.updates import changes_in
from harness.core.judge.table import TOO_SOON, rank
from harness.core.roles import Life
from harness.core.thresholds import REPEATS


def check(case: Case) -> CheckResult:
    evidence, control = case.evidence, case.evidence.control
    if stale := stale_weights.result(evidence):
        return stale
    peers = _seen(control, pools.lives_of(pools.trainees(control))) if control else {}
    if not any(peers.values()):
        return not_applicable("no runner of the control acts with changing torch weights")
    usual = liveness.Wait.longest(
        liveness.longest_for(x.activity, times) for x, times in peers.items()
    )
    learnt = changes_in(evidence)
    lives = _seen(evidence, [life for life in case.lives if life.activity.after(case.recent)])
    # If a runner of the control kept its weights, this run's may be meant to.
    expected = all(peers.values()) and not case.finished
    if not lives:
        return _not_yet(case, "no runner's weights were seen after the fault", expected)
    resumed, found = case.stepping_since, []
    for life, times in lives.items():
        since = max([*life.activity.times[:1], *times[-1:], resumed])
        wait = liveness.Wait.between(life.activity, since, life.activity.last)
        # A runner is held only to changes that it has had the chance to be given.
        due = not learnt or sum(t > since for t in learnt) >= REPEATS
        if due and wait.exceeds(usual):
            return failed("degraded", f"{life.name} has acted with the same weights for {wait}")
        if due and wait.exceeds(usual, times=1) and not case.finished:
            found.append(not_checked(f"{life.name} has had no new weights for {wait}", TOO_SOON))
        elif not any(t > resumed for t in times):
            reason = f"{life.name} has not been seen to take new weights since the fault"
            found.append(_not_yet(case, reason, expected and life.ended > case.stop))
    follow = passed("each runner's weights follow the learner's", runners=len(lives))
    return min(found, key=lambda result: (rank(result), result.excused), default=follow)


def _not_yet(case: Case, reason: str, expected: bool) -> CheckResult:
    if not expected:
        return not_checked(reason, excused=True)
    return not_checked(f"{reason}; raise --deadline", None if case.over else TOO_SOON)


def _seen(run: Evidence, lives: list[Life]) -> dict[Life, list[float]]:
    """For each life whose weights were seen, when they had changed."""
    digests: dict[str, list[events.Acting]] = {}
    for digest in run.all(events.Acting):
        digests.setdefault(digest.runner, []).append(digest)
    found = {}
    for life in lives:
        if own := [each for each in digests.get(life.name, ()) if life.born < each.t < life.ended]:
            found[life] = [b.t for a, b in zip(own, own[1:]) if a.weights != b.weights]
    return found
