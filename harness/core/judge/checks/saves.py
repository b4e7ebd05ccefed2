"""After a restart, or a save that failed, does training save again?"""

from __future__ import annotations

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import liveness, resumes
from harness.core.judge.case import Case
from harness.core.judge.check_results import (
    CheckResult,
    failed,
    not_applicable,
    not_checked,
    passed,
)
from harness.core.judge.table import TOO_SOON


def check(case: Case) -> CheckResult:
    evidence, control = case.evidence, case.evidence.control
    if control is None:
        return not_applicable("the built-in workload saves only for faults that need it to")
    if unread := _torn_and_unread(evidence):
        return not_checked(f"no restart reads {unread}; strike a checkpoint, with path=GLOB")
    before = [t for t in _times(evidence) if t < evidence.struck]
    if not (before or _times(control)):
        return not_applicable("no save was seen with no fault")
    if not _was_disturbed(evidence):
        return not_applicable("nothing that saves was struck, or started again")
    usual = liveness.longest_for(control.steps, _times(control))
    if not _times(control):
        usual = liveness.longest_for(evidence.steps, before, evidence.struck)
    since = case.stepping_since
    if any(t > since for t in _times(evidence)):
        return passed("training saves again")
    wait = liveness.Wait.between(evidence.steps, since, case.stop)
    if wait.exceeds(usual):
        return failed("stalled", f"steps go on, but no save has been finished for {wait}")
    if case.finished:
        return not_checked("the script ended before its next save was due", excused=True)
    if usual.seconds > case.timing.deadline:
        wait_for = f"give a --deadline of over {usual.seconds:.0f} s"
        return not_checked(f"no save was due between the recovery and the end; {wait_for}")
    return not_checked("the run ended before the next save; raise --deadline", TOO_SOON)


def _torn_and_unread(evidence: Evidence) -> str | None:
    """To survive that says nothing of the checkpoints."""
    tears = (f for f in evidence.faults if f.on == "save" and f.kind not in ("freeze", "preempt"))
    cuts = [cut for cut in evidence.all(events.Cut) if not cut.unsynced]
    return cuts[0].path if any(tears) and cuts and all(cut.unread for cut in cuts) else None


def _times(run: Evidence) -> list[float]:
    return [save.began for save in run.whole_saves()]


def _was_disturbed(evidence: Evidence) -> bool:
    drivers = [life.born for life in evidence.lives("driver") if life.trains]
    again = [*drivers, *(load.t for load in evidence.all(events.Loading))]
    struck = any(fault.on == "save" for fault in evidence.faults)
    return struck or bool(resumes.of(evidence)) or any(t > evidence.struck for t in again)
