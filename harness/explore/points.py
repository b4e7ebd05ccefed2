"""The points of a save at which a crash leaves different files, and the fault that strikes each."""

# msgspec evaluates the annotations, and Python 3.9 has no `|` for types.
# ruff: noqa: UP045
from __future__ import annotations

import collections
import glob
import itertools
import os
from collections.abc import Collection
from typing import Optional

import msgspec

from harness.core import operations as kinds
from harness.core.aiming import Aim
from harness.core.faults.host import Kill
from harness.core.options import RUN
from harness.core.shapes import VARYING, shape
from harness.explore.saving import Image, Log, Save

#: Of the points that differ only in a file's number, as with shards: the first two and the last.
_SAMPLED = (0, 1, -1)
_VERBS = {
    kinds.OPEN: "open",
    kinds.MAKE: "make",
    kinds.MAKE_FOLDER: "mkdir",
    kinds.RENAME: "rename to",
    kinds.EXCHANGE: "swap with",
    kinds.LINK: "link",
    kinds.REMOVE: "remove",
}


class Point(msgspec.Struct, frozen=True):
    #: The number of its save, and the place in the log of the operation that it comes before.
    save: int
    place: int
    #: What is about to be done, or `write`, and to which path.
    verb: str
    path: str
    #: Inside a file: its version, and how many of its bytes have been written.
    cut: Optional[tuple[int, int]] = None

    def image(self, log: Log) -> Image:
        return log.image(self.place, self.cut)


def saves_to_try(log: Log, read: Collection[str]) -> list[Save]:
    """One of each kind of checkpoint. Not the first, before which there is nothing to lose."""
    chosen: dict[object, Save] = {}
    written: set[str] = set()
    checkpoints = [save for save in log.saves if not save.shapes.isdisjoint(read)]
    for save in checkpoints:
        own = save.shapes & set(read)
        operations = (log.operations[place] for place in save.places)
        moves = {(o.kind, shape(o.path)) for o in operations if shape(o.path) in read}
        # The end of the run may have cut the last one short.
        is_sure = save is not checkpoints[-1] or not chosen
        if is_sure and own <= written:
            kind = own, frozenset(move for move in moves if move[0] != kinds.OPEN)
            if kind not in chosen and all(
                log.has_all(log.image(place), read)
                for place in (save.places[0], save.places[-1] + 1)
            ):
                chosen[kind] = save
        written |= own
    return list(chosen.values())


def points_of(log: Log, save: Save) -> list[Point]:
    """Before each operation but the first, and in each file: when it is empty, and half written."""
    points = []
    for place in save.places:
        operation = log.operations[place]
        if operation.kind in _VERBS and place != save.places[0]:
            points.append(Point(save.number, place, _VERBS[operation.kind], operation.paths[-1]))
        size = log.size_of(place)
        if operation.kind == kinds.OPEN and not operation.keeps:
            for part in sorted({0, size // 2}) if size else ():
                during = log.passes(place, part)
                points.append(Point(save.number, during, "write", operation.path, (place, part)))
    return sorted(points, key=lambda point: (point.place, not point.cut))


def _kind(point: Point) -> tuple[object, ...]:
    return point.verb, shape(point.path), point.cut and bool(point.cut[1])


def beyond(earlier: list[Point], points: list[Point]) -> list[Point]:
    """From the first at which this save differs from an earlier one."""
    same = itertools.takewhile(lambda pair: _kind(pair[0]) == _kind(pair[1]), zip(earlier, points))
    return points[len(list(same)) :]


def sampled(points: list[Point]) -> list[Point]:
    alike = collections.defaultdict(list)
    for point in points:
        alike[_kind(point)].append(point)
    chosen = {each[min(n, len(each) - 1)] for each in alike.values() for n in _SAMPLED}
    return [point for point in points if point in chosen]


def fault_at(log: Log, point: Point, cwd: str) -> str | None:
    """The real kill at this point. None before a folder is made, where no fault can be aimed."""
    place = point.cut[0] if point.cut else point.place
    operation = log.operations[place]
    if operation.kind in (kinds.MAKE_FOLDER, kinds.MAKE):
        return None
    path = point.path
    if len(_alike(log, path)) < 2 and place in log.save_of:
        # Its name is random, so it is known by the name that it is given later.
        path = log.save_of[place].made[place]
    pattern = _pattern(log, path, cwd)
    before: int | str | None = "removal" if operation.kind == kinds.REMOVE else None
    aim = Aim(Kill(on="save", before=before), lambda each: kinds.matches(each, pattern))
    earlier = _count_until(aim, log, place)
    if place not in earlier[-1:] or (before and earlier[1:]):
        return None
    if point.cut:
        offset = point.cut[1] + sum(map(log.size_of, earlier[:-1]))
        return str(Kill(on="save", at=aim.saves, offset=offset, path=pattern))
    if operation.kind in (kinds.RENAME, kinds.EXCHANGE):
        before = f"rename{aim.renames}" if aim.renames > 1 else "rename"
    return str(Kill(on="save", at=aim.saves, before=before or aim.files, path=pattern))


def _count_until(aim: Aim, log: Log, end: int) -> list[int]:
    """Returns the operations that have counted in the last save."""
    counted: list[int] = []
    for save in log.all_saves:
        if save.places[0] <= end:
            counted = []
        for place in save.places:
            if place <= end and aim.counts(log.operations[place]):
                aim.meets(log.operations[place], save.number)
                counted.append(place)
    return counted


def _alike(log: Log, path: str) -> list[set[str]]:
    """For each save that makes any: its paths that have this one's shape."""
    found, wanted = [], shape(path)
    for save in log.saves:
        operations = (log.operations[place] for place in save.places)
        made = (o.paths[-1] for o in operations if o.kind not in (kinds.REMOVE, kinds.SYNC))
        found.append({each for each in made if shape(each) == wanted})
    return list(filter(None, found))


def _pattern(log: Log, path: str, cwd: str) -> str:
    """A number stays in it if it tells this file from others, as a rank's or a shard's does.

    One that is the same in all of them may be the time of the start, which the next run lacks.
    """
    older = _older_folder(log, path)
    saves = [list(map(VARYING.findall, paths)) for paths in _alike(log, path)]
    texts = [glob.escape(text).replace(",", "?") for text in VARYING.split(path)]
    pattern = texts[0]
    for place, (own, text) in enumerate(zip(VARYING.finditer(path), texts[1:])):
        same = [[each[place : place + 1] == [own[0]] for each in save] for save in saves]
        tells = 2 * sum(map(any, same)) > max(2, len(saves)) and not all(map(all, same))
        pattern += (own[0] if tells or own.start() < len(older) or not saves else "*") + text
    tops = (f"{top}{os.sep}" for top in (RUN, glob.escape(cwd)))
    return next((pattern[len(top) :] for top in tops if pattern.startswith(top)), pattern)


def _older_folder(log: Log, path: str) -> str:
    """The deepest folder of this path that the run did not make."""
    made = {o.paths[-1] for o in log.operations if o.kind in (kinds.MAKE_FOLDER, kinds.RENAME)}
    own = (each for each in made if path.startswith(each + os.sep))
    return os.path.dirname(min(own, key=len, default=path))  # noqa: PTH120
