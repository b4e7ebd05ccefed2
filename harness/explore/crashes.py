"""What became of each crash point of a script's saves, and which real kills are to confirm that."""

# msgspec evaluates the annotations, and Python 3.9 has no `|` for types.
# ruff: noqa: UP045
from __future__ import annotations

import itertools
import os
from collections.abc import Collection, Mapping
from typing import Optional

import attrs
import msgspec

from harness.core.options import RUN
from harness.core.result import Result
from harness.explore import outcomes, points
from harness.explore.points import Point
from harness.explore.saving import Log

_NAMES = {
    "write": "in-save",
    "remove": "before-removal",
    "open": "before-file",
    "link": "before-file",
}
#: No more real kills than this are made, however many ways there are to fail.
_MOST_KILLS = 6


class Tried(msgspec.Struct):
    point: Point
    #: The size of the file that it is inside, if it is.
    size: int
    #: Whether a restart reads that file; and whether the point is among those to be tried.
    is_read: bool
    is_chosen: bool
    outcome: str = outcomes.UNTRIED
    reason: str = ""
    #: The log of its trial, or of the trial that stands for it.
    log: Optional[str] = None
    #: No real kill can stop a write through memory at a byte.
    may_be_mapped: bool = False

    @property
    def failure(self) -> Optional[str]:
        """The same for points that one real kill confirms together."""
        if self.outcome not in outcomes.FAILURES:
            return None
        return f"{self.outcome}: {self.reason}" if self.outcome == outcomes.MIXED else self.outcome


class Kill(msgspec.Struct, frozen=True):
    name: str
    fault: str
    #: What it is to confirm. None for the one that is made though no trial has failed.
    failure: Optional[str] = None


class Crashes(msgspec.Struct):
    """It is kept in a file, so that a later command can go on from it."""

    #: The shapes of the files that a restart reads, and of the others that training writes.
    read: list[str] = []
    unread: list[str] = []
    #: The files of the first checkpoint that is tried, whoever wrote them, and their bytes.
    files: list[str] = []
    size: int = 0
    #: Why no point can be tried.
    lack: Optional[str] = None
    #: Whether that is so because a restart was seen to train without reading any.
    reads_nothing: bool = False
    tried: list[Tried] = []
    kills: list[Kill] = []
    #: The restarts that have been made for the points, and the seconds that they took.
    trials: int = 0
    seconds: float = 0.0
    #: A full disk in the middle of the checkpoint's largest file.
    disk_full: Optional[str] = None

    @classmethod
    def of(cls, log: Log, read: Collection[str]) -> Crashes:
        written = {name for save in log.saves for name in save.shapes}
        found = cls(sorted(read), sorted(written - set(read)))
        earlier: list[Point] = []
        for save in points.saves_to_try(log, read):
            if not found.files:
                found.files = [path.removeprefix(RUN + os.sep) for path in save.made.values()]
                found.size = sum(map(log.size_of, save.made))
            whole = points.points_of(log, save)
            every, earlier = points.beyond(earlier, whole), whole
            chosen = set(points.sampled(every))
            for point in every:
                version = point.cut[0] if point.cut else point.place
                size = log.size_of(version) if point.cut else 0
                is_read = log.shape_of(version) in read
                mapped = log.operations[version].may_be_mapped
                found.tried.append(
                    Tried(point, size, is_read, point in chosen, may_be_mapped=mapped)
                )
        return found

    def waiting(self) -> list[Tried]:
        return [each for each in _in_order(self.tried) if each.outcome == outcomes.UNTRIED]

    def plan_kills(self, log: Log, cwd: str) -> None:
        """One for each way of failing, and in any case one inside a file."""
        chosen = _in_order(self.tried)
        for each in chosen:
            is_new = each.failure not in (None, *(kill.failure for kill in self.kills))
            if is_new and len(self.kills) < _MOST_KILLS:
                self._add_kill(each, points.fault_at(log, each.point, cwd), each.failure)
        inside = (each for each in chosen if each.is_read and each.point.cut)
        for each in itertools.islice(inside, 1):
            if fault := points.fault_at(log, each.point, cwd):
                self.disk_full = fault.replace("kill:on=save,", "disk-full:", 1)
                if not any("offset=" in kill.fault for kill in self.kills):
                    self._add_kill(each, fault, None)

    def _add_kill(self, tried: Tried, fault: str | None, failure: str | None) -> None:
        if fault is None:
            return
        same = [kill for kill in self.kills if kill.fault == fault]
        stem = f"killed-{_NAMES.get(tried.point.verb, 'before-rename')}"
        count = sum(kill.name.startswith(stem) for kill in self.kills)
        name = same[0].name if same else f"{stem}-{count + 1}" if count else stem
        self.kills = [*(k for k in self.kills if k not in same), Kill(name, fault, failure)]


def _in_order(tried: list[Tried]) -> list[Tried]:
    """First, halfway through the largest file that is read, as that fails most often.

    Then from each save's end to its start, as a later point can stand for an earlier one.
    """
    chosen = [each for each in tried if each.is_chosen]
    halves = (each for each in chosen if each.is_read and each.point.cut and each.point.cut[1])
    first = max(halves, key=lambda each: (not each.may_be_mapped, each.size), default=None)
    chosen.reverse()
    return sorted(chosen, key=lambda each: (each is not first, each.point.save))


@attrs.frozen
class Mark:
    """One point of a save, or a run of them that are alike."""

    #: Such as `before: rename to ckpt.pt`, or `half of ckpt.tmp`.
    point: str
    outcome: str
    reason: str = ""
    #: The run that made a real kill for this outcome, and its verdict.
    confirmed_by: Optional[str] = None
    verdict: Optional[str] = None
    log: Optional[str] = None
    count: int = 1


@attrs.frozen
class Strip:
    """One kind of save, point by point."""

    #: How many points it has, how many were tried, and at how many of those training resumed.
    points: int
    tried: int
    survived: int
    marks: list[Mark]


def strips_of(crashes: Crashes, results: Mapping[str, Result]) -> list[Strip]:
    """`results` are those of the real kills, by their names."""
    strips = []
    for _, group in itertools.groupby(crashes.tried, lambda each: each.point.save):
        own = list(group)
        top = _folder_of([each.point.path for each in own])
        marks = [_mark(each, top, crashes, results) for each in own]
        tried = sum(mark.outcome not in (outcomes.UNTRIED, outcomes.UNKNOWN) for mark in marks)
        survived = sum(m.outcome == outcomes.RESUMES or m.verdict == "recovered" for m in marks)
        strips.append(Strip(len(marks), tried, survived, _joined(marks)))
    return strips


def _folder_of(paths: list[str]) -> str:
    """What they all begin with."""
    folders = zip(*(path.split(os.sep)[:-1] for path in paths))  # noqa: PTH206
    shared = itertools.takewhile(lambda names: len(set(names)) == 1, folders)
    return "".join(names[0] + os.sep for names in shared)


def _mark(tried: Tried, top: str, crashes: Crashes, results: Mapping[str, Result]) -> Mark:
    point, path = tried.point, tried.point.path.removeprefix(top)
    words = f"before: {point.verb} {path}"
    if point.cut:
        words = f"{'half written' if point.cut[1] else 'still empty'}: {path}"
    kills = (k.name for k in crashes.kills if k.failure == tried.failure and tried.failure)
    real = results.get(next(kills, ""))
    mark = Mark(words, tried.outcome, tried.reason, log=tried.log)
    if real is None:
        return mark
    mixes = any(check.get("problem") == "mixed" for check in real.checks)
    verdict = "warning" if mixes and real.verdict == "recovered" else real.verdict
    return attrs.evolve(mark, confirmed_by=real.name, verdict=verdict)


def _joined(marks: list[Mark]) -> list[Mark]:
    """Points that were not tried are shown as one, however many follow each other."""
    joined = []
    for is_untried, group in itertools.groupby(marks, lambda m: m.outcome == outcomes.UNTRIED):
        own = list(group)
        joined += [attrs.evolve(own[0], count=len(own))] if is_untried else own
    return joined
