"""Is there anything to judge: did every fault fire, in training that we could see?"""

from __future__ import annotations

from harness.core.evidence import Evidence
from harness.core.faults import Fault
from harness.core.history import events
from harness.core.judge import recovery, startup
from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult, not_checked, passed
from harness.core.judge.table import NO_BASIS, UNPROVED
from harness.core.roles import RESETS, UPDATES
from harness.core.thresholds import SLOWEST
from harness.core.timing import Timing


def check(case: Case) -> CheckResult:
    evidence = case.evidence
    if unfired := evidence.unfired():
        names = ", ".join(map(str, unfired))
        return not_checked(f"{names} never fired: {_instead(evidence)}", UNPROVED)
    if evidence.first_step is None and not evidence.trainers:
        return not_checked("no env step was seen", UNPROVED)
    if evidence.plan.experiment.no_save and _ended_unsaved(evidence):
        return not_checked(
            f"{evidence.crash}, and {evidence.plan.experiment.no_save}", NO_BASIS, final=True
        )
    return passed("every fault fired, and was proved", final=True, firings=len(evidence.firings))


def _ended_unsaved(evidence: Evidence) -> bool:
    """Whether it would have been started again, had there been a checkpoint to go back to."""
    once = not evidence.all(events.Launched)[1:]
    return bool(evidence.crash) and once and not evidence.saves_of_training()


def lacking(evidence: Evidence, now: float, timing: Timing) -> CheckResult | None:
    """For a run with an obstacle, or in which no fault has fired. None while one still may."""
    reason = _why_not(evidence, now, timing)
    return not_checked(reason, NO_BASIS, final=True) if reason else None


def _why_not(evidence: Evidence, now: float, timing: Timing) -> str | None:
    if obstacle := evidence.first(events.Obstacle):
        return obstacle.reason
    if evidence.crash:
        return f"no fault had fired when {evidence.crash}"
    if evidence.first_step is None:
        over = evidence.exited is not None or now > startup.limit_of(evidence)
        return "no env step was seen" if over else None
    if evidence.exited is not None:
        return f"the script ended before any fault fired: {_instead(evidence, ended=True)}"
    if now > patience_of(evidence, timing):
        return f"no fault fired in {now - evidence.first_step:.0f} s: {_instead(evidence)}"
    return None


def patience_of(evidence: Evidence, timing: Timing) -> float:
    """Until when a first firing is waited for.

    A busy machine is no reason to give up. So unless the user set the deadline, a run that goes
    on stepping may come as far as its control did.
    """
    began, control = (evidence.first_step or 0.0) + recovery.timer(evidence), evidence.control
    behind = (
        control
        and evidence.plan.experiment.deadline is None
        and evidence.steps.total < control.steps.total
    )
    latest = min(evidence.steps.last, began + SLOWEST * timing.deadline) if behind else began
    return max(began, latest) + timing.deadline


def _instead(evidence: Evidence, ended: bool = False) -> str:
    """What was seen of the event that the first unfired fault waits for, and what to try."""
    fault, longer = evidence.unfired()[0], "" if ended else ", or raise --deadline"
    steps, began = evidence.steps.total, evidence.first_step or 0.0
    if fault.after == "save" and not evidence.saves_of_training():
        return f"no save was seen in {steps} steps; save sooner{longer}"
    if isinstance(fault.after, float) and evidence.steps.last < began + fault.after:
        return f"training took {steps} steps, all before that time; lower `after`"
    aimed = fault.family, getattr(fault, "target", "")
    if aimed == ("env", "driver") and evidence.all(events.TrialMade):
        return "a driver that only runs trials makes no call to strike in; aim at a runner"
    if fault.family == "network":
        reach = "or see that its envs connect to the address of --intercept"
        return f"the script took {steps} steps; lower `at`, {reach}"
    return _counted(evidence, fault, longer)


def _counted(evidence: Evidence, fault: Fault, longer: str) -> str:
    target, steps = getattr(fault, "target", ""), evidence.steps.total
    counts = {
        "update": evidence.progress[UPDATES].total,
        "save": len(evidence.saves),
        "load": len(evidence.all(events.Loading)),
    }
    if fault.on == "load" and not counts["load"]:
        return "no load was seen; put a fault before this one that makes the script resume"
    needed = "update" if target == "learner" and fault.on not in counts else fault.on
    if counts.get(needed) == 0:
        return f"no {needed} was seen in {steps} steps; see that the script makes one{longer}"
    if target.startswith("runner") and target not in evidence.runners:
        return f"there is no {target}, only {', '.join(list(evidence.runners)[:4])}"
    if target.startswith("rank"):
        return _of_a_rank(evidence, target)
    seen = f"the runners took {steps} steps"
    if fault.on in counts:
        seen = f"the script made {counts[fault.on]} {fault.on}s"
    elif fault.on in ("create", "reset"):
        seen += f" and {evidence.progress[RESETS].total} resets"
    elif target.startswith("runner"):
        name = "the runner" if target == "runner" else target
        seen = f"{name} took {evidence.runners[target].steps.total} steps"
    return f"{seen}; lower `at`{longer}"


def _of_a_rank(evidence: Evidence, target: str) -> str:
    ranks = sorted({life.rank for life in evidence.lives("runner") if life.rank is not None})
    names, rank = [f"rank{each}" for each in ranks], target.removeprefix("rank")
    if names and target not in names:
        return f"{target} was not seen to train, only {', '.join(names)}"
    return f"no process with RANK={rank} came that far; see that there is one, or lower `at`"
