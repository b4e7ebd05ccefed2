"""Did training that started again keep what it had learnt?"""

from __future__ import annotations

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import losses, restarts, resumes, variables
from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult, failed, not_applicable, not_checked
from harness.core.judge.table import TOO_SOON
from harness.core.roles import Save
from harness.core.thresholds import LEAST_WAIT

UNSEEN = (
    "no update was seen; for a learner that is neither torch nor JAX, call "
    "harness.record_update(**state) after each update"
)
_NO_RESTART = not_applicable("no learner had to start again")


def check(case: Case) -> CheckResult:
    evidence = case.evidence
    again = restarts.of(evidence)
    if evidence.control is None:
        lacking = not_checked("that takes a control to compare with: give a --hold")
        return lacking if again else _NO_RESTART
    if again and evidence.plan.experiment.no_save and not evidence.saves_of_training():
        return not_checked(evidence.plan.experiment.no_save)
    if stall := variables.behind_a_stall(evidence):
        return stall
    if optimizers := variables.detached(evidence):
        why = f"training resumed, but lost {variables.described(optimizers)}"
        return failed("regressed", why, final=True, problem="detached")
    found = resumes.of(evidence)
    lost, unknown = _losses(case, found)
    fell_back = _fell_back(case, found)
    if reason := fell_back or _without(lost, evidence):
        # A learner that seems to have taken another's place may yet turn out to work beside it.
        sure = case.held or case.stop > max(x.start.t for x in found) + LEAST_WAIT
        # A crash would outrank it, so it is final only once training goes on.
        final = sure and case.back is not None and not case.relapses
        problem = {"problem": "torn" if evidence.torn_saves() else "resume"} if fell_back else {}
        return failed("regressed", reason, final=final, **problem)
    if (
        again
        and not resumes.learners_at_work(evidence)
        and variables.stands_for_a_learner(evidence)
    ):
        return variables.result(evidence, "training resumed with its arrays as they were saved")
    if variables.lost(evidence) and (found_lost := variables.result(evidence, "")).row:
        return found_lost
    doubt = _unseen(case) or _untraced(case, found, again) or _untold(unknown)
    if (doubt and not doubt.excused) or not (again and any(resume.leads for resume in found)):
        return doubt or _NO_RESTART
    allowed = f", but for {', '.join(loss.name for loss in lost)}" * bool(lost)
    rest = variables.result(evidence, f"training resumed with every part as it was saved{allowed}")
    return doubt if doubt and rest.status == "passed" else rest


def _unseen(case: Case) -> CheckResult | None:
    """Why the learner cannot be looked at."""
    snapshots = case.evidence.all(events.State)
    if unreadable := next(filter(None, (snapshot.unreadable for snapshot in snapshots)), None):
        return not_checked(f"some of the learnt state could not be read: {unreadable}")
    if resumes.learners_at_work(case.evidence):
        return None
    if save := _never_read(case):
        unread = f"the script was not seen to read {save.paths[0]} or another save"
        return not_checked(f"{unread}, so it may have lost all; {UNSEEN}", unread=True)
    return not_checked(UNSEEN, final=True)


def _untraced(case: Case, found: list[resumes.Resume], again: list[float]) -> CheckResult | None:
    """Why the learner after a restart cannot be held against the one before it."""
    evidence, leaders = case.evidence, [resume for resume in found if resume.leads]
    if not all(x.origin or resumes.kept_its_weights(evidence, x) for x in leaders):
        reason = "its weights match no save that was seen"
        return not_checked(f"{reason}; see that it loads its own checkpoint, and changes nothing")
    snapshots = resumes.learners_at_work(evidence)
    first, last = min(again, default=evidence.struck), max(again, default=evidence.struck)
    before = {(snapshot.pid, snapshot.shape) for snapshot in snapshots if snapshot.t < first}
    after = {(snapshot.pid, snapshot.shape) for snapshot in snapshots if snapshot.t >= first}
    followed = {(resume.former[-1].pid, resume.start.shape) for resume in leaders}
    gone = before - after - followed if again else set()
    if gone and {shape for _, shape in after} - {shape for _, shape in before}:
        reason = "it has another class of optimizer than before, or weights of other shapes"
        return not_checked(f"{reason}; build the same learner at each start")
    if before and (snapshots[-1].t < last or (gone and not leaders)):
        reason = f"the learner made no update after the {'restart' if again else 'fault'}"
        longer = "let the script train for longer" if case.finished else "raise --deadline"
        return not_checked(f"{reason}; {longer}", None if case.over else TOO_SOON)
    return None


def _untold(parts: list[str]) -> CheckResult | None:
    """Beside weights that came back, a part has lost no more than the script itself takes."""
    reason = f"with no fault, too, the script changes {', '.join(parts)} as much"
    if "weights" in parts:
        return not_checked(f"{reason}; strike later, when more has been learnt")
    return not_checked(reason, excused=True) if parts else None


def _never_read(case: Case) -> Save | None:
    """The newest save before a new driver that trains, if nothing was loaded since the fault."""
    evidence = case.evidence
    new_drivers = [x for x in evidence.lives("driver") if x.trains and x.born > evidence.struck]
    if not new_drivers or any(load.t > evidence.struck for load in evidence.all(events.Loading)):
        return None
    earlier = [save for save in evidence.saves_of_training() if save.began < new_drivers[0].born]
    return earlier[-1] if earlier else None


def _losses(case: Case, found: list[resumes.Resume]) -> tuple[list[losses.Loss], list[str]]:
    lost = losses.in_all(case.evidence)
    traced = (resume for resume in found if resume.origin)
    unknown = [name for resume in traced for name in losses.of(case.evidence, resume)[1]]
    return lost, list(dict.fromkeys(unknown))


def _fell_back(case: Case, found: list[resumes.Resume]) -> str | None:
    evidence = case.evidence
    for resume in found:
        if resume.from_scratch:
            saves = [save for save in evidence.saves_of_training() if save.began < resume.again]
            had = (
                f"though it had saved {saves[-1].paths[0]}" if saves else "as it had saved nothing"
            )
            return f"training started again from scratch, {had}"
        if resume.leads and (newest := resumes.passed_over(evidence, resume)):
            return f"training resumed from an older checkpoint than {newest.paths[0]}"
    return None


def _without(lost: list[losses.Loss], evidence: Evidence) -> str | None:
    if names := [loss.name for loss in lost if not variables.part_may_be_lost(loss, evidence)]:
        names += [each.name for each in variables.to_mend(evidence)]
    return f"training resumed, but lost {', '.join(names)}" if names else None
