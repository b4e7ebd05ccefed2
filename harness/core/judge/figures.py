"""What a fault cost: the time to recover, the restarts, and the steps that were lost."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from harness.core import pools
from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import recovery, resumes, variables
from harness.core.judge.case import Case
from harness.core.roles import Life, Trainer
from harness.core.timing import timing_of


class _Loss(NamedTuple):
    least: int
    most: int
    #: Why the two differ.
    doubt: str = ""
    #: Whether `most` is every step up to some moment, and so includes the other losses.
    sweeping: bool = False


def of(evidence: Evidence, verdict: str) -> dict[str, Any]:
    """By their names in a report."""
    losses = _losses(evidence, verdict) if evidence.firings else []
    least = sum(loss.least for loss in losses)
    partial = sum(loss.most for loss in losses if not loss.sweeping)
    most = min(max([partial, *(loss.most for loss in losses)]), max(least, evidence.steps.total))
    doubt = next((loss.doubt for loss in losses if loss.least < loss.most), None)
    return {
        "recovery_seconds": _recovery_seconds(evidence) if verdict == "recovered" else None,
        "restarts": restarts(evidence),
        "steps_lost": least if least == most else None,
        "steps_lost_range": [least, most],
        "steps_lost_reason": None if least == most else doubt,
        "updates_lost": _updates_lost(evidence, verdict),
        **variables.figures(evidence),
        "preemption": preemption(evidence),
    }


def preemption(evidence: Evidence) -> dict[str, Any] | None:
    """Whether the script saved within its first grace, and how many seconds that took."""
    firing = next((f for f in evidence.firings if evidence.faults[f.fault].family == "job"), None)
    if firing is None:
        return None
    over = next((e for e in evidence.all(events.Ended) if e.fault == firing.fault), None)
    signal, limit = firing.begun or firing.t, over.t if over else math.inf
    saves = [save for save in evidence.whole_saves() if signal < save.began < limit]
    read = {evidence.save_read_by(load) for load in evidence.all(events.Loading) if load.t > signal}
    if any(read) and read.isdisjoint(saves):
        # What it wrote in its grace was not the checkpoint that it resumed from.
        saves = []
    ends = [save.ended or 0.0 for save in saves]
    seconds = round(ends[-1] - signal, 2) if ends else None
    return {"saved": bool(ends), "seconds": seconds, "killed": bool(over and over.forced)}


def undone(evidence: Evidence) -> list[tuple[float, float]]:
    """From each point that training went back to, until it was started again."""
    return _undone_times(_fall_backs(evidence) or [])


def _fall_backs(evidence: Evidence) -> list[resumes.Resume] | None:
    """None if it cannot be told how far one of them went back."""
    found = [resume for resume in resumes.of(evidence) if resume.leads]
    return found if all(resume.origin or resume.from_scratch for resume in found) else None


def _undone_times(found: list[resumes.Resume]) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for start, stop in sorted((x.origin.t if x.origin else 0.0, x.again) for x in found):
        if merged and start <= merged[-1][1]:
            start, stop = merged[-1][0], max(stop, merged.pop()[1])
        merged.append((start, stop))
    return merged


def _updates_lost(evidence: Evidence, verdict: str) -> int | None:
    """Processes that work side by side make the same updates, so the busiest stands for all."""
    found = _fall_backs(evidence)
    if not (evidence.updates and evidence.firings) or found is None:
        return None
    if verdict == "crashed":
        return None
    lost = 0
    for start, stop in _undone_times(found):
        inside = [resume for resume in found if start <= resume.again <= stop]
        turns: dict[float, int] = {}
        for resume in inside:
            pid, until = resume.former[-1].pid, resume.start.t
            # Those of one restart ended together. Those of successive ones add up.
            turn = max((t for t in (f.t for f in evidence.firings) if t < until), default=0.0)
            since = max(start, resume.former[0].t)
            turns[turn] = max(turns.get(turn, 0), evidence.updates[pid].between(since, until))
        lost += sum(turns.values())
    return lost


def restarts(evidence: Evidence) -> int:
    """Deaths of a runner that another life followed, whether or not that one went on to step."""
    runners = evidence.runners.values()
    return sum(death < runner.joins[-1] for runner in runners for death in runner.deaths)


def _recovery_seconds(evidence: Evidence) -> float | None:
    """From the first firing until every runner had stepped again, after the last setback."""
    assert evidence.end is not None
    times = []
    for trainer in recovery.judged(evidence):
        case = Case.of(evidence, trainer, evidence.end.t, timing_of(evidence))
        # Workers that finish their share and leave were no setback.
        failures = (x.t for x in case.status.setbacks if x.life is None or x.life.died)
        since = max([recovery.faults_over(evidence), *failures])
        times.append(case.census.whole_after(since))
    back = max(filter(None, times), default=None)
    return None if back is None else round(back - evidence.firings[0].t, 1)


def _losses(evidence: Evidence, verdict: str) -> list[_Loss]:
    losses = []
    if applied := evidence.last(events.Applied):
        losses.append(_Loss(applied.unseen, applied.unseen))
    for trainer in recovery.judged(evidence):
        ends = verdict in ("crashed", "stalled")
        if ends and trainer.iterates:
            since = max([0.0, *trainer.iterations[-1:]])
            steps = sum(r.steps.between(since, math.inf) for r in evidence.runners_of(trainer))
            losses.append(_Loss(steps, steps))
        elif ends:
            doubt = "what the script had saved, or learnt from, is not seen"
            losses.append(_Loss(0, evidence.steps.total, doubt, sweeping=True))
        elif found := _fall_backs(evidence):
            losses += _fallen_back(evidence, trainer, found)
        else:
            losses += [*_undone(evidence, trainer), *_dropped(evidence, trainer)]
    return losses


def _fallen_back(evidence: Evidence, trainer: Trainer, found: list[resumes.Resume]) -> list[_Loss]:
    """All steps from the checkpoint to the restart. A trainer that was spared lost none."""
    if len(evidence.trainers) > 1 and any(t < evidence.struck for t in trainer.set_ups[-1:]):
        return _dropped(evidence, trainer)
    runners = [runner for runner in evidence.runners_of(trainer) if not runner.occasional]
    steps = sum(r.steps.between(*times) for times in _undone_times(found) for r in runners)
    return [_Loss(steps, steps)]


def _undone(evidence: Evidence, trainer: Trainer) -> list[_Loss]:
    """Training that starts again goes back to a checkpoint, or to its beginning."""
    drivers = [life.born for life in evidence.lives("driver") if life.trains]
    starts = [*drivers, *trainer.set_ups]
    again = max((t for t in starts if t > evidence.struck and t > trainer.started), default=None)
    if again is None:
        return []
    steps = sum(runner.steps.between(0, again) for runner in evidence.runners_of(trainer))
    doubt = "training started again, and how far it went back is seen only from its updates"
    return [_Loss(0, steps, doubt, sweeping=True)]


def _dropped(evidence: Evidence, trainer: Trainer) -> list[_Loss]:
    runners = evidence.runners_of(trainer)
    ended = {setback.life for setback in recovery.setbacks(evidence, trainer)}
    lost = [
        life
        for life in pools.lives_of(runners)
        if (life in ended and life.how != "left")
        or (life.hurt and life.hurt >= evidence.struck and not life.activity.after(life.hurt))
    ]
    losses = [_in_hand(evidence, trainer, life) for life in lost]
    for event in evidence.all(events.Raised):
        runner = evidence.runners.get(event.runner or "")
        went_on = runner in runners and not any(life.hurt == event.t for life in lost)
        if went_on and event.t >= evidence.struck:
            unsent = event.unsent or 0
            # A framework drops the episode that was under way. A script may keep it.
            least = min(unsent, event.in_episode or 0) if trainer.iterates else 0
            most = unsent if trainer.iterates else evidence.steps.between(0, event.t)
            doubt = "what was kept of an interrupted rollout is not seen"
            losses.append(_Loss(least, most, doubt, sweeping=not trainer.iterates))
    since = 0.0
    for iteration in trainer.deliveries:
        for runner in runners if iteration.t > evidence.struck else ():
            spared = not any(since < t <= iteration.t for t in runner.deaths)
            if runner.expected and spared and runner.name not in (iteration.arrived or ()):
                late = runner.steps.between(max(since, evidence.struck), iteration.t)
                losses.append(_Loss(0, late, "some samples came too late for their iteration"))
        since = iteration.t
    return losses


def _in_hand(evidence: Evidence, trainer: Trainer, life: Life) -> _Loss:
    """What a runner held when it was lost: the steps since it last passed any on."""
    unsent = life.unsent or 0
    in_batches = unsent and (evidence.handed or (evidence.control and evidence.control.handed))
    if trainer.iterates or (in_batches and life.hurt):
        return _Loss(unsent, unsent)
    doubt = "what the script did with the steps of a lost worker is not seen"
    return _Loss(0, evidence.steps.between(0, min(life.ended, life.hurt or math.inf)), doubt, True)
