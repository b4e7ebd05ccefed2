"""Which parts of its state a resumed component came back without.

Only a change that the script does not make by itself is a loss. So each part is also followed
through the control, and through this run up to the first strike.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.core.evidence import Evidence
from harness.core.history.events import Part, State
from harness.core.judge import resumes
from harness.core.judge.resumes import Resume
from harness.core.thresholds import CHANCE, RATE_LOST, REPEATS


class Loss(NamedTuple):
    name: str
    before: float | str | None
    after: float | str | None
    framework: str

    def is_among(self, names: Sequence[str]) -> bool:
        return any(name in names for name in (self.name, self.name.partition(":")[0]))


def in_all(evidence: Evidence) -> list[Loss]:
    """Each part once, as it was first lost."""
    lost: dict[str, Loss] = {}
    found = resumes.of(evidence)
    anew = any(resume.from_scratch for resume in found)
    for resume in found:
        # A worker's own optimizer, over weights that it shares, is not what the job has learnt.
        if resume.origin or anew or (resume.leads and not resume.start.shared):
            for loss in of(evidence, resume)[0]:
                lost.setdefault(loss.name, loss)
    return list(lost.values())


def of(evidence: Evidence, resume: Resume) -> tuple[list[Loss], list[str]]:
    """What it lost, and the names of the parts of which that cannot be told."""
    start, saved = resume.start, resume.origin or resume.former[-1]
    first = next(snapshot for snapshot in evidence.all(State) if snapshot.shape == start.shape)
    later = [snapshot for snapshot in evidence.snapshots[start.component] if snapshot.t >= start.t]
    fresher = _just_after(evidence, saved)
    lost: dict[str, Loss] = {}
    unknown: list[str] = []
    kept: set[str] = set()
    for key, before in saved.parts.items():
        # A part that is made of several arrays has a key for each.
        name = key.partition("/")[0]
        moves = _moves(evidence, start.shape, key)
        # An unseen schedule that was not restored shows only once it has set the rate again.
        unplaced = before.moves == "rate" and f"{name}/place" not in saved.parts
        snapshots = later[: REPEATS if unplaced else 1]
        if name.startswith("module:") and key not in start.parts:
            # Its weights are held by other modules than they were.
            unknown.append(name)
            continue
        initial = first.parts.get(key, Part())
        now, *soon = (_part_of(snapshot, key) for snapshot in snapshots)
        # A rate that adapts goes a little way back by itself.
        for after in (now, *(each for each in soon if _is_nearer(each, initial, before))):
            judge = _is_lost if resume.origin else _is_reset
            answer = judge(before, after, initial, moves)
            if key in fresher and _is_reset(fresher[key], after, initial, moves):
                before, answer = fresher[key], True
            if answer or (resume.from_scratch and name == "weights"):
                lost.setdefault(name, Loss(name, *_shown(before, after), start.framework))
            elif answer is None:
                unknown.append(name)
            else:
                kept.add(name)
    # Of a model's many arrays, some have hardly moved from where they began. The others tell.
    told = lost.keys() | (kept & {"weights"})
    return list(lost.values()), [name for name in dict.fromkeys(unknown) if name not in told]


def _is_nearer(part: Part, to: Part, than: Part) -> bool:
    level = part.level or 0.0
    return abs(level - (to.level or 0.0)) < abs(level - (than.level or 0.0))


def _just_after(evidence: Evidence, saved: State) -> dict[str, Part]:
    """State that is seen only at updates is, at a save, as it was some updates before."""
    later = (each for each in evidence.snapshots[saved.component] if each.t > saved.t)
    following = next(later, None) if saved.late and saved.moment == "save" else None
    return following.parts if following and following.moment == "next" else {}


def _part_of(snapshot: State, key: str) -> Part:
    """A script may have another name for a tensor that it has loaded. Its place is the same."""
    kind, place = key.partition(":")[0], key.rpartition("/")[2]
    renamed = (
        part
        for other, part in snapshot.parts.items()
        if other.startswith(kind) and other.endswith(f"/{place}")
    )
    nothing = Part(level=0.0)
    return snapshot.parts.get(key) or (next(renamed, nothing) if kind == "parameter" else nothing)


class _Move(NamedTuple):
    before: Part
    after: Part
    #: From a save to the next update, with no update in between.
    idle: bool


def _is_lost(saved: Part, now: Part, first: Part, moves: list[_Move]) -> bool | None:
    if saved == now or (saved.digest and saved.digest == now.digest):
        return False
    if saved.moves == "exact":
        own = [m.after for m in moves if m.idle and m.before.digest != m.after.digest]
        # To change by itself is not to start anew by itself.
        return None if own and (now != first or first in own) else True
    if saved.level is None or now.level is None:
        return None
    began = first.level or 0.0
    away = 1 if saved.moves == "count" or saved.level >= began else -1
    back, distance = away * (saved.level - now.level), abs(saved.level - began)
    usual = [(move.before.level or 0.0) - (move.after.level or 0.0) for move in moves]
    if saved.moves == "drift":
        if now.digest and now.digest == first.digest:
            return True
        if back <= distance / 2:
            return False
        return (
            back > CHANCE * max(map(abs, usual)) or None if len(usual) >= CHANCE * REPEATS else None
        )
    least = RATE_LOST * distance if saved.moves == "rate" else 0.0
    if back <= least or (saved.moves == "rate" and not distance):
        return False
    return back > CHANCE * max([0.0, *(away * move for move in usual)]) or None


def _is_reset(last: Part, now: Part, first: Part, moves: list[_Move]) -> bool | None:
    """With no checkpoint to compare with, only a part that is as it first was is surely lost."""
    as_at_first = (now.digest, now.level) == (first.digest, first.level)
    as_at_first |= now.moves != "exact" and now.level is not None and now.level == first.level
    if as_at_first and (last.digest, last.level) != (first.digest, first.level):
        return _is_lost(last, now, first, moves)
    return None


def _shown(before: Part, after: Part) -> tuple[float | str | None, float | str | None]:
    if before.level is None or after.level is None or before.level == after.level:
        return before.digest, after.digest
    levels = [float(f"{level:.9g}") for level in (before.level, after.level)]
    return tuple(int(x) if x.is_integer() else x for x in levels)  # type: ignore[return-value]


def _moves(evidence: Evidence, shape: str, key: str) -> list[_Move]:
    runs = [(evidence, evidence.struck), (evidence.control, float("inf"))]
    pairs = (pair for run, until in runs if run for pair in _pairs(run, shape, until))
    return [
        _Move(one.parts[key], other.parts.get(key, Part()), _is_idle(one, other))
        for one, other in pairs
        if key in one.parts
    ]


def _is_idle(one: State, other: State) -> bool:
    return one.moment == "save" and other.moment in ("next", "start")


@functools.lru_cache(maxsize=64)
def _pairs(run: Evidence, shape: str, until: float) -> list[tuple[State, State]]:
    return list(_in_succession(run, shape, until))


def _in_succession(run: Evidence, shape: str, until: float) -> Iterator[tuple[State, State]]:
    """Each snapshot with the next of its component, or of the one that was made in its place."""
    snapshots = [
        snapshot for snapshot in run.all(State) if snapshot.shape == shape and snapshot.t < until
    ]
    latest: dict[str, State] = {}
    for snapshot in snapshots:
        if snapshot.component not in latest:
            ended = (x for x in reversed(latest.values()) if x.pid == snapshot.pid)
            for former in ended:
                if not any(
                    x.t > snapshot.t and x.moment in ("sample", "next")
                    for x in run.snapshots[former.component]
                ):
                    yield former, snapshot
                break
        else:
            yield latest[snapshot.component], snapshot
        latest[snapshot.component] = snapshot
