"""Finds a "best" model that a resumed script has written over with a worse one.

No name is looked at. A number is the best score so far if it only ever improves, and does so
exactly when one file is written.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from harness.core.history import events
from harness.core.judge.courses import Course
from harness.core.judge.snapshots import Restart, Snapshot
from harness.core.roles import Save


def written_over(
    restart: Restart, lost: Iterable[Course], saves: Sequence[Save]
) -> events.WorseBest | None:
    """`saves` are those that the restart did not resume from."""
    again = restart.new[0].t
    paths = dict.fromkeys(path for save in saves if save.began > again for path in save.paths)
    for course in (each for each in lost if each.value.kind in ("number", "integer")):
        for path in paths:
            times = [save.began for save in saves if path in save.paths]
            old, new = (_scores(course, life, times) for life in (restart.old, restart.new))
            if old and new and _is_worse(old, new):
                return events.WorseBest(path, course.name, old[-1], new[0])
    return None


def _scores(course: Course, life: Sequence[Snapshot], times: list[float]) -> list[float] | None:
    """Its value after each writing of the file. None if it changes at other times, or does not."""
    scores: list[float] = []
    for one, other in zip(life, life[1:]):
        before, after = course.at(one), course.at(other)
        is_written = any(one.t < t <= other.t for t in times)
        if is_written != (before != after):
            return None
        scores += after[:1] if after and is_written else []
    return scores


def _is_worse(old: list[float], new: list[float]) -> bool:
    rises = {a < b for scores in (old, new) for a, b in zip(scores, scores[1:])}
    return len(rises) == 1 and new[0] != old[-1] and (new[0] < old[-1]) == rises.pop()
