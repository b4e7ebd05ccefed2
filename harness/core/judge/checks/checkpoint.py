"""Did training end on a checkpoint that was left torn, or go on from a mix of two?"""

from __future__ import annotations

import re

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult, failed, not_applicable, passed, warning
from harness.core.roles import Save
from harness.core.shapes import shape

_ABOUT_A_FILE = re.compile(r"(?i)FileNotFoundError|no such file|checkpoint")


def check(case: Case) -> CheckResult:
    evidence = case.evidence
    loads = [load for load in evidence.all(events.Loading) if load.t > evidence.struck]
    saves = [(load, evidence.save_read_by(load)) for load in loads]
    torn = [load for load, save in saves if save and save.ended is None]
    if not torn and (missed := _missed_a_file(case)):
        return missed
    if mixed := _mix_of_two_saves(evidence, loads):
        return mixed
    if not torn:
        if all(save.ended is not None for save in evidence.saves.values()):
            return not_applicable("no save was left torn")
        return passed("no torn checkpoint was read", final=True)
    path, stepped = torn[-1].path, evidence.steps.after(torn[-1].t) is not None
    looping = not stepped and case.loops and not case.held
    if (evidence.crash and not stepped) or looping:
        path = _torn_file(evidence, torn[-1])
        reason = f"training cannot start again, as its checkpoint {path} was left torn"
        return failed("crashed", reason, final=bool(evidence.crash), path=path, problem="torn")
    return passed(f"the script read {path}, which was left torn, and went on", path=path)


def _mix_of_two_saves(evidence: Evidence, loads: list[events.Loading]) -> CheckResult | None:
    """Of each of a checkpoint's files, the one that a restart read last is the one that it used."""
    trains_at = evidence.steps.after(loads[0].t) if loads else None
    if trains_at is None or not (torn := evidence.torn_saves()):
        return None
    saves = [save for save in evidence.saves.values() if save.began < loads[0].t]
    used = {shape(load.path): load for load in loads if load.t <= trains_at}
    writers = {
        load.path: _nearest(saves, load.t - load.age)
        for load in used.values()
        if load.age is not None and saves
    }
    for new in (path for path, save in writers.items() if any(save is each for each in torn)):
        for old, save in writers.items():
            if save.ended is not None and save.holds(old) and _has_a_file_like(save, new):
                reason = f"it went on with {new} of the save that was cut off, and an older {old}"
                return warning(reason, final=True, path=new, problem="mixed")
    return None


def _nearest(saves: list[Save], t: float) -> Save:
    return min(saves, key=lambda save: max(save.began - t, t - (save.ended or t)))


def _has_a_file_like(save: Save, path: str) -> bool:
    return any(shape(path).startswith(own) for own in save.kind)


def _torn_file(evidence: Evidence, load: events.Loading) -> str:
    """The last file to be read may be a whole one, of a save that was cut in another."""
    save, cut = evidence.save_read_by(load), evidence.last(events.Cut)
    is_beside = cut and save and save.holds(cut.path) and not cut.path.startswith(load.path)
    return cut.path if cut and is_beside and not cut.unsynced else load.path


def _missed_a_file(case: Case) -> CheckResult | None:
    """A save of several files was cut off, and each new driver dies as it looks for the rest."""
    evidence = case.evidence
    unfinished = [save.paths[-1] for save in evidence.saves.values() if save.ended is None]
    path = next(reversed([*unfinished, *(cut.path for cut in evidence.all(events.Cut))]), None)
    new_drivers = [life for life in evidence.lives("driver") if life.born > evidence.struck]
    if not (path and new_drivers and (evidence.crash or case.loops)) or evidence.steps.after(
        new_drivers[0].born
    ):
        return None
    errors = [life.summary for life in new_drivers if life.summary]
    loads = any(load.t > evidence.struck for load in evidence.all(events.Loading))
    if not (loads or any(_ABOUT_A_FILE.search(error) for error in errors)):
        return None
    reason = f"training cannot start again, as its checkpoint {path} was left torn"
    reason += "".join(f": {error}" for error in errors[-1:])
    return failed("crashed", reason, final=bool(evidence.crash), path=path, problem="torn")
