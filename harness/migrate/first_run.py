"""A run as the first release read it from its history. This is never to change."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeVar

import attrs

from harness.core.faults import parse_fault
from harness.core.history import Event, events

E = TypeVar("E", bound=Event)


@attrs.define(eq=False)
class Runner:
    name: str
    trainer: str
    expected: bool = False
    left: bool = False
    joins: list[events.Joined] = attrs.Factory(list)
    #: Counts, by their times.
    steps: dict[float, int] = attrs.Factory(dict)
    deaths: list[float] = attrs.Factory(list)
    troubles: list[float] = attrs.Factory(list)
    raised: float | None = None

    @property
    def occasional(self) -> bool:
        return any(join.occasional for join in self.joins[-1:])

    @property
    def spare(self) -> bool:
        return any(join.spare for join in self.joins)

    @property
    def last_step(self) -> float:
        return max(self.steps, default=-math.inf)


@attrs.define(eq=False)
class Trainer:
    name: str
    started: float
    iterations: list[float] = attrs.Factory(list)
    stopped: float | None = None
    raised: str | None = None


class Run:
    def __init__(self, history: Sequence[Event]) -> None:
        self._history: list[Event] = []
        self.runners: dict[str, Runner] = {}
        self.trainers: dict[str, Trainer] = {}
        self.crash: str | None = None
        ended = False
        for event in history:
            # A later control can still show that the run is not to be judged.
            if not ended or isinstance(event, events.Obstacle):
                self._history.append(event)
                self._add_to_trainer(event)
                self._add_to_runner(event)
            ended |= isinstance(event, events.End)
        self.plan = self.all(events.Run)[0].plan
        self.faults = [parse_fault(text) for text in self.plan.experiment.faults]
        self.firings = self.all(events.Fired)
        self.steps = sum(sum(runner.steps.values()) for runner in self.runners.values())
        self.exited = next((event.t for event in self.all(events.Exited)), None)
        self.endless = any(fault.times == "always" for fault in self.faults)
        self.lasting = sum(each.lasting for each in self.firings) > len(self.all(events.Ended))

    def all(self, kind: type[E]) -> list[E]:
        return [event for event in self._history if isinstance(event, kind)]

    def runners_of(self, trainer: Trainer) -> list[Runner]:
        return [runner for runner in self.runners.values() if runner.trainer == trainer.name]

    def firings_of(self, index: int) -> list[events.Fired]:
        return [firing for firing in self.firings if firing.fault == index]

    def _add_to_trainer(self, event: Event) -> None:
        if isinstance(event, events.SetUp):
            trainer = self.trainers.setdefault(event.trainer, Trainer(event.trainer, event.t))
            trainer.stopped = trainer.raised = None
            for runner in self.runners_of(trainer):
                runner.expected, runner.left = False, runner.name not in event.runners
                if runner.occasional:
                    runner.troubles.clear()
            for name in event.runners:
                self.runners.setdefault(name, Runner(name, trainer.name)).expected = True
        elif isinstance(event, events.Iteration):
            trainer = self.trainers[event.trainer]
            trainer.iterations.append(event.t)
            trainer.stopped = trainer.raised = None
        elif isinstance(event, events.Stopping):
            trainer = self.trainers[event.trainer]
            trainer.stopped = trainer.stopped or event.t
        elif isinstance(event, events.Raised) and event.trainer in self.trainers:
            self.trainers[event.trainer].raised = event.summary
        elif isinstance(event, events.Crashed):
            self.crash = self.crash or event.reason
        elif isinstance(event, events.Exited) and event.status:
            self.crash = self.crash or f"the script ended with {event.how}"

    def _add_to_runner(self, event: Event) -> None:
        if isinstance(event, events.Joined):
            self.runners.setdefault(event.runner, Runner(event.runner, event.trainer))
        elif isinstance(event, events.Steps):
            for name, count in event.counts.items():
                self.runners[name].steps[event.t] = count
        if (runner := self.runners.get(getattr(event, "runner", None) or "")) is None:
            return
        if isinstance(event, events.Joined):
            runner.joins.append(event)
            runner.left = False
        elif isinstance(event, events.Left):
            runner.left = True
        elif isinstance(event, (events.Fired, events.Stuck, events.Raised)):
            runner.troubles.append(event.t)
            runner.raised = event.t if isinstance(event, events.Raised) else runner.raised
        elif isinstance(event, events.Died) and self.trainers[runner.trainer].stopped is None:
            runner.deaths.append(event.t)
            runner.troubles.append(event.t)
