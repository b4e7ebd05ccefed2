"""Compares the snapshots around a restart, and describes what they show for the history.

The history gets only names and single numbers, never the sampled values.
"""

from __future__ import annotations

import ast
import contextlib
import re
from pathlib import Path
from typing import NamedTuple

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import best_models, comparison
from harness.core.judge.courses import Course
from harness.core.judge.rebuilt import Change
from harness.core.judge.snapshots import Restart
from harness.core.judge.suspects import Suspect
from harness.core.roles import Save
from harness.run.supervisor.snapshots import LastRestart

#: Of the variables that came back, so many are listed; and of a lost one's course, so many points
#: from each side of the restart.
_MOST_KEPT, _MOST_POINTS = 40, 40
#: An object is described by the first of these kinds that it holds, and by a level of the last.
_KINDS = ("model", "optimizer", "array", "number", "size")


class Compared(NamedTuple):
    event: events.Compared
    #: By the name to report, and then by place.
    suspects: dict[str, dict[str, list[Suspect]]]
    #: The names of the variables whose values show what the updates did, in the event's process.
    watched: list[str]
    #: Whether that process has observations, which show what it does where nothing else can.
    observes: bool
    loads_late: bool
    #: Whether those stand still, while the script still has the objects from before the load.
    updates_go_elsewhere: bool


def compare(last: LastRestart, evidence: Evidence, exports: list[Save]) -> Compared:
    """`exports` are the writings of files that a restart is known not to read."""
    found = {place: comparison.compare(restart) for place, restart in last.places.items()}
    saver, restart = next(iter(last.places.items()))
    own, lines = found[saver], _Assignments(last.files)
    by_name: dict[str, dict[str, list[Suspect]]] = {}
    described: dict[str, events.Variable] = {}
    for place, of_place in found.items():
        for name, parts in of_place.suspects.items():
            by_name.setdefault(name, {})[place] = parts
            described.setdefault(name, _lost(name, parts, last.places[place], lines))
    loaded = {load.path for load in evidence.all(events.Loading)}
    unread = [save for save in evidence.whole_saves() if not any(map(save.holds, loaded))]
    courses = (part.course for parts in own.suspects.values() for part in parts)
    kept = _worth_listing([each for each in own.restored if each.at(restart.new[0])])
    event = events.Compared(
        process=saver,
        other_processes=list(found)[1:],
        values=sum(each.compared for each in found.values()),
        unread=last.unread,
        restored=len(own.arrays),
        exactly=sum(each.now == each.saved for each in own.arrays),
        suspects=list(described.values()),
        kept=[_variable(each.name, [each], restart) for each in kept],
        generators=list(dict.fromkeys(name for x in found.values() for name in x.generators)),
        env_generators=list(dict.fromkeys(n for x in found.values() for n in x.env_generators)),
        doubtful=list(dict.fromkeys(name for x in found.values() for name in x.doubtful)),
        detached=[_detached(each, restart, lines) for each in own.detached],
        passed_over=last.save.paths[0] if restart.older else None,
        difference=comparison.first_difference(restart, own),
        worse_best=best_models.written_over(restart, courses, unread + exports),
    )
    optimizers = [name for name, x in restart.saved.values.items() if x.kind == "optimizer"]
    weights = comparison.watched_of(own)
    watched = [each.name for each in weights] + optimizers * bool(weights)
    has_left = any(part.left_behind for parts in own.suspects.values() for part in parts)
    elsewhere = has_left and all(each.never_moves(restart.new) for each in weights)
    observes = bool(restart.saved.observation)
    return Compared(event, by_name, watched, observes, restart.new[0].loads_late, elsewhere)


def of_a_start_from_scratch(event: events.Compared) -> events.Compared:
    """Nearly all is lost then, so it only says what the script calls its weights."""
    lost = (each for each in event.suspects if each.builds_up and each.kind in ("model", "array"))
    weights = min(lost, key=lambda each: each.kind != "model", default=None)
    return events.Compared(event.process, event.values, 0, 0, unread=event.unread, weights=weights)


def _worth_listing(restored: list[Course]) -> list[Course]:
    """The nearest to the script come first."""
    whole = (each for each in restored if not (each.value.alias or each.name.endswith("[:]")))
    return [each for each in whole if each.value.kind != "label"][:_MOST_KEPT]


def _kind_of(course: Course) -> str:
    value = course.value
    within = {"module": "model", "optimizer": "optimizer"}.get(value.within)
    return within or (value.kind if value.kind in _KINDS else "number")


def _shown_of(courses: list[Course]) -> Course:
    """A size or a count says more than the mean size of some array's values."""
    return min(courses, key=lambda x: (x.value.kind == "array", x.value.kind != "size"))


def _variable(name: str, courses: list[Course], restart: Restart) -> events.Variable:
    whole = [each for each in courses if not each.name.endswith("[:]")] or courses
    kind, shown = min(map(_kind_of, whole), key=_KINDS.index), _shown_of(courses)
    levels = (comparison.level_of(shown, each) for each in (restart.saved, restart.new[0]))
    return events.Variable(name, kind, *levels)  # type: ignore[arg-type]


def _detached(change: Change, restart: Restart, lines: _Assignments) -> events.Variable:
    variable = _variable(change.course.name, [change.course], restart)
    variable.where, variable.how = lines.first_to(variable.name), change.how
    return variable


def _lost(
    name: str, parts: list[Suspect], restart: Restart, lines: _Assignments
) -> events.Variable:
    courses = [part.course for part in parts]
    # Of a list that was lost, its items are no news.
    own = [each for each in courses if each.name == name and each.value.kind == "size"]
    variable, shown = _variable(name, own or courses, restart), _shown_of(own or courses)
    if (shown.is_undone() or not shown.at(restart.new[0])) and (
        later := restart.later_than(restart.new[0])
    ):
        variable.after = comparison.level_of(shown, later)
    variable.where, variable.constant = lines.first_to(name), all(x.constant for x in parts)
    variable.course, variable.is_passing = [], all(x.is_passing for x in parts)
    variable.how = next(filter(None, (each.how for each in parts)), None)
    for life in (restart.old, restart.new):
        points = ((round(each.t, 3), comparison.level_of(shown, each)) for each in life)
        known = [(t, level) for t, level in points if level is not None]
        variable.course.append(known[:: len(known) // _MOST_POINTS + 1])
    return variable


class _Assignments:
    """Those in the script's own files."""

    def __init__(self, files: list[str]) -> None:
        self._targets: list[tuple[int, str, str]] = []
        for file in files:
            with contextlib.suppress(OSError, SyntaxError, ValueError):
                nodes = ast.walk(ast.parse(Path(file).read_bytes()))
                stored = (n for n in nodes if isinstance(getattr(n, "ctx", None), ast.Store))
                self._targets += sorted((n.lineno, ast.unparse(n), file) for n in stored)  # type: ignore[attr-defined]

    def first_to(self, name: str) -> str | None:
        """`FILE:LINE`, for the last word of the name that has one."""
        for word in reversed(re.findall(r"[^\W\d]\w*", name)):
            for line, target, file in self._targets:
                if target.rpartition(".")[2] == word:
                    return f"{Path(file).name}:{line}"
        return None
