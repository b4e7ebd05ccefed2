"""Does the learner go on making updates, and do they still change the weights?"""

from __future__ import annotations

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import liveness
from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult, failed, not_checked, passed
from harness.core.judge.table import TOO_SOON
from harness.core.roles import UPDATES
from harness.core.thresholds import REPEATS


def check(case: Case) -> CheckResult:
    evidence, control = case.evidence, case.evidence.control
    if control is None:
        return not_checked("that takes a control to compare with: give a --hold")
    usual = control.progress[UPDATES].times
    if not usual:
        return not_checked("the control showed no updates")
    if not all(delivery.arrived for delivery in case.trainer.deliveries[-1:]):
        return not_checked("no samples arrive to make updates from")
    # A learner that starts again may warm up again, as the control did at first.
    since = case.stepping_since
    made = [t for t in evidence.progress[UPDATES].times if t > since]
    if waited := _too_long(case, made[-1] if made else since, usual):
        return failed("stalled", f"steps go on, but no update has been made for {waited}")
    waiting = None if case.finished else TOO_SOON
    if not made:
        return not_checked("no update was due between the recovery and the end", waiting)
    if unreadable := next(filter(None, (e.unreadable for e in evidence.all(events.State))), None):
        return not_checked(f"updates go on, but the weights could not be read: {unreadable}")
    return _changes(case, control, made[0], waiting)


def _changes(case: Case, control: Evidence, first: float, waiting: str | None) -> CheckResult:
    """`first` is the time of the first update since the recovery."""
    changes = [t for t in changes_in(case.evidence) if t > case.stepping_since]
    usual = changes_in(control)
    if not usual:
        return not_checked("updates go on, but the control's changed none of the sampled weights")
    if waited := _too_long(case, changes[-1] if changes else first, usual):
        return failed("stalled", f"updates go on, but have not changed the weights for {waited}")
    if not changes:
        return not_checked("too few updates were seen to compare", waiting)
    if waited := _one_that_stopped(case, control, first):
        reason = f"updates go on, but one optimizer has not changed its weights for {waited}"
        return failed("stalled", reason)
    return passed("updates go on, and change the weights")


def _one_that_stopped(case: Case, control: Evidence, since: float) -> liveness.Wait | None:
    """Such as an actor's, while the critic's goes on. One of a new shape may stand in for it."""
    usual, seen = ({x.shape for x in run.all(events.State)} for run in (control, case.evidence))
    for shape in sorted(usual) if len(usual) > 1 and seen <= usual else ():
        times, last = changes_in(control, shape), max([since, *changes_in(case.evidence, shape)])
        if len(times) >= REPEATS and (waited := _too_long(case, last, times)):
            return waited
    return None


def changes_in(run: Evidence, shape: str | None = None) -> list[float]:
    """When a snapshot found some learner's weights other than they had been."""
    times = []
    for snapshots in run.snapshots.values():
        seen = [x for x in snapshots if x.moment != "load" and shape in (None, x.shape)]
        for one, other in zip(seen, seen[1:]):
            names = [name for name in other.parts if name.startswith("weights")]
            names = names or list(other.parts) * other.late
            if other.moment != "start" and any(one.parts.get(n) != other.parts[n] for n in names):
                times.append(other.t)
    return sorted(times)


def _too_long(case: Case, last: float, usual: list[float]) -> liveness.Wait | None:
    assert case.evidence.control is not None
    wait = liveness.Wait.between(case.evidence.steps, last, case.stop)
    return wait if wait.exceeds(liveness.longest_for(case.evidence.control.steps, usual)) else None
