"""The liveness rule: what recurs in the control, such as a save, must recur after the fault."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from harness.core.roles import Tally
from harness.core.thresholds import LEAST_WAIT, OVERDUE


class Wait(NamedTuple):
    seconds: float
    steps: int

    @classmethod
    def between(cls, steps: Tally, start: float, stop: float) -> Wait:
        return cls(stop - start, steps.between(start, stop))

    @classmethod
    def longest(cls, waits: Iterable[Wait]) -> Wait:
        seconds, steps = zip(cls(0.0, 0), *waits)
        return cls(max(seconds), max(steps))

    def exceeds(self, usual: Wait, times: float = OVERDUE) -> bool:
        """By both seconds and steps, so that neither load nor a quicker env makes it so."""
        late = self.seconds > times * max(LEAST_WAIT / OVERDUE, usual.seconds)
        return late and self.steps > times * usual.steps

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s and {self.steps} steps"


def longest_for(steps: Tally, times: Sequence[float], until: float | None = None) -> Wait:
    """Between these times, from the first step to the last or to `until`."""
    marks = [*steps.times[:1], *times, steps.last if until is None else until]
    return Wait.longest(Wait.between(steps, a, b) for a, b in zip(marks, marks[1:]) if b > a)
