"""When training started again after the first strike, whether or not its learner can be seen.

What the control does too, such as one program for each phase of training, is no restart.
"""

from __future__ import annotations

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import resumes


def of(evidence: Evidence) -> list[float]:
    """The times, in order. Before the first step, there is nothing to lose."""
    control, times = evidence.control, [*_of_learners(evidence), *_of_savers(evidence)]
    failed = (
        evidence.all(events.Launched)[1:]
        or any(life.died for life in evidence.lives("driver"))
        or any(trainer.failures for trainer in evidence.trainers.values())
    )
    for find in (_new_drivers, _new_set_ups, _loads_by_savers):
        if failed or not (control and find(control)):
            times += find(evidence)
    since = max(evidence.struck, evidence.first_step or float("inf"))
    return sorted(t for t in times if t > since)


def _new_drivers(run: Evidence) -> list[float]:
    """Ranks that train side by side have all begun before any of them ends, or is struck."""
    drivers = [life for life in run.lives("driver") if life.trains]
    ends = [life.ended for life in drivers]
    since = run.struck if run.firings else min(ends, default=0.0)
    return [life.born for life in drivers[1:] if life.born > since]


def _new_set_ups(run: Evidence) -> list[float]:
    return [t for trainer in run.algorithms for t in trainer.set_ups[1:]]


def _loads_by_savers(run: Evidence) -> list[float]:
    """A process that reads a checkpoint, after it has written one, goes back to it."""
    return [
        load.t
        for load in run.all(events.Loading)
        if (save := run.save_read_by(load)) and save.pid == load.pid
    ]


def _of_savers(evidence: Evidence) -> list[float]:
    """A process that wrote checkpoints held what is in them."""
    savers = {save.pid for save in evidence.saves_of_training()}
    lives = (*evidence.lives("runner"), *evidence.lives("helper"))
    return [life.ended for life in lives if life.died and life.pid in savers]


def _of_learners(evidence: Evidence) -> list[float]:
    """A learner took another's place, or one of a kind that had not been seen began."""
    found = [
        resume.start.t
        for resume in resumes.of(evidence)
        if resume.leads and not resumes.kept_its_weights(evidence, resume)
    ]
    usual = evidence.control.all(events.State) if evidence.control else []
    known = {snapshot.shape for snapshot in usual}
    for snapshot in resumes.learners_at_work(evidence):
        if snapshot.shape not in known:
            known.add(snapshot.shape)
            found.append(snapshot.t)
    return found
