"""Does training go on with weights that are not finite, or has it saved such weights?"""

from __future__ import annotations

from pathlib import PureWindowsPath

from harness.core.evidence import Evidence
from harness.core.history.events import State
from harness.core.judge import resumes
from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult, failed, not_checked, passed
from harness.core.judge.checks.learning import UNSEEN
from harness.core.judge.table import TOO_SOON
from harness.core.roles import Save
from harness.core.shapes import shape
from harness.core.thresholds import REPEATS


def check(case: Case) -> CheckResult:
    evidence, control = case.evidence, case.evidence.control
    if control is None:
        return not_checked("that takes a control to compare with: give a --hold")
    seen = [
        [
            snapshot
            for snapshot in snapshots
            if snapshot.moment not in ("save", "load") and snapshot.t > evidence.struck
        ]
        for snapshots in evidence.snapshots.values()
    ]
    spoilt = not all(map(_is_finite, evidence.all(State)))
    if spoilt and _spoils_itself(evidence, control):
        return not_checked("with no fault, too, the weights are not finite; mend that first")
    if found := spoilt and (_in_training(case, seen) or _in_saves(evidence)):
        return found
    learners = resumes.learners_at_work(evidence)
    if unreadable := next(
        filter(None, (snapshot.unreadable for snapshot in evidence.all(State))), None
    ):
        return not_checked(f"some of the learnt state could not be read: {unreadable}")
    if not (learners or resumes.learners_at_work(control)):
        return not_checked(UNSEEN)
    if not any(snapshot.t > evidence.struck for snapshot in learners):
        return not_checked("no weights were seen after the fault")
    return passed("the sampled weights are finite")


def _spoils_itself(evidence: Evidence, control: Evidence) -> bool:
    """A control that was spoilt from its start may have resumed from what this run saved."""
    usual = list(map(_is_finite, control.all(State)))
    before = [
        _is_finite(snapshot) for snapshot in evidence.all(State) if snapshot.t < evidence.struck
    ]
    return not all(usual) and (usual[0] or not before or not all(before))


def _in_training(case: Case, seen: list[list[State]]) -> CheckResult | None:
    evidence = case.evidence
    latest = [snapshots[-1] for snapshots in seen if snapshots]
    starts = [snapshot for snapshot in evidence.all(State) if snapshot.moment == "start"]
    for *earlier, last in filter(None, seen):
        newest = max(latest, key=lambda snapshot: snapshot.t)
        relieved = any(start.shape == last.shape and start.t > last.t for start in starts)
        if _is_finite(last) or relieved or (last.t < case.start and last.pid != newest.pid):
            continue
        # Once is not enough, as a script may notice, and go back to its checkpoint.
        lasting = len(earlier) >= REPEATS - 1 and not any(map(_is_finite, earlier[1 - REPEATS :]))
        if (case.finished and not evidence.crash) or (lasting and last.t > case.recent):
            return failed("corrupted", "training goes on with weights that are not finite")
        return not_checked("the weights were not finite when last seen", TOO_SOON)
    return None


def _in_saves(evidence: Evidence) -> CheckResult | None:
    """A restart would go on from such a checkpoint, however well this process is by now."""
    saves = evidence.saves_of_training()
    spoilt = [save for save in saves if _is_spoilt(evidence, save)]
    healthy = [save for save in saves if save not in spoilt]
    # A file of another name than the usual checkpoints is a dump of what went wrong.
    usual = [*healthy, *(evidence.control.saves_of_training() if evidence.control else ())]
    for save in spoilt:
        replaced = any(x.began > save.began and set(x.paths) >= set(save.paths) for x in healthy)
        if not replaced and (not usual or any(_names(save) & _names(other) for other in usual)):
            reason = f"the checkpoint {save.paths[0]} holds weights that are not finite"
            return failed("corrupted", reason, path=save.paths[0])
    return None


def _is_spoilt(evidence: Evidence, save: Save) -> bool:
    for snapshots in evidence.snapshots.values():
        last = next(
            (snapshot for snapshot in reversed(snapshots) if snapshot.t <= (save.ended or 0.0)),
            None,
        )
        if last and not _is_finite(last) and resumes.save_of(evidence, last) is save:
            return True
    return False


def _names(save: Save) -> set[str]:
    return {shape(PureWindowsPath(path).name) for path in save.paths}


def _is_finite(snapshot: State) -> bool:
    return all(part.finite for part in snapshot.parts.values())
