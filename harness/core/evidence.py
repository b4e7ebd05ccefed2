"""What a history shows: the questions that are asked of its facts."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

import attrs

from harness.core.facts import Facts
from harness.core.faults import Fault, parse_fault
from harness.core.history import events
from harness.core.history.events import Event
from harness.core.plan import Plan
from harness.core.roles import (
    STEPS,
    Save,
    Trainer,
)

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
class Evidence(Facts):
    run: events.Run
    faults: list[Fault]
    control: Evidence | None = None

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
        if isinstance(event, events.Control):
            self.control = Evidence.of(event.events)
        self.fold(event)

    def first(self, kind: type[E]) -> E | None:
        return next(iter(self.all(kind)), None)

    def last(self, kind: type[E]) -> E | None:
        return next(reversed(self.all(kind)), None)

    @property
    def plan(self) -> Plan:
        return self.run.plan

    @property
    def struck(self) -> float:
        """When the first strike began. A script can react before the strike is proved."""
        return self.firings[0].begun or self.firings[0].t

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

    def whole_saves(self) -> list[Save]:
        return [save for save in self.saves.values() if save.ended is not None]

    def torn_saves(self) -> list[Save]:
        """Those that a fault left unfinished, and not one that is only under way at the end."""
        until = max((each.t for each in (*self.firings, *self.all(events.Ended))), default=0.0)
        return [save for save in self.saves.values() if save.ended is None and save.began < until]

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
