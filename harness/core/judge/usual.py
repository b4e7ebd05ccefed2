"""What the control showed at the point that a run has reached.

A script's plan may follow the clock or its own progress, and a fault sets the two apart. So the
"same point" is every stretch of the control between the two, and the lowest figure among them is
what a run is held to.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import attrs

from harness.core import pools
from harness.core.evidence import Evidence
from harness.core.roles import Life, Tally
from harness.core.thresholds import BRIEFLY, CHANCE, MOMENT, MOSTLY, STRETCH_OVERLAP


class Paces(NamedTuple):
    """Steps a second."""

    together: float
    #: Of each life that was there for most of the time, the fastest first.
    each: list[tuple[float, Life]]


def paces_of(lives: Sequence[Life], start: float, stop: float, pause: float) -> Paces:
    def pace(tallies: list[Tally], since: float, until: float) -> float:
        times = sorted({t for tally in tallies for t in tally.times_between(since, until)})
        gaps = [b - a for a, b in zip([since, *times], [*times, until])]
        # A rest that the control has too counts as a moment, wherever it falls in the stretch.
        seconds = sum(min(gap, MOMENT + max(0.0, gap - CHANCE * pause)) for gap in gaps)
        return sum(tally.between(since, until) for tally in tallies) / max(seconds, 1e-3)

    working = [life for life in lives if life.activity.between(start, stop)]
    each = []
    for life in working:
        since, until = max(start, life.activity.times[0]), min(stop, life.ended)
        if until - since > MOSTLY * (stop - start):
            each.append((pace([life.activity], since, until), life))
    each.sort(key=lambda pair: -pair[0])
    return Paces(pace([life.activity for life in working], start, stop), each)


@attrs.frozen(eq=False, slots=False)
class Stretch:
    control: Evidence
    start: float
    stop: float
    pause: float

    @functools.cached_property
    def _lives(self) -> list[Life]:
        return pools.lives_of(pools.trainees(self.control))

    @functools.cached_property
    def pool_size(self) -> int:
        # A worker is not known until it steps, so the last seconds of a control may lack some.
        lives, first = self._lives, self.control.steps.times[0]
        retired = any(not life.alive for life in lives) and self.control.exited is None
        starts = [life.activity.times[0] - life.since for life in lives if life.activity.total]
        known = self.control.steps.last - retired * max([self.pause, *starts])
        shift = min(max(0.0, self.stop - known), max(0.0, self.start - first))
        # A pool that lets no worker go only grows, and a long stretch may begin as it starts up.
        share = BRIEFLY if pools.only_grows(self.control) else MOSTLY
        return pools.size_of(lives, self.start - shift, self.stop - shift, share)

    @functools.cached_property
    def paces(self) -> Paces:
        return paces_of(self._lives, self.start, self.stop, self.pause)

    def was_busy(self, life: Life) -> bool:
        """More than the one poll that can follow its start found it to have run."""
        return life.activity.between(self.start, self.stop) > 1

    def steady(self, role: str, work: str | None = None) -> list[Life]:
        """The lives that lasted all through it."""
        lives = (life for life in self.control.lives(role) if work in (None, life.work))
        return [life for life in lives if life.born <= self.start and life.ended > self.stop]


def same_point(evidence: Evidence, t: float) -> tuple[float, float]:
    """The earliest and the latest moment of the control that answer to `t`."""
    control = evidence.control
    assert control is not None
    last = control.steps.last
    by_steps = control.steps.reached(evidence.steps.between(0, t)) or last
    by_clock = (control.first_step or 0.0) + t - (evidence.first_step or t)
    # A script that outlives the end of its control does not go by the clock.
    by_clock = by_steps if by_clock > last and control.exited is not None else min(by_clock, last)
    return min(by_steps, by_clock), max(by_steps, by_clock)


def stretches_at(evidence: Evidence, t: float, length: float, pause: float) -> list[Stretch]:
    """Those of the control that end about where the run is at `t`. None without a control."""
    control = evidence.control
    if control is None or control.first_step is None:
        return []
    earliest, latest = same_point(evidence, t)
    stretches, slack = _stretches(control, length, pause), length / STRETCH_OVERLAP
    near = [each for each in stretches if earliest - slack <= each.stop <= latest + slack]
    return near or stretches[:1]


@functools.lru_cache(maxsize=8)
def _stretches(control: Evidence, length: float, pause: float) -> list[Stretch]:
    first, last = control.steps.times[0], control.steps.last
    count = math.ceil(max(0.0, last - first - length) / length * STRETCH_OVERLAP)
    stops = [min(first + length * (1 + n / STRETCH_OVERLAP), last) for n in range(count + 1)]
    return [Stretch(control, max(first - 1e-6, stop - length), stop, pause) for stop in stops]
