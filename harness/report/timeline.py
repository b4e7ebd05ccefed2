"""A history as the shapes of a chart. Its size does not grow with the length of the run.

Every position is a percentage of the chart's width.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence

import attrs

from harness.core.evidence import Evidence
from harness.core.history import Event, events
from harness.core.judge import figures
from harness.core.roles import Runner

#: The height of the tallest bar, in the units of `Lane.bars`.
HEIGHT = 20
_MOST_BARS = 120
#: Steps are counted every 50 ms, so narrower bars would show gaps that are not there.
_NARROWEST = 0.15
_MOST_LANES = 12
#: Of two marks of one kind that are closer than this, only the first is drawn.
_APART = 2.0

#: Each kind of mark, with what it means.
MARKS = {
    "fault": "fault fired",
    "raised": "raised",
    "stuck": "stuck in a call",
    "death": "died",
    "return": "stepped again",
    "save": "saved",
    "torn": "began a save that was never whole",
    "load": "loaded",
}


@attrs.frozen
class Mark:
    kind: str
    x: float
    label: str


@attrs.frozen
class Lane:
    name: str
    #: Steps, updates or iterations, in all.
    total: int
    #: An SVG path, in a box of `Timeline.bars` by `HEIGHT`.
    bars: str
    marks: list[Mark]


@attrs.frozen
class Timeline:
    bars: int
    runners: list[Lane]
    #: Runners for which there was no room.
    left_out: int
    iterations: Lane
    #: None if no update, save or load was seen.
    updates: Lane | None
    #: The start and the width of each stretch of updates that was undone.
    undone: list[tuple[float, float]]
    faults: list[Mark]
    #: The start and the width of each fault's finite `for`.
    spans: list[tuple[float, float]]
    ticks: list[tuple[float, str]]


@attrs.frozen
class _Axis:
    start: float
    stop: float
    #: The first firing, from which times are told.
    zero: float

    @property
    def bars(self) -> int:
        return max(1, min(_MOST_BARS, int((self.stop - self.start) / _NARROWEST)))

    def x(self, t: float) -> float:
        return round(min(max((t - self.start) / (self.stop - self.start), 0.0), 1.0) * 100, 1)

    def marks(self, kind: str, times: Iterable[float]) -> list[Mark]:
        marks: list[Mark] = []
        for t in sorted(times):
            if self.start <= t <= self.stop and not (marks and self.x(t) < marks[-1].x + _APART):
                marks.append(Mark(kind, self.x(t), f"{MARKS[kind]} at {t - self.zero:.1f} s"))
        return marks

    def binned(self, times: Iterable[float], counts: Iterable[int]) -> list[int]:
        bins = [0] * self.bars
        for t, count in zip(times, counts):
            bins[min(int(self.x(t) / 100 * len(bins)), len(bins) - 1)] += count
        return bins

    def ticks(self) -> list[tuple[float, str]]:
        rough = (self.stop - self.start) / 6
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        first, last = (self.start - self.zero) / step, (self.stop - self.zero) / step
        numbers = range(math.ceil(first), math.floor(last) + 1)
        return [(self.x(self.zero + n * step), f"{n * step:g} s") for n in numbers]


def timeline_of(history: Sequence[Event]) -> Timeline | None:
    """From the first step or firing to the verdict. None if there was neither."""
    evidence = Evidence.of(history)
    fired = [firing.t for firing in evidence.firings]
    beginnings = [t for t in (evidence.first_step, *fired[:1]) if t is not None]
    if not beginnings:
        return None
    start, stop = min(beginnings), (evidence.end or history[-1]).t
    margin = max(stop - start, 1.0) * 0.02
    axis = _Axis(start - margin, stop + margin, fired[0] if fired else start)

    runners = [r for r in evidence.runners.values() if r.expected or r.steps.total or r.troubles]
    # Where not all fit, those that something happened to are the ones to see.
    chosen = {r.name for r in sorted(runners, key=lambda r: not r.troubles)[:_MOST_LANES]}
    shown = [runner for runner in runners if runner.name in chosen]
    bins = [axis.binned(runner.steps.times, runner.steps.counts) for runner in shown]
    peak = max(map(max, bins), default=0)
    lanes = [
        Lane(runner.name, sum(each), _path(each, peak), _marks(runner, evidence, axis))
        for runner, each in zip(shown, bins)
    ]
    return Timeline(
        bars=axis.bars,
        runners=lanes,
        left_out=len(runners) - len(shown),
        iterations=_iterations(evidence, axis),
        updates=_updates(evidence, axis),
        undone=[(axis.x(a), round(axis.x(b) - axis.x(a), 1)) for a, b in figures.undone(evidence)],
        faults=axis.marks("fault", fired),
        spans=_spans(evidence, axis),
        ticks=axis.ticks(),
    )


def _marks(runner: Runner, evidence: Evidence, axis: _Axis) -> list[Mark]:
    def times(kind: type[events.OfRunner]) -> list[float]:
        return [event.t for event in evidence.all(kind) if event.runner == runner.name]

    # A network fault names no runner, so each is shown getting past the last one.
    network = {i for i, fault in enumerate(evidence.faults) if fault.family == "network"}
    blows = [firing.t for firing in evidence.firings if firing.fault in network]
    blows = sorted([*blows, *(e.t for e in evidence.all(events.Ended) if e.fault in network)])
    returns = {t for t in map(runner.steps.after, [*runner.troubles, *blows[-1:]]) if t}
    return [
        *axis.marks("raised", times(events.Raised)),
        *axis.marks("stuck", times(events.Stuck)),
        *axis.marks("death", runner.deaths),
        *axis.marks("return", returns if evidence.firings else ()),
    ]


def _iterations(evidence: Evidence, axis: _Axis) -> Lane:
    times = [t for trainer in evidence.trainers.values() for t in trainer.iterations]
    raised = [event.t for event in evidence.all(events.Raised) if event.trainer]
    ends = [event.t for event in evidence.all(events.Crashed)]
    ends = ends or [event.t for event in evidence.all(events.Exited) if event.status]
    ends = [life.ended for life in evidence.lives("driver") if life.died] or ends
    marks = [*axis.marks("raised", raised), *axis.marks("death", ends)]
    bins = axis.binned(times, itertools.repeat(1))
    ticks = "".join(f"M{index}.5 6V{HEIGHT}" for index, count in enumerate(bins) if count)
    return Lane("iterations" if times else "driver", len(times), ticks, marks)


def _updates(evidence: Evidence, axis: _Axis) -> Lane | None:
    told = evidence.all(events.Updates)
    bins = axis.binned((e.t for e in told), (sum(e.counts.values()) for e in told))
    marks = [
        *axis.marks("save", (save.ended or 0.0 for save in evidence.whole_saves())),
        *axis.marks("torn", (save.began for save in evidence.torn_saves())),
        *axis.marks("load", (load.t for load in evidence.all(events.Loading))),
    ]
    return Lane("updates", sum(bins), _path(bins, max(bins)), marks) if told or marks else None


def _spans(evidence: Evidence, axis: _Axis) -> list[tuple[float, float]]:
    spans: list[tuple[float, float]] = []
    for index in range(len(evidence.faults)):
        starts = [firing.t for firing in evidence.firings_of(index) if firing.lasting]
        stops = [event.t for event in evidence.all(events.Ended) if event.fault == index]
        pairs = zip(starts, itertools.chain(stops, itertools.repeat(axis.stop)))
        spans += [(axis.x(start), axis.x(stop)) for start, stop in pairs]
    merged: list[tuple[float, float]] = []
    for left, right in sorted(spans):
        if merged and left <= merged[-1][1] + _APART / 4:
            left, right = merged[-1][0], max(right, merged.pop()[1])
        merged.append((left, right))
    return [(left, round(right - left, 1)) for left, right in merged]


def _path(bins: Sequence[int], peak: int) -> str:
    """One outline for all bars. Even a single step has a height that can be seen."""
    heights = (max(3, round(HEIGHT * count / peak)) if count else 0 for count in bins)
    runs = (f"V{HEIGHT - height}h{len(list(same))}" for height, same in itertools.groupby(heights))
    return f"M0 {HEIGHT}{''.join(runs)}V{HEIGHT}z"
