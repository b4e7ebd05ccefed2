"""What the snapshots around a restart, and the trials after it, show of the script's variables."""

from __future__ import annotations

import fnmatch
import re
from typing import Any

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.history.events import Variable
from harness.core.judge import familiar_names, losses, resumes
from harness.core.judge.check_results import CheckResult, failed, not_checked, passed, warning
from harness.core.judge.snapshots import owners_of
from harness.core.units import show_some

_NOT_EXACTLY = (
    "--exact needs the first updates after the save, and they were not seen; strike later after it"
)
_NOT_TRIED = events.Tried(untried="no restart trial was made")


def _suspects(evidence: Evidence) -> list[Variable]:
    if not (compared := evidence.last(events.Compared)):
        return []
    left_out = {*compared.doubtful, *_tried(evidence).in_flight}
    return [each for each in compared.suspects if each.name not in left_out]


def _tried(evidence: Evidence) -> events.Tried:
    return evidence.last(events.Tried) or _NOT_TRIED


def lost(evidence: Evidence) -> list[Variable]:
    """Those that were proved to matter; or, if restarts do not repeat, that are known to."""
    suspects, tried = _suspects(evidence), _tried(evidence)
    if found := detached(evidence):
        return found
    if from_scratch(evidence) or _passed_over(evidence):
        return _built_up_arrays(suspects)
    if not tried.repeats:
        return [each for each in suspects if _is_known_to_matter(each)]
    proved = [each for each in suspects if each.name in tried.proved]
    proved = [each for each in proved if set(tried.proved).isdisjoint(owners_of(each.name))]
    # The local of an inner call has its function's name before its own.
    outer = [each for each in proved if not re.fullmatch(r".+:\w+", each.name)]
    courses = [each.course for each in outer if each.course]
    return [each for each in proved if each in outer or each.course not in courses]


def need_no_trial(evidence: Evidence) -> bool:
    return bool(detached(evidence) or from_scratch(evidence) or _passed_over(evidence))


def behind_a_stall(evidence: Evidence) -> CheckResult | None:
    """What it lost says why its updates stalled, and the stall is still the verdict."""
    compared = evidence.last(events.Compared)
    if not (compared and compared.stall and (found := lost(evidence))):
        return None
    return failed("stalled", f"{compared.stall}; it lost {described(found)}", final=True)


def detached(evidence: Evidence) -> list[Variable]:
    compared = evidence.last(events.Compared)
    return compared.detached if compared else []


def _passed_over(evidence: Evidence) -> str | None:
    compared = evidence.last(events.Compared)
    return compared.passed_over if compared else None


def _is_known_to_matter(variable: Variable) -> bool:
    is_familiar = familiar_names.part_of(variable) is not None and variable.builds_up
    return (variable.kind == "model" and not variable.is_passing) or is_familiar


def _built_up_arrays(variables: list[Variable]) -> list[Variable]:
    return [each for each in variables if each.kind in ("array", "model") and each.builds_up]


def from_scratch(evidence: Evidence) -> bool:
    """For a learner that no framework shows: of the arrays that it builds up, none came back."""
    compared = evidence.last(events.Compared)
    if compared is None or resumes.learners_at_work(evidence):
        return False
    return not compared.restored and bool(_built_up_arrays(compared.suspects))


def stands_for_a_learner(evidence: Evidence) -> bool:
    """Whether the snapshots show enough of a learner that no framework shows."""
    compared = evidence.last(events.Compared)
    if compared is None:
        return False
    is_whole = bool(compared.exactly) and not _built_up_arrays(_untried(evidence))
    return is_whole or bool(lost(evidence) or compared.passed_over)


def _untried(evidence: Evidence) -> list[Variable]:
    tried = _tried(evidence)
    told = {*tried.proved, *tried.harmless, *tried.seeds, *(each.name for each in lost(evidence))}
    left = (each for each in _suspects(evidence) if each.name not in told)
    return [each for each in left if each.builds_up or (each.how and tried.untried)]


def is_allowed(name: str, evidence: Evidence) -> bool:
    """By its name, by that of an object which holds it, or by a pattern."""
    return any(
        name == each or name.startswith((f"{each}.", f"{each}[")) or fnmatch.fnmatchcase(name, each)
        for each in evidence.plan.experiment.allow_loss
    )


def _may_be_lost(variable: Variable, evidence: Evidence) -> bool:
    as_a_part = (
        familiar_names.is_the_part(variable, part) for part in evidence.plan.experiment.allow_loss
    )
    return is_allowed(variable.name, evidence) or any(as_a_part)


def part_may_be_lost(loss: losses.Loss, evidence: Evidence) -> bool:
    """By its own name, or by that of its variable."""
    variable = standing_for(loss, evidence)
    by_variable = variable is not None and is_allowed(variable.name, evidence)
    return by_variable or loss.is_among(evidence.plan.experiment.allow_loss)


def standing_for(loss: losses.Loss, evidence: Evidence) -> Variable | None:
    """The variable that best stands for a known part."""
    compared = evidence.last(events.Compared)
    if loss.name == "weights" and compared and compared.weights:
        return compared.weights
    # One that has its state again, but not as it was, is no suspect.
    optimizers = [each for each in compared.kept if each.kind == "optimizer"] if compared else []
    only = optimizers if loss.name == "optimizer" and len(optimizers) == 1 else []
    return next(iter(_holding(loss, evidence) or only), None)


def _holding(loss: losses.Loss, evidence: Evidence) -> list[Variable]:
    """A schedule is only the effect of other variables, and each optimizer is a loss of its own."""
    compared = evidence.last(events.Compared)
    suspects = compared.suspects if compared else []
    found = [each for each in suspects if familiar_names.is_the_part(each, loss.name)]
    own_name, proved = loss.name.partition(":")[2], _tried(evidence).proved
    found.sort(key=lambda each: (own_name not in each.name, each.name not in proved))
    return found[: {"schedule": 0, "optimizer": 1}.get(loss.name)]


def _besides_known_parts(variables: list[Variable], evidence: Evidence) -> list[Variable]:
    known = [each for loss in losses.in_all(evidence) for each in _holding(loss, evidence)]
    return [each for each in variables if each not in known]


def to_mend(evidence: Evidence) -> list[Variable]:
    """Those that are lost, may not be, and are not already named as a known part."""
    found = _besides_known_parts(lost(evidence), evidence)
    return [each for each in found if not _may_be_lost(each, evidence)]


def result(evidence: Evidence, otherwise: str) -> CheckResult:
    """For a restart of which no known part was lost that may not be."""
    compared, plan = evidence.last(events.Compared), evidence.plan
    if compared is None:
        return not_checked(_NOT_EXACTLY) if plan.experiment.exact else passed(otherwise)
    if (newest := compared.passed_over) or from_scratch(evidence):
        older = newest and f"training resumed from an older checkpoint than {newest}"
        reason = older or "training started again from scratch"
        return failed("regressed", reason, final=True, problem="resume")
    if found := to_mend(evidence):
        gone = [each.name for each in found]
        if _has_an_unplaced_part(evidence):
            return warning(f"it also lost {_listed(gone)}, unless that is the part that is allowed")
        reason = f"training resumed, but lost {described(found)}{_proof(gone, _tried(evidence))}"
        return failed("regressed", reason, final=True)
    if plan.experiment.exact and compared.difference:
        reason = f"the resume is not identical: {_difference(compared)}"
        return failed("regressed", reason, final=True)
    if plan.experiment.exact and compared.difference is None:
        return not_checked(_NOT_EXACTLY)
    matter = (name for name in compared.doubtful if name in _tried(evidence).proved)
    if doubtful := [name for name in matter if not is_allowed(name, evidence)]:
        why = "too few snapshots were taken to tell that from an episode's own values"
        return not_checked(f"it starts anew with {_listed(doubtful)}, and {why}; raise --hold")
    return _warning(evidence, compared) or passed(otherwise)


def _has_an_unplaced_part(evidence: Evidence) -> bool:
    """Whether a known part is lost, and no variable is known to hold it."""
    return not all(
        any(familiar_names.is_the_part(each, loss.name) for each in _suspects(evidence))
        for loss in losses.in_all(evidence)
    )


def _proof(names: list[str], tried: events.Tried) -> str:
    if not tried.repeats:
        return ""
    when = " later in training" * set(names).issubset(tried.far_ahead)
    return f", which changes its updates{when}"


def _warning(evidence: Evidence, compared: events.Compared) -> CheckResult | None:
    """Of what starts anew, and may matter."""
    tried = _tried(evidence)
    if names := [each.name for each in _untried(evidence) if not _may_be_lost(each, evidence)]:
        why = tried.untried or "their values could not be put back"
        return warning(f"it starts anew with {show_some(names)}, which could not be tried: {why}")
    if names := [name for name in compared.generators if not is_allowed(name, evidence)]:
        repeats = f"it draws the same random numbers as at its first start, from {_listed(names)}"
        return warning(repeats, problem="generators")
    return None


def described(found: list[Variable]) -> str:
    return _listed([each.name + f" (it {each.how})" * bool(each.how) for each in found])


def _listed(names: list[str]) -> str:
    return ", ".join(names)


def _difference(compared: events.Compared) -> str:
    why = f", and {_listed(compared.generators)} started anew" * bool(compared.generators)
    return f"{compared.difference} differs after the first updates{why}"


def figures(evidence: Evidence) -> dict[str, Any]:
    """By their names in a report."""
    compared, tried, gone = evidence.last(events.Compared), _tried(evidence), lost(evidence)
    # The weights that a detached optimizer holds are not the script's.
    known = [_known_part(x, evidence) for x in losses.in_all(evidence) if not detached(evidence)]
    found = [
        {**shown(each), "framework": "script", **_placed(each, tried)}
        for each in _besides_known_parts(gone, evidence)
    ]
    others = _besides_known_parts(_suspects(evidence), evidence)
    told = compared and {
        "values": compared.values,
        "processes": [compared.process, *compared.other_processes],
        "unread": compared.unread,
    }
    # A loss may show only after the updates that were compared.
    can_tell = compared and (compared.difference or not (gone or known))
    difference = compared.difference if compared and can_tell else None
    return {
        "lost": known + found,
        "reset": [
            {**shown(each), "tried": each.name in tried.harmless}
            for each in others
            if each.builds_up and not any(_is_a_copy(each, other) for other in gone)
        ],
        "compared": told,
        "identical": None if difference is None else not difference,
        "first_difference": difference or None,
    }


def _is_a_copy(one: Variable, other: Variable) -> bool:
    """Such as the argument that a number was passed as."""
    levels = [(each.kind, each.before, each.after) for each in (one, other)]
    return one is other or (one.kind == "number" and levels[0] == levels[1])


def _known_part(loss: losses.Loss, evidence: Evidence) -> dict[str, Any]:
    variable = standing_for(loss, evidence)
    placed = {"variable": variable.name, **_placed(variable, _tried(evidence))} if variable else {}
    return {**loss._asdict(), "proved": False, **placed}


def _placed(variable: Variable, tried: events.Tried) -> dict[str, Any]:
    return {"proved": variable.name in tried.proved, "where": variable.where}


def shown(variable: Variable) -> dict[str, Any]:
    before, after = (
        int(level) if level is not None and level == int(level) else level
        for level in (variable.before, variable.after)
    )
    return {"name": variable.name, "before": before, "after": after}
