"""What the snapshots around a restart, and the trials after it, show of the script's variables."""

from __future__ import annotations

import fnmatch
from collections.abc import Sequence
from typing import Any

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import losses, resumes
from harness.core.judge.findings import Finding, failed, not_checked, passed, warning

_NOT_EXACTLY = (
    "--exact needs the first updates after the save, and they were not seen; strike later after it"
)


def lost(evidence: Evidence) -> list[events.Variable]:
    """Those that were proved to matter; and a model, if restarts do not repeat."""
    compared, tried = evidence.last(events.Compared), evidence.last(events.Tried)
    if compared is None:
        return []
    if from_scratch(evidence):
        return [each for each in compared.suspects if each.kind == "array"]
    if tried and not tried.repeats:
        return [each for each in compared.suspects if each.kind == "model"]
    return [each for each in compared.suspects if tried and each.name in tried.proved]


def from_scratch(evidence: Evidence) -> bool:
    """For a learner that no framework shows: of the arrays that it builds up, none came back."""
    compared = evidence.last(events.Compared)
    if compared is None or resumes.learners_at_work(evidence):
        return False
    return not compared.restored and any(each.kind == "array" for each in compared.suspects)


def stands_for_a_learner(evidence: Evidence) -> bool:
    """Whether the snapshots show enough of a learner that no framework shows."""
    compared, tried = evidence.last(events.Compared), evidence.last(events.Tried)
    if compared is None or (tried and tried.untried and _has_an_array(compared.suspects)):
        return False
    return bool(compared.exactly) or from_scratch(evidence)


def _has_an_array(found: list[events.Variable]) -> bool:
    return any(each.kind == "array" for each in found)


def is_allowed(name: str, allowed: Sequence[str]) -> bool:
    """By its name, by that of an object which holds it, or by a pattern."""
    return any(
        name == each or name.startswith((f"{each}.", f"{each}[")) or fnmatch.fnmatchcase(name, each)
        for each in allowed
    )


def finding(evidence: Evidence, otherwise: str) -> Finding:
    """For a restart of which no known part was lost that may not be."""
    compared, tried, plan = (
        evidence.last(events.Compared),
        evidence.last(events.Tried),
        evidence.plan,
    )
    if compared is None:
        return not_checked(_NOT_EXACTLY) if plan.exact else passed(otherwise)
    gone = [each.name for each in lost(evidence) if not is_allowed(each.name, plan.allow_loss)]
    if from_scratch(evidence):
        return failed(
            "regressed", "training started again from scratch", final=True, problem="resume"
        )
    if gone and losses.in_all(evidence):
        return warning(f"it also lost {', '.join(gone)}, unless that is the part that is allowed")
    if gone:
        proof = "" if tried and tried.untried else ", which changes its updates"
        return failed(
            "regressed", f"training resumed, but lost {', '.join(gone)}{proof}", final=True
        )
    if plan.exact and compared.difference:
        return failed(
            "regressed", f"the resume is not identical: {_difference(compared)}", final=True
        )
    if plan.exact and compared.difference is None:
        return not_checked(_NOT_EXACTLY)
    return _of_the_rest(evidence, compared) or passed(otherwise)


def _of_the_rest(evidence: Evidence, compared: events.Compared) -> Finding | None:
    """A warning of what starts anew, and may matter."""
    tried, plan = evidence.last(events.Tried), evidence.plan
    unknown = [each["name"] for each in reset(evidence) if not each["tried"]]
    if unknown := [name for name in unknown if not is_allowed(name, plan.allow_loss)]:
        why = tried.untried if tried and tried.untried else "their values could not be kept"
        return warning(f"it starts anew with {', '.join(unknown)}, which could not be tried: {why}")
    if names := [name for name in compared.generators if not is_allowed(name, plan.allow_loss)]:
        repeats = f"it draws the same random numbers as at its first start, from {', '.join(names)}"
        return warning(repeats, problem="generators")
    return None


def _difference(compared: events.Compared) -> str:
    why = f", and {', '.join(compared.generators)} started anew" * bool(compared.generators)
    return f"{compared.difference} differs after the first updates{why}"


def reset(evidence: Evidence) -> list[dict[str, Any]]:
    """What starts anew too, and was not shown to matter."""
    compared, tried = evidence.last(events.Compared), evidence.last(events.Tried)
    others = [each for each in compared.suspects if each not in lost(evidence)] if compared else []
    harmless = tried.harmless if tried else []
    return [{**_shown(each), "tried": each.name in harmless} for each in others]


def figures(evidence: Evidence) -> dict[str, Any]:
    """By their names in a report."""
    compared, tried = evidence.last(events.Compared), evidence.last(events.Tried)
    known = [{**loss._asdict(), "proved": False} for loss in losses.in_all(evidence)]
    proved = tried.proved if tried else []
    found = [
        {**_shown(each), "framework": "script", "proved": each.name in proved, "where": each.where}
        for each in lost(evidence)
    ]
    told = compared and {
        "values": compared.values,
        "processes": [compared.process],
        "unread": compared.unread,
    }
    difference = compared.difference if compared else None
    return {
        "lost": known + found,
        "reset": [] if known else reset(evidence),
        "compared": told,
        "identical": None if difference is None else not difference,
        "first_difference": difference or None,
    }


def _shown(variable: events.Variable) -> dict[str, Any]:
    levels = [int(x) if x.is_integer() else x for x in (variable.before, variable.after)]
    return {"name": variable.name, "before": levels[0], "after": levels[1]}
