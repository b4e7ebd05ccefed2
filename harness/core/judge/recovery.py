"""What a trainer must come back from, and by when."""

from __future__ import annotations

from typing import NamedTuple

from harness.core import pools
from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.roles import Life, Runner, Trainer
from harness.core.thresholds import CHANCE


class Setback(NamedTuple):
    """The end of a life, or a trainer's exception, that the control does not have."""

    t: float
    life: Life | None


def judged(evidence: Evidence) -> list[Trainer]:
    """The trainers that the faults can have touched, less those that just came to their end."""
    first, last = evidence.firings[0].t, evidence.firings[-1].t
    trainers = list(evidence.trainers.values())
    present = [t for t in trainers if t.started < last and (t.stopped or last) >= first]
    touched = [
        trainer
        for trainer in trainers
        if trainer.raised or any(troubled(evidence, r) for r in evidence.runners_of(trainer))
    ]
    chosen = [t for t in trainers if t in touched or (t in present and t.stopped is None)]
    return chosen or present or trainers


def last_firing(evidence: Evidence) -> float:
    """A fault that fires for ever has no last firing, so its first stands in."""
    times = []
    for index, fault in enumerate(evidence.faults):
        if firings := evidence.firings_of(index):
            times.append(firings[0 if fault.times == "always" else -1].t)
    return max(times)


def faults_over(evidence: Evidence) -> float:
    """The last firing, or the end of its `for`."""
    endings = [] if evidence.endless() else evidence.all(events.Ended)
    return max([last_firing(evidence), *(ending.t for ending in endings)])


def setbacks(evidence: Evidence, trainer: Trainer) -> list[Setback]:
    """What set training back since the first strike, in order."""
    if evidence.endless():
        return []
    runners = evidence.runners_of(trainer)
    lives = [*pools.lives_of(runners), *evidence.others.values()]
    ended = [life for life in lives if not life.alive and life.ended >= evidence.struck]
    if evidence.exited is not None or trainer.stopped is not None:
        # Workers end when a script winds up. Those ends are not followed by any step.
        last_step = max((runner.steps.last for runner in runners), default=0.0)
        ended = [life for life in ended if life.ended < last_step or life.role == "driver"]
    # Nothing in a pool says whether a worker was meant to leave.
    pooled = set(pools.lives_of(runner for runner in runners if runner.pool))
    groups: dict[tuple[str, str, bool], list[Life]] = {}
    for life in ended:
        if life.died or life in pooled:
            groups.setdefault(_kind(life), []).append(life)
    found = [Setback(t, None) for t in trainer.failures if t >= evidence.struck]
    for kind, group in groups.items():
        if len(group) > _routine(evidence, kind):
            found += [Setback(life.ended, life) for life in group]
    return sorted(found, key=lambda setback: setback.t)


def _kind(life: Life) -> tuple[str, str, bool]:
    return life.role, life.work, life.died


def _routine(evidence: Evidence, kind: tuple[str, str, bool]) -> float:
    """How many such ends are normal, as in a pool that recycles its workers."""
    if (control := evidence.control) is None:
        return 0
    lives = [life for life in control.lives(kind[0]) if life.work == kind[1]]
    ends = sum(_kind(life) == kind and life.ended < control.steps.last for life in lives)
    length = max(1.0, evidence.steps.total / max(control.steps.total, 1))
    return (CHANCE * ends + 1) * length + evidence.plan.measured.workers if ends else 0


def spent(evidence: Evidence) -> bool:
    """Whether no fault can fire again."""
    for index, fault in enumerate(evidence.faults):
        if fault.times == "always":
            return False
        victims = [firing.runner for firing in evidence.firings_of(index)]
        counts = [len(victims)]
        if getattr(fault, "target", None) == "all-runners":
            runners = pools.trainees(evidence)
            counts += [victims.count(runner.name) for runner in runners if not runner.left]
            if len(runners) < evidence.plan.measured.workers:
                return False
        if min(counts) < fault.times:
            return False
    return True


def timer(evidence: Evidence) -> float:
    """The longest `after` that is a time, among the faults that have yet to fire."""
    waits = (fault.after for fault in evidence.unfired())
    return max((wait for wait in waits if isinstance(wait, float)), default=0.0)


def limit_of(evidence: Evidence, deadline: float) -> float:
    """When training must be back."""
    start = last_firing(evidence)
    if evidence.plan.experiment.deadline is None:
        # Left to us, the deadline leaves a fault the time to run its course.
        durations = (getattr(fault, "duration", None) or 0.0 for fault in evidence.faults)
        start += max((d for d in durations if d != float("inf")), default=0.0)
    else:
        start += max(
            (getattr(f, "duration", 0.0) for f in evidence.faults if f.family == "job"), default=0.0
        )
    return start + timer(evidence) + deadline


def troubled(evidence: Evidence, runner: Runner) -> bool:
    firings = evidence.firings
    return bool(firings and runner.troubles and runner.troubles[-1] >= firings[0].t)
