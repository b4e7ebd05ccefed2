"""What a history shows, folded into the shape that questions are asked of."""

from __future__ import annotations

import bisect
import collections
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, get_type_hints

import attrs

from harness.core.faults import Fault, parse_fault
from harness.core.history import events
from harness.core.history.events import Event
from harness.core.plan import Plan
from harness.core.roles import (
    COUNTERS,
    ITERATIONS,
    RESETS,
    SAVES,
    STEPS,
    UPDATES,
    Life,
    Runner,
    Save,
    Tally,
    Trainer,
)
from harness.core.thresholds import CHANGEOVER

E = TypeVar("E", bound=Event)

#: What is learnt after the end. All else that happens then is the tearing down of the run.
_LATER = (
    events.Control,
    events.Obstacle,
    events.Compared,
    events.Tried,
    events.Shutdown,
    events.Cause,
    events.Verdict,
    events.Advice,
)


@attrs.define(eq=False)
class Evidence:
    run: events.Run
    faults: list[Fault]
    runners: dict[str, Runner] = attrs.Factory(dict)
    trainers: dict[str, Trainer] = attrs.Factory(dict)
    #: The lives of drivers and helpers, by their numbers. Runners have their own.
    others: dict[int, Life] = attrs.Factory(dict)
    #: The whole run's counters, by their names.
    progress: dict[str, Tally] = attrs.Factory(lambda: {name: Tally() for name in COUNTERS})
    #: By the id of the process that made them.
    updates: dict[int, Tally] = attrs.Factory(lambda: collections.defaultdict(Tally))
    #: The snapshots of each optimizer or algorithm that has learnt state.
    snapshots: dict[str, list[events.State]] = attrs.Factory(dict)
    saves: dict[str, Save] = attrs.Factory(dict)
    #: Whether runners were seen to pass their steps on.
    handed: bool = False
    #: Why each piece of work was given up that has not been started again.
    abandoned: dict[str, str] = attrs.Factory(dict)
    crash: str | None = None
    control: Evidence | None = None
    #: By pool, in order: when each runner retired whose place has not been taken.
    retired: dict[str, list[float]] = attrs.Factory(lambda: collections.defaultdict(list))
    _by_kind: dict[type, list[Any]] = attrs.Factory(lambda: collections.defaultdict(list))

    @classmethod
    def of(cls, history: Iterable[Event]) -> Evidence:
        run, *rest = history
        assert isinstance(run, events.Run)
        evidence = cls(run, [parse_fault(text) for text in run.plan.experiment.faults])
        for event in rest:
            evidence.add(event)
        return evidence

    def add(self, event: Event) -> None:
        if self.end and not isinstance(event, _LATER):
            return
        if fold := _FOLDS.get(type(event)):
            fold(self, event)
        self._by_kind[type(event)].append(event)

    def all(self, kind: type[E]) -> list[E]:
        return self._by_kind[kind]

    def first(self, kind: type[E]) -> E | None:
        return next(iter(self.all(kind)), None)

    def last(self, kind: type[E]) -> E | None:
        return next(reversed(self.all(kind)), None)

    @property
    def plan(self) -> Plan:
        return self.run.plan

    @property
    def firings(self) -> list[events.Fired]:
        return self.all(events.Fired)

    @property
    def struck(self) -> float:
        """When the first strike began. A script can react before the strike is proved."""
        return self.firings[0].begun or self.firings[0].t

    @property
    def steps(self) -> Tally:
        return self.progress[STEPS]

    @property
    def algorithms(self) -> list[Trainer]:
        return [trainer for trainer in self.trainers.values() if trainer.set_ups]

    @property
    def counter(self) -> str:
        """The one that must go up for the run to be training."""
        return next((trainer.counter for trainer in self.algorithms), STEPS)

    @property
    def first_step(self) -> float | None:
        return self.steps.times[0] if self.steps.times else None

    @property
    def exited(self) -> float | None:
        return event.t if (event := self.last(events.Exited)) else None

    @property
    def finished(self) -> float | None:
        """When the script exited, or else stopped the only algorithm that it has."""
        algorithms = self.algorithms
        return self.exited or (algorithms[0].finished if len(algorithms) == 1 else None)

    @property
    def end(self) -> events.End | None:
        return self.last(events.End)

    def runners_of(self, trainer: Trainer) -> list[Runner]:
        return [runner for runner in self.runners.values() if runner.trainer == trainer.name]

    def lives(self, role: str) -> list[Life]:
        if role == "runner":
            return [life for runner in self.runners.values() for life in runner.lives]
        return [life for life in self.others.values() if life.role == role]

    def whole_saves(self) -> list[Save]:
        return [save for save in self.saves.values() if save.ended is not None]

    def saves_of_training(self) -> list[Save]:
        """The whole ones since the first step. Before it, a script writes only its settings."""
        first = self.first_step
        return [save for save in self.whole_saves() if first is not None and save.began > first]

    def save_read_by(self, load: events.Loading) -> Save | None:
        """The last to have written that path."""
        earlier = (save for save in reversed(self.saves.values()) if save.began < load.t)
        return next((save for save in earlier if save.holds(load.path)), None)

    def firings_of(self, index: int) -> list[events.Fired]:
        return [firing for firing in self.firings if firing.fault == index]

    def unfired(self) -> list[Fault]:
        fired = {firing.fault for firing in self.firings}
        return [fault for index, fault in enumerate(self.faults) if index not in fired]

    def lasting(self, kind: str | None = None) -> bool:
        """Whether a fault's finite `for`, or its grace, is still running."""
        chosen = {i for i, fault in enumerate(self.faults) if kind in (None, fault.kind)}
        begun = sum(firing.lasting for firing in self.firings if firing.fault in chosen)
        return begun > sum(end.fault in chosen for end in self.all(events.Ended))

    def endless(self) -> bool:
        return any(fault.times == "always" for fault in self.faults)


_FOLDS: dict[type, Callable[[Evidence, Any], None]] = {}


def _folds(fold: Callable[[Evidence, E], None]) -> Callable[[Evidence, E], None]:
    """Registers a function for the kind of event that it takes."""
    _FOLDS[get_type_hints(fold)["event"]] = fold
    return fold


@_folds
def _control(evidence: Evidence, event: events.Control) -> None:
    evidence.control = Evidence.of(event.events)


@_folds
def _set_up(evidence: Evidence, event: events.SetUp) -> None:
    trainer = evidence.trainers.setdefault(event.trainer, Trainer(event.trainer, event.t))
    trainer.settings, trainer.stopped, trainer.raised = event.settings, None, None
    if event.runners:
        trainer.expected, trainer.counter = event.runners, ITERATIONS
        trainer.set_ups.append(event.t)
    for runner in evidence.runners_of(trainer):
        runner.expected, runner.left = False, runner.name not in event.runners
        if runner.pool is None:
            _end_life(runner, event.t, "dismissed")
        if runner.occasional:
            # It gets a fresh start with its trainer, and may never be given any work.
            runner.troubles.clear()
    for name in event.runners:
        evidence.runners.setdefault(name, Runner(name, trainer.name)).expected = True
    _credit_driver(evidence, event.driver)


@_folds
def _joined(evidence: Evidence, event: events.Joined) -> None:
    runner = evidence.runners.setdefault(event.runner, Runner(event.runner, event.trainer))
    runner.occasional, runner.left, runner.on_detour = event.occasional, False, False
    runner.pool, runner.spare = event.pool, runner.spare or event.spare
    runner.joins.append(event.t)
    # The processes of a runner's vector env share its life.
    if not (runner.lives and runner.lives[-1].alive):
        work, born = event.pool or event.trainer, event.t if event.born is None else event.born
        runner.lives.append(life := Life("runner", work, runner.name, event.pid, born))
        life.rank, retired = event.rank, evidence.retired[work]
        if (place := bisect.bisect(retired, born)) and born - retired[place - 1] < CHANGEOVER:
            life.vacant_since = retired.pop(place - 1)
    _credit_driver(evidence, event.driver)
    for life in evidence.lives("driver") if event.rank is not None else ():
        if life.pid == event.pid and life.alive:
            life.rank, life.name = event.rank, f"the driver of rank {event.rank}"


def _credit_driver(evidence: Evidence, pid: int | None) -> None:
    for life in evidence.lives("driver"):
        if life.pid == pid and life.alive and not life.trains:
            life.trains = True
            if evidence.firings:
                # It starts the work anew, under whatever names.
                evidence.abandoned.clear()


@_folds
def _steps(evidence: Evidence, event: events.Steps) -> None:
    evidence.steps.add(event.t, sum(event.counts.values()))
    if event.resets:
        evidence.progress[RESETS].add(event.t, event.resets)
    evidence.handed |= event.handed
    for name, count in event.counts.items():
        runner = evidence.runners[name]
        runner.steps.add(event.t, count)
        for life in runner.lives[-1:]:
            life.activity.add(event.t, count)


@_folds
def _updates(evidence: Evidence, event: events.Updates) -> None:
    evidence.progress[UPDATES].add(event.t, sum(event.counts.values()))
    for pid, count in event.counts.items():
        evidence.updates[pid].add(event.t, count)


@_folds
def _state(evidence: Evidence, event: events.State) -> None:
    evidence.snapshots.setdefault(event.component, []).append(event)


@_folds
def _writing(evidence: Evidence, event: events.Writing) -> None:
    evidence.saves.setdefault(event.save, Save(event.pid, event.t)).paths.append(event.path)


@_folds
def _saved(evidence: Evidence, event: events.Saved) -> None:
    save = evidence.saves[event.save]
    if save.ended is None:
        evidence.progress[SAVES].add(event.t, 1)
    save.paths, save.size = event.paths, event.size
    save.ended = max(save.began, event.t - event.ago)


@_folds
def _cut(evidence: Evidence, event: events.Cut) -> None:
    saves = list(evidence.saves.values())
    for save in saves:
        if save.ended is None:
            save.paths = [event.path if path in event.untouched else path for path in save.paths]
    if event.unsynced:
        for save in [save for save in saves if save.holds(event.path)][-1:]:
            save.ended = None


@_folds
def _iteration(evidence: Evidence, event: events.Iteration) -> None:
    trainer = evidence.trainers[event.trainer]
    trainer.iterations.append(event.t)
    evidence.progress[ITERATIONS].add(event.t, 1)
    trainer.deliveries += [event] * (event.arrived is not None)
    trainer.counters, trainer.raised, trainer.stopped = event.counters, None, None


def _hurt(evidence: Evidence, name: str | None, t: float, unsent: int | None) -> None:
    if runner := evidence.runners.get(name or ""):
        runner.troubles.append(t)
        for life in runner.lives[-1:]:
            life.hurt, life.unsent = t, unsent


def _end_life(runner: Runner, t: float, how: str, unsent: int | None = None) -> None:
    for life in runner.lives[-1:]:
        if life.alive:
            life.ended, life.how, life.unsent = t, how, unsent


@_folds
def _fired(evidence: Evidence, event: events.Fired) -> None:
    _hurt(evidence, event.runner, event.t, event.unsent)


@_folds
def _stuck(evidence: Evidence, event: events.Stuck) -> None:
    if runner := evidence.runners.get(event.runner or ""):
        runner.troubles.append(event.t)


@_folds
def _raised(evidence: Evidence, event: events.Raised) -> None:
    _hurt(evidence, event.runner, event.t, event.unsent)
    if runner := evidence.runners.get(event.runner or ""):
        runner.raised = event.t
    if trainer := evidence.trainers.get(event.trainer or ""):
        trainer.raised = event.summary
        trainer.failures.append(event.t)


@_folds
def _died(evidence: Evidence, event: events.Died) -> None:
    runner = evidence.runners[event.runner or ""]
    winding_up = evidence.trainers[runner.trainer].stopped is not None
    _end_life(runner, event.t, "dismissed" if winding_up else "died", event.unsent)
    if not winding_up:
        runner.deaths.append(event.t)
        runner.troubles.append(event.t)
        for life in runner.lives[-1:]:
            life.summary = event.summary


@_folds
def _left(evidence: Evidence, event: events.Left) -> None:
    runner = evidence.runners[event.runner or ""]
    runner.left = True
    _end_life(runner, event.t, "left", event.unsent)
    if runner.pool and not runner.lives[-1].hurt:
        evidence.retired[runner.pool].append(event.t)


@_folds
def _dismissed(evidence: Evidence, event: events.Dismissed) -> None:
    _end_life(evidence.runners[event.runner or ""], event.t, "dismissed", event.unsent)


@_folds
def _detour(evidence: Evidence, event: events.Detour) -> None:
    evidence.runners[event.runner or ""].on_detour = not event.over


@_folds
def _began(evidence: Evidence, event: events.Began) -> None:
    name = "the driver" if event.role == "driver" else event.work
    evidence.others[event.life] = Life(event.role, event.work, name, event.pid, event.t)


@_folds
def _finished(evidence: Evidence, event: events.Finished) -> None:
    life = evidence.others[event.life]
    life.ended, life.how, life.summary = event.t, event.how, event.summary


@_folds
def _activity(evidence: Evidence, event: events.Activity) -> None:
    for number in event.awake:
        evidence.others[number].activity.add(event.t, 1)
    for number in (*event.awake, *event.asleep):
        evidence.others[number].polls.add(event.t, 1)


@_folds
def _stopping(evidence: Evidence, event: events.Stopping) -> None:
    trainer = evidence.trainers[event.trainer]
    trainer.stopped = trainer.stopped or event.t


@_folds
def _abandoned(evidence: Evidence, event: events.Abandoned) -> None:
    evidence.abandoned[event.work] = event.reason


@_folds
def _taken_up(evidence: Evidence, event: events.TakenUp) -> None:
    evidence.abandoned.pop(event.work, None)


@_folds
def _crashed(evidence: Evidence, event: events.Crashed) -> None:
    evidence.crash = evidence.crash or event.reason


@_folds
def _exited(evidence: Evidence, event: events.Exited) -> None:
    if event.status != 0:
        evidence.crash = evidence.crash or f"the script ended with {event.how}"
