"""Does the learner go on making updates, and do they still change the weights?"""

from __future__ import annotations

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import liveness
from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult, failed, not_checked, passed
from harness.core.judge.table import TOO_SOON
from harness.core.roles import UPDATES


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
    changes, usual = [t for t in changes_in(evidence) if t > since], changes_in(control)
    if not usual:
        return not_checked("updates go on, but the control's changed none of the sampled weights")
    if waited := _too_long(case, changes[-1] if changes else made[0], usual):
        return failed("stalled", f"updates go on, but have not changed the weights for {waited}")
    if not changes:
        return not_checked("too few updates were seen to compare", waiting)
    return passed("updates go on, and change the weights")


def changes_in(run: Evidence) -> list[float]:
    """When a snapshot found some learner's weights other than they had been."""
    times = []
    for snapshots in run.snapshots.values():
        seen = [snapshot for snapshot in snapshots if snapshot.moment != "load"]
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
