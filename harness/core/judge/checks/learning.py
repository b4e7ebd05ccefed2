"""Did training that started again keep what it had learnt?"""

from __future__ import annotations

from harness.core.history import events
from harness.core.judge import losses, resumes
from harness.core.judge.case import Case
from harness.core.judge.findings import Finding, failed, not_checked, passed, warning
from harness.core.judge.table import TOO_SOON
from harness.core.roles import Save

UNSEEN = (
    "no update was seen; for a learner that has no torch optimizer, call "
    "harness.record_update(**state) after each update"
)
#: A holder that seems to have taken another's place may yet turn out to work beside it.
_SURE_AFTER = 3.0


def check(case: Case) -> Finding:
    evidence = case.evidence
    if evidence.control is None:
        return not_checked("that takes a control to compare with: give a --hold")
    looks = evidence.all(events.State)
    if not looks and (save := _never_read(case)):
        unread = f"the script was started again, and was not seen to read {save.paths[0]}"
        return warning(f"{unread} or another save, so it may have lost all; {UNSEEN}", unread=True)
    if not looks:
        return not_checked(UNSEEN, final=True)
    found = resumes.of(evidence)
    lost, unknown = _losses(case, found)
    fell_back = _fell_back(case, found)
    if reason := fell_back or _without(lost, evidence.plan.allow_loss):
        sure = case.held or case.stop > max(x.start.t for x in found) + _SURE_AFTER
        # A crash would outrank it, so it is final only once training goes on.
        final = sure and case.back is not None and not case.relapses
        torn = any(save.ended is None for save in evidence.saves.values())
        problem = {"problem": "torn" if torn else "resume"} if fell_back else {}
        return failed("regressed", reason, final=final, **problem)
    if unreadable := next(filter(None, (look.unreadable for look in looks)), None):
        return not_checked(f"some of the learnt state could not be read: {unreadable}")
    if any(resume.leads and not resume.origin for resume in found):
        return not_checked("training started again from weights that match no save that was seen")
    if unknown:
        return not_checked(f"with no fault, too, the script changes {', '.join(unknown)} as much")
    if not any(look.t > evidence.struck and look.moment != "save" for look in looks):
        due = any(look.t < evidence.struck for look in looks) and not case.over
        return not_checked("no update was seen after the fault", TOO_SOON if due else None)
    if not any(resume.leads for resume in found):
        return passed("no learner had to start again")
    allowed = f", but for {', '.join(loss.name for loss in lost)}" * bool(lost)
    return passed(f"training resumed with every part as it was saved{allowed}")


def _never_read(case: Case) -> Save | None:
    """The newest save before a new driver that trains, if nothing was loaded since the fault."""
    evidence = case.evidence
    heirs = [x for x in evidence.lives("driver") if x.trains and x.born > evidence.struck]
    if not heirs or any(load.t > evidence.struck for load in evidence.all(events.Loading)):
        return None
    earlier = [save for save in evidence.saves_of_training() if save.began < heirs[0].born]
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


def _without(lost: list[losses.Loss], allowed: tuple[str, ...]) -> str | None:
    names = [loss.name for loss in lost if not loss.is_among(allowed)]
    return f"training resumed, but lost {', '.join(names)}" if names else None
