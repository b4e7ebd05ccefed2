"""Did training end on a checkpoint that was left torn?"""

from __future__ import annotations

from harness.core.history import events
from harness.core.judge.case import Case
from harness.core.judge.findings import Finding, failed, not_applicable, passed


def check(case: Case) -> Finding:
    evidence = case.evidence
    loads = [load for load in evidence.all(events.Loading) if load.t > evidence.struck]
    saves = [(load, evidence.save_read_by(load)) for load in loads]
    torn = [load for load, save in saves if save and save.ended is None]
    if not torn and (missed := _missed_a_file(case)):
        return missed
    if not torn:
        if all(save.ended is not None for save in evidence.saves.values()):
            return not_applicable("no save was left torn")
        return passed("no torn checkpoint was read", final=True)
    path, stepped = torn[-1].path, evidence.steps.after(torn[-1].t) is not None
    looping = not stepped and case.loops and not case.held
    if (evidence.crash and not stepped) or looping:
        reason = f"training cannot start again, as its checkpoint {path} was left torn"
        return failed("crashed", reason, final=bool(evidence.crash), path=path, problem="torn")
    return passed(f"the script read {path}, which was left torn, and went on", path=path)


def _missed_a_file(case: Case) -> Finding | None:
    """A save of several files was cut off, and each new driver dies for want of one."""
    evidence = case.evidence
    cut = [save for save in evidence.saves.values() if save.ended is None]
    replacements = [life for life in evidence.lives("driver") if life.born > evidence.struck]
    wanting = [
        life for life in replacements if (life.summary or "").startswith("FileNotFoundError")
    ]
    if not (cut and wanting and evidence.crash) or evidence.steps.after(wanting[0].born):
        return None
    path = cut[-1].paths[-1]
    reason = f"training cannot start again, as its checkpoint {path} was left torn"
    return failed(
        "crashed", f"{reason}: {wanting[-1].summary}", final=True, path=path, problem="torn"
    )
