"""Folds a history, one event at a time, into its runners, lives, counters and saves."""

from __future__ import annotations

import bisect
import collections
from collections.abc import Callable
from typing import Any, TypeVar, get_type_hints

import attrs

from harness.core.history import events
from harness.core.history.events import Event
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


@attrs.define(eq=False, kw_only=True)
class Facts:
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
    #: By pool, in order: when each runner retired whose place has not been taken.
    retired: dict[str, list[float]] = attrs.Factory(lambda: collections.defaultdict(list))
    _by_kind: dict[type, list[Any]] = attrs.Factory(lambda: collections.defaultdict(list))

    def fold(self, event: Event) -> None:
        if fold := _FOLDS.get(type(event)):
            fold(self, event)
        self._by_kind[type(event)].append(event)

    def all(self, kind: type[E]) -> list[E]:
        return self._by_kind[kind]

    @property
    def firings(self) -> list[events.Fired]:
        return self.all(events.Fired)

    @property
    def steps(self) -> Tally:
        return self.progress[STEPS]

    def runners_of(self, trainer: Trainer) -> list[Runner]:
        return [runner for runner in self.runners.values() if runner.trainer == trainer.name]

    def lives(self, role: str) -> list[Life]:
        if role == "runner":
            return [life for runner in self.runners.values() for life in runner.lives]
        return [life for life in self.others.values() if life.role == role]


_FOLDS: dict[type, Callable[[Facts, Any], None]] = {}


def _folds(fold: Callable[[Facts, E], None]) -> Callable[[Facts, E], None]:
    """Registers a function for the kind of event that it takes."""
    _FOLDS[get_type_hints(fold)["event"]] = fold
    return fold


@_folds
def _set_up(facts: Facts, event: events.SetUp) -> None:
    trainer = facts.trainers.setdefault(event.trainer, Trainer(event.trainer, event.t))
    trainer.settings, trainer.stopped, trainer.raised = event.settings, None, None
    if event.runners:
        trainer.expected, trainer.counter = event.runners, ITERATIONS
        trainer.set_ups.append(event.t)
    for runner in facts.runners_of(trainer):
        runner.expected, runner.left = False, runner.name not in event.runners
        if runner.pool is None:
            _end_life(runner, event.t, "dismissed")
        if runner.occasional:
            # It gets a fresh start with its trainer, and may never be given any work.
            runner.troubles.clear()
    for name in event.runners:
        facts.runners.setdefault(name, Runner(name, trainer.name)).expected = True
    _credit_driver(facts, event.driver)


@_folds
def _joined(facts: Facts, event: events.Joined) -> None:
    runner = facts.runners.setdefault(event.runner, Runner(event.runner, event.trainer))
    runner.occasional, runner.left, runner.on_detour = event.occasional, False, False
    runner.pool, runner.spare = event.pool, runner.spare or event.spare
    runner.joins.append(event.t)
    # The processes of a runner's vector env share its life.
    if not (runner.lives and runner.lives[-1].alive):
        work, born = event.pool or event.trainer, event.t if event.born is None else event.born
        runner.lives.append(life := Life("runner", work, runner.name, event.pid, born))
        life.rank, retired = event.rank, facts.retired[work]
        if (place := bisect.bisect(retired, born)) and born - retired[place - 1] < CHANGEOVER:
            life.vacant_since = retired.pop(place - 1)
    _credit_driver(facts, event.driver)
    for life in facts.lives("driver") if event.rank is not None else ():
        if life.pid == event.pid and life.alive:
            life.rank, life.name = event.rank, f"the driver of rank {event.rank}"


def _credit_driver(facts: Facts, pid: int | None) -> None:
    for life in facts.lives("driver"):
        if life.pid == pid and life.alive and not life.trains:
            life.trains = True
            if facts.firings:
                # It starts the work anew, under whatever names.
                facts.abandoned.clear()


@_folds
def _steps(facts: Facts, event: events.Steps) -> None:
    facts.steps.add(event.t, sum(event.counts.values()))
    if event.resets:
        facts.progress[RESETS].add(event.t, event.resets)
    facts.handed |= event.handed
    for name, count in event.counts.items():
        runner = facts.runners[name]
        runner.steps.add(event.t, count)
        for life in runner.lives[-1:]:
            life.activity.add(event.t, count)


@_folds
def _updates(facts: Facts, event: events.Updates) -> None:
    facts.progress[UPDATES].add(event.t, sum(event.counts.values()))
    for pid, count in event.counts.items():
        facts.updates[pid].add(event.t, count)


@_folds
def _state(facts: Facts, event: events.State) -> None:
    facts.snapshots.setdefault(event.component, []).append(event)


@_folds
def _writing(facts: Facts, event: events.Writing) -> None:
    facts.saves.setdefault(event.save, Save(event.pid, event.t)).paths.append(event.path)


@_folds
def _saved(facts: Facts, event: events.Saved) -> None:
    save = facts.saves[event.save]
    if save.ended is None:
        facts.progress[SAVES].add(event.t, 1)
    save.paths, save.size = list(event.paths), event.size
    save.ended = max(save.began, event.t - event.ago)


@_folds
def _cut(facts: Facts, event: events.Cut) -> None:
    saves = list(facts.saves.values())
    for save in saves:
        if save.ended is None:
            save.paths = [event.path if path in event.untouched else path for path in save.paths]
    if event.unsynced:
        for save in [save for save in saves if save.holds(event.path)][-1:]:
            save.ended = None


@_folds
def _iteration(facts: Facts, event: events.Iteration) -> None:
    trainer = facts.trainers[event.trainer]
    trainer.iterations.append(event.t)
    facts.progress[ITERATIONS].add(event.t, 1)
    trainer.deliveries += [event] * (event.arrived is not None)
    trainer.counters, trainer.raised, trainer.stopped = event.counters, None, None


def _hurt(facts: Facts, name: str | None, t: float, unsent: int | None) -> None:
    if runner := facts.runners.get(name or ""):
        runner.troubles.append(t)
        for life in runner.lives[-1:]:
            life.hurt, life.unsent = t, unsent


def _end_life(runner: Runner, t: float, how: str, unsent: int | None = None) -> None:
    for life in runner.lives[-1:]:
        if life.alive:
            life.ended, life.how, life.unsent = t, how, unsent


@_folds
def _fired(facts: Facts, event: events.Fired) -> None:
    _hurt(facts, event.runner, event.t, event.unsent)


@_folds
def _stuck(facts: Facts, event: events.Stuck) -> None:
    if runner := facts.runners.get(event.runner or ""):
        runner.troubles.append(event.t)


@_folds
def _raised(facts: Facts, event: events.Raised) -> None:
    _hurt(facts, event.runner, event.t, event.unsent)
    if runner := facts.runners.get(event.runner or ""):
        runner.raised = event.t
    if trainer := facts.trainers.get(event.trainer or ""):
        trainer.raised = event.summary
        trainer.failures.append(event.t)


@_folds
def _died(facts: Facts, event: events.Died) -> None:
    runner = facts.runners[event.runner or ""]
    winding_up = facts.trainers[runner.trainer].stopped is not None
    _end_life(runner, event.t, "dismissed" if winding_up else "died", event.unsent)
    if not winding_up:
        runner.deaths.append(event.t)
        runner.troubles.append(event.t)
        for life in runner.lives[-1:]:
            life.summary = event.summary


@_folds
def _left(facts: Facts, event: events.Left) -> None:
    runner = facts.runners[event.runner or ""]
    runner.left = True
    _end_life(runner, event.t, "left", event.unsent)
    if runner.pool and not runner.lives[-1].hurt:
        facts.retired[runner.pool].append(event.t)


@_folds
def _dismissed(facts: Facts, event: events.Dismissed) -> None:
    _end_life(facts.runners[event.runner or ""], event.t, "dismissed", event.unsent)


@_folds
def _detour(facts: Facts, event: events.Detour) -> None:
    facts.runners[event.runner or ""].on_detour = not event.over


@_folds
def _began(facts: Facts, event: events.Began) -> None:
    name = "the driver" if event.role == "driver" else event.work
    facts.others[event.life] = Life(event.role, event.work, name, event.pid, event.t)


@_folds
def _finished(facts: Facts, event: events.Finished) -> None:
    life = facts.others[event.life]
    life.ended, life.how, life.summary = event.t, event.how, event.summary


@_folds
def _activity(facts: Facts, event: events.Activity) -> None:
    for number in event.awake:
        facts.others[number].activity.add(event.t, 1)
    for number in (*event.awake, *event.asleep):
        facts.others[number].polls.add(event.t, 1)


@_folds
def _stopping(facts: Facts, event: events.Stopping) -> None:
    trainer = facts.trainers[event.trainer]
    trainer.stopped = trainer.stopped or event.t


@_folds
def _abandoned(facts: Facts, event: events.Abandoned) -> None:
    facts.abandoned[event.work] = event.reason


@_folds
def _taken_up(facts: Facts, event: events.TakenUp) -> None:
    facts.abandoned.pop(event.work, None)


@_folds
def _crashed(facts: Facts, event: events.Crashed) -> None:
    facts.crash = facts.crash or event.reason


@_folds
def _exited(facts: Facts, event: events.Exited) -> None:
    if event.status != 0:
        facts.crash = facts.crash or f"the script ended with {event.how}"
