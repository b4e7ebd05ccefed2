"""What to change about a script's checkpoints, in the words of its own framework."""

from __future__ import annotations

import re
from typing import Any

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import variables
from harness.core.judge.losses import Loss
from harness.frameworks.outside import known

_GENERATORS = (
    "save each generator's state with the checkpoint, and restore it after you seed it; or add the "
    "checkpoint's step to the seed"
)


def remedies_for(evidence: Evidence, verdict: events.Verdict) -> list[dict[str, Any]]:
    """For each problem that a check names, and each lost part that was not allowed."""
    problems = [check["problem"] for check in verdict.checks if "problem" in check]
    if not {"resume", "torn"} & set(problems):
        parts = (loss for loss in verdict.figures["lost"] if "where" not in loss)
        lost = (Loss(*(loss[field] for field in Loss._fields)) for loss in parts)
        problems += [loss.name for loss in lost if not loss.is_among(evidence.plan.allow_loss)]
    seen = {look.framework for look in evidence.all(events.State)}
    found: dict[str, list[str]] = {}
    for problem in dict.fromkeys(problems):
        texts = (framework.remedy(problem, seen) for framework in known())
        if text := _GENERATORS if problem == "generators" else next(filter(None, texts), None):
            found.setdefault(text, []).append(problem)
    for each in variables.lost(evidence) if "resume" not in problems else ():
        if not variables.is_allowed(each.name, evidence.plan.allow_loss):
            found[_for_a_variable(each)] = [each.name]
    return [{"for": names, "text": text} for text, names in found.items()]


def _for_a_variable(lost: events.Variable) -> str:
    set_at = f", after {lost.where} has given it its first value" * bool(lost.where)
    if lost.kind == "model":
        save, load = f"{lost.name}.state_dict()", f'{lost.name}.load_state_dict(state["NAME"])'
    else:
        save, load = lost.name, f'{lost.name} = state["NAME"]'
    key = re.findall(r"\w+", lost.name)[-1]
    lines = f'    state["{key}"] = {save}\n    {load.replace("NAME", key)}'
    return f"save {lost.name} with the checkpoint, and restore it{set_at}:\n{lines}"
