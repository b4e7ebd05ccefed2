"""A resume as a table of state, before and after, with the losses first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs

from harness.core.history import Event, events
from harness.core.judge import variables
from harness.core.result import Result
from harness.report.text import show_level

#: The box that a course is drawn in.
WIDTH, HEIGHT = 120, 24


@attrs.frozen
class Row:
    name: str
    #: `lost`, `reset` or `kept`.
    status: str
    before: str
    after: str
    note: str = ""
    #: The points of an SVG line for each side of the restart.
    lines: Sequence[str] = ()


def rows_of(result: Result, history: Sequence[Event]) -> list[Row]:
    compared = next((each for each in history if isinstance(each, events.Compared)), None)
    courses = {each.name: each.course for each in compared.suspects} if compared else {}

    def row(found: dict[str, Any], status: str, note: str = "") -> Row:
        levels = (show_level(found[when]) for when in ("before", "after"))
        course = courses.get(found.get("variable", found["name"]), [])
        return Row(found["name"], status, next(levels), next(levels), note, _lines(course))

    rows = [row(each, "lost", _proof(each)) for each in result.lost]
    for each in result.reset:
        rows.append(row(each, "reset", "changes no update" if each["tried"] else "not tried"))
    return rows + [
        row(variables.shown(each), "kept") for each in (compared.kept if compared else ())
    ]


def _proof(loss: dict[str, Any]) -> str:
    notes = ["putting it back changes the updates"] * bool(loss.get("proved"))
    return "; ".join(notes + [f"set at {loss.get('where')}"] * bool(loss.get("where")))


def _lines(course: list[list[tuple[float, float]]]) -> list[str]:
    if not all(course) or not (points := [point for life in course for point in life]):
        return []
    times, levels = zip(*points)

    def share(value: float, among: Sequence[float]) -> float:
        return (value - min(among)) / ((max(among) - min(among)) or 1)

    return [
        " ".join(
            f"{WIDTH * share(t, times):.1f},{HEIGHT * (1 - share(level, levels)):.1f}"
            for t, level in life
        )
        for life in course
    ]
