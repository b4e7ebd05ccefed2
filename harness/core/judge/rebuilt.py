"""What a load has built in another way than it was, though each value may be right.

It can make a target network the model itself, leave a scheduler with a copy of the optimizer's
rates, leave an optimizer with the tensors that it replaced, make strings of a dict's keys, or
give an array a coarser type or fewer digits.
"""

from __future__ import annotations

import collections
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.core.judge.courses import Course
from harness.core.judge.snapshots import Restart, Snapshot, path_to
from harness.core.thresholds import REPEATS

_COARSE = ("float16", "int", "uint")
#: With more, a text file is about as exact as 32 bits are.
_MOST_DECIMALS = 4


class Change(NamedTuple):
    course: Course
    #: In words that follow its name.
    how: str
    #: The variable that has the value which it should have.
    source: str | None = None


class Rebuilt:
    def __init__(self, courses: Sequence[Course], restart: Restart) -> None:
        self._courses, self._restart = courses, restart
        held = [each for each in courses if each.value.kind != "generator"]
        #: Each with one that it has come to be the same as, and with one that it no longer is.
        self._joined = dict(_only_in(restart.new[0], restart.saved, held))
        self._parted = dict(_only_in(restart.saved, restart.new[0], held))

    def newly_shared(self, course: Course) -> str | None:
        """Its outermost owner that the restart made one with another, or else itself."""
        twin = self._joined.get(course)
        return _shared_owners(course, twin, self._restart.new[0])[0] if twin else None

    def left_behind(self, course: Course, source: str | None) -> dict[str, str]:
        """The names of the object that it was one with `source` in, each with that one's name."""
        if source is None:
            return {}
        saved, now = self._restart.saved, self._restart.new[0]
        own, other = _shared_owners(course, Course(source, self._restart), saved)
        aliases = (name for name, value in now.values.items() if value.alias == now.nearest(own))
        lasting = (name for name in aliases if saved.nearest(name) == saved.nearest(own))
        return dict.fromkeys([own, *lasting], other)

    def changes(self) -> Iterator[Change]:
        old, new = self._restart.old, self._restart.new
        for one, other in self._joined.items():
            is_for_good = _shared(one, other, old) == {False} and _shared(one, other, new) == {True}
            follows = one.saved == other.saved and _values(one, old) < _values(other, old)
            if is_for_good and follows and not one.never_moves(new):
                yield Change(one, f"is now one with {_shared_owners(one, other, new[0])[1]}")
        for one, other in self._parted.items():
            is_for_good = _shared(one, other, old) == {True} and _shared(one, other, new) == {False}
            # Otherwise the other name has only been given to something else.
            is_left_out = one.never_moves(new) or one.now == other.now
            has_parted = one.at(new[-1]) != other.at(new[-1]) and not other.never_moves(new)
            if is_for_good and is_left_out and has_parted and not one.never_moves(old):
                twin = _shared_owners(one, other, self._restart.saved)[1]
                yield Change(one, f"is no longer one with {twin}", other.name)
        for course in (each for each in self._courses if each.value.kind == "size"):
            keys, now = course.value.text, new[0].find(course.name)
            if now and keys and now.text not in ("", keys):
                yield Change(course, f"has keys of {now.text}, not {keys}")

    def coarser_arrays(self) -> Iterator[Change]:
        """Small updates round away in those. To be in 32 bits, and not in 64, is no loss."""
        for course in (x for x in self._courses if x.value.kind == "array" and not x.value.alias):
            now, before = self._restart.new[0].find(course.name), course.value.text
            if now and before in ("float32", "float64") and now.text.startswith(_COARSE):
                dtype = Course(f"{course.name}.dtype", self._restart)
                yield Change(dtype, f"is {now.text}, not {before}")
            elif now and course.differs_from(course.saved) and _is_rounded(course):
                yield Change(course, "came back rounded")

    def detached_optimizers(self) -> Iterator[Change]:
        """The script has no name for what they update, and what they did update stands still."""
        restart, by_name = self._restart, {each.name: each for each in self._courses}
        for course in (each for each in self._courses if each.value.kind == "optimizer"):
            held, now = by_name.get(course.value.text), restart.new[-1].find(course.name)
            if not (held and now) or now.text or course.value.alias or held.now != held.saved:
                continue
            has_updated = restart.later_than(restart.new[0]) is not None
            if has_updated and held.never_moves(restart.new) and not held.never_moves(restart.old):
                yield Change(course, f"no longer holds {held.name}")


def parted_from(left_behind: dict[str, str]) -> str:
    own, *others = left_behind
    return f"is no longer one with {left_behind[own]}, and nor is {' or '.join(others)}"


def _is_rounded(course: Course) -> bool:
    """Whether each value is the saved one with fewer digits, which chance would not bring about."""
    pairs = list(zip(course.saved[:-2], course.now or ()))
    if sum(saved != now != 0 for saved, now in pairs) < REPEATS:
        return False
    in_decimals = (all(round(a, n) == b for a, b in pairs) for n in range(_MOST_DECIMALS + 1))
    return any(in_decimals) or all(_is_in_16_bits(*pair) for pair in pairs)


def _is_in_16_bits(saved: float, now: float) -> bool:
    """float16 has 11 significant bits, and nothing below 2 ** -24. bfloat16 has 8."""
    is_near = math.isclose(saved, now, rel_tol=2**-7, abs_tol=2**-24)
    return is_near and (math.frexp(now)[0] * 2**11).is_integer()


def _only_in(
    snapshot: Snapshot, other: Snapshot, courses: Sequence[Course]
) -> Iterator[tuple[Course, Course]]:
    """The pairs that are one object in the first snapshot, and two in the other."""
    by_object = collections.defaultdict(list)
    for each in courses:
        if snapshot.find(each.name) and other.find(each.name):
            by_object[snapshot.nearest(each.name)].append(each)
    for names in by_object.values():
        pairs = ((a, b) for a in names for b in names)
        yield from ((a, b) for a, b in pairs if other.nearest(a.name) != other.nearest(b.name))


def _shared(one: Course, other: Course, life: Sequence[Snapshot]) -> set[bool]:
    return {each.nearest(one.name) == each.nearest(other.name) for each in life}


def _values(course: Course, life: Sequence[Snapshot]) -> int:
    return len({tuple(course.at(each) or ()) for each in life})


def _shared_owners(one: Course, other: Course, snapshot: Snapshot) -> tuple[str, str]:
    """The outermost two names, one on the way to each, that stand for one object."""
    own, others = path_to(one.name), path_to(other.name)
    pairs = ((a, b) for a in own for b in others if a not in others and b not in own)
    shared = (pair for pair in pairs if len(set(map(snapshot.nearest, pair))) == 1)
    return next(shared, (one.name, other.name))
