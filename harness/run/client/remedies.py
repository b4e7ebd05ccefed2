"""What to change about a script's checkpoints, in its own words and those of its framework."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from typing import Any

from harness.advice import notice, parts, resuming, torn
from harness.advice.scene import Remedy, Scene
from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import variables
from harness.core.judge.losses import Loss
from harness.core.secrets import Secrets
from harness.frameworks.outside import known

_DETACHED = (
    "the load gives the script new tensors, and the optimizer keeps the old ones. Copy the saved "
    "values into the tensors that it has, or build it after the load and then load its state"
)
_STALE = "send a restarted worker the current weights before it acts"
#: A string, with the name or the key that it is given to.
_LITERAL = re.compile(r"""(?:(\w+)["'\]]*\s*[=:,]\s*)?["'](?=([^"'\n]+)["'])""")


def remedies_for(evidence: Evidence, verdict: events.Verdict) -> list[dict[str, Any]]:
    """For each problem that a check names, and for the lost parts that were not allowed."""
    scene, found = Scene(evidence), []
    for names, remedy in _remedies(scene, verdict):
        patch = remedy.diff()
        text = remedy.text(scene.places() * (remedy.sentence != _STALE), patch)
        told = {"for": names, "text": text, "patch": patch or None}
        # A patch quotes the script, which may have a key in it.
        quoted = [f"{name}={value}".lstrip("=") for name, value in _LITERAL.findall(patch)]
        found.append(Secrets(quoted, os.environ).masked(told))
    return found


def _remedies(scene: Scene, verdict: events.Verdict) -> Iterator[tuple[list[str], Remedy]]:
    checks = {check["problem"]: check for check in verdict.checks if "problem" in check}
    if verdict.verdict == "crashed" and _dies_after_a_torn_save(scene.evidence):
        checks.setdefault("torn", {"reason": verdict.reason})
    if whole := [name for name in ("torn", "resume") if name in checks]:
        yield whole[:1], _for_the_whole(scene, whole[0], checks[whole[0]]["reason"])
    elif "detached" in checks:
        yield ["detached"], Remedy(_DETACHED)
    elif "mixed" in checks:
        # What seems lost came back from the other save.
        yield ["mixed"], Remedy(torn.TOGETHER)
    else:
        yield from _for_losses(scene, verdict, checks)
    if "stale-weights" in checks:
        yield ["stale-weights"], Remedy(_STALE)
    if "notice" in checks:
        has_saved = verdict.figures["preemption"]["saved"]
        yield ["notice"], _of_a_framework("notice", scene) or notice.remedy(scene, has_saved)


def _dies_after_a_torn_save(evidence: Evidence) -> bool:
    """A library may refuse an unfinished checkpoint before it opens any of its files."""
    restarts = evidence.all(events.Launched)[1:]
    return bool(evidence.torn_saves() and restarts) and evidence.steps.after(restarts[0].t) is None


def _reads_a_torn_save(evidence: Evidence) -> bool:
    loads = (load for load in evidence.all(events.Loading) if load.t > evidence.struck)
    return any(save.holds(load.path) for load in loads for save in evidence.torn_saves())


def _of_a_framework(problem: str, scene: Scene) -> Remedy | None:
    return next(filter(None, (each.remedy(problem, scene) for each in known())), None)


def _for_the_whole(scene: Scene, problem: str, reason: str) -> Remedy:
    if any(cut.unsynced for cut in scene.evidence.all(events.Cut)):
        return torn.for_a_power_cut(scene)
    if not scene.evidence.crash and (flag := resuming.by_a_flag(scene)):
        return flag
    is_older = "older checkpoint" in reason
    # A torn save is not to blame, if no save is ever read, or it had no part in the wrong choice.
    reads_none = problem == "torn" and scene.sources and not (scene.reads or scene.loads)
    if reads_none or (is_older and not _reads_a_torn_save(scene.evidence)):
        problem = "resume"
    # Nor is the resume, if the fault struck in a save and left it nothing to read.
    elif problem == "resume" and scene.evidence.torn_saves():
        problem = "torn" if scene.reads or scene.loads else problem
    if own := _of_a_framework(problem, scene):
        return own
    return torn.remedy(scene) if problem == "torn" else resuming.remedy(scene, is_older)


def _for_losses(
    scene: Scene, verdict: events.Verdict, problems: Collection[str]
) -> Iterator[tuple[list[str], Remedy]]:
    evidence, allowed = scene.evidence, scene.evidence.plan.experiment.allow_loss
    told = (loss for loss in verdict.figures["lost"] if loss["framework"] != "script")
    losses = [Loss(*(loss[field] for field in Loss._fields)) for loss in told]
    lost = [loss.name for loss in losses if not loss.is_among(allowed)]
    own = (each.remedy_for_losses(lost, scene) for each in known() if lost)
    if remedy := next(filter(None, own), None):
        # Most variables that went with them are their insides. The next check shows any other.
        yield lost, remedy
        return
    kept = {name: [x for each in known() for x in each.parts(name, scene)] for name in lost}
    for loss in losses:
        if kept.get(loss.name) == [] and (held := variables.standing_for(loss, evidence)):
            kept[loss.name] = [parts.of_a_variable(scene, held)]
    unplaced = [name for name in lost if not kept[name]]
    kept = {name: found for name, found in kept.items() if found}
    gone = variables.to_mend(evidence)
    kept.update((x.name, [parts.of_a_variable(scene, x)]) for x in gone if not x.how)
    for each in (x for x in gone if x.how):
        sentence = f"after the load, {each.name} {each.how}. Build it there as the first start does"
        yield [each.name], Remedy(sentence)
    compared = evidence.last(events.Compared)
    if compared and "generators" in problems:
        kept["generators"] = [parts.of_a_generator(scene, name) for name in compared.generators]
    if compared and (best := compared.worse_best):
        score = events.Variable(best.name, "number", best.before, best.after)
        kept.update({"best": [parts.of_a_variable(scene, score)]} if "best" in problems else {})
    if kept:
        each_once = {(x.name, x.key): x for found in kept.values() for x in found}
        # An object's state has its attributes in it.
        prefixes = [f".{key or name}." for name, key in each_once]
        outer = [x for x in each_once.values() if not any(y in f".{x.name}" for y in prefixes)]
        yield list(kept), parts.remedy(scene, outer)
    if unplaced:
        sentence = (
            f"save {', '.join(unplaced)} with the checkpoint, and restore each after it is made. "
            "Where the script works one out from a counter, it is the counter that must be saved"
        )
        yield unplaced, Remedy(sentence)
