"""Which variables a restart may have lost, from the snapshots before it and after it.

A value is a suspect if it lasts with no fault, and is not as it was at the save. One that comes and
goes, such as the episode under way, is none. Only a trial shows whether a suspect matters.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from harness.core.judge.courses import Course, Restart, Snapshot, owners_of

_SINGLE = ("number", "integer", "size")


class Suspect(NamedTuple):
    course: Course
    #: The variable to put back: itself, or an owner that is `None` or empty after the restart.
    target: str
    #: The moment to put it back at: `start` or `later`.
    when: str
    #: It never moves, and the restart gave it another value.
    constant: bool
    #: It is back at its first value, but soon leaves that, as noise or a cache would.
    is_passing: bool = False
    #: Another name that the same array had at the save, and under which it came back. The load
    #: made a new array, so only that name has the value to put back.
    restored_as: str | None = None


class Comparison(NamedTuple):
    compared: int
    #: By the name to report: the variables that it stands for.
    suspects: dict[str, list[Suspect]]
    #: Those that had moved, and are not lost.
    restored: list[Course]
    #: The generators that repeat what they drew at the first start.
    generators: list[str]
    #: The suspects that are only back at their start, as the snapshots are too few to say more.
    doubtful: list[str]

    @property
    def arrays(self) -> list[Course]:
        """Those that were restored. A learner with none at all keeps numbers, or lists of them."""
        found = list(filter(_is_an_array, self.restored))
        lost = (part for parts in self.suspects.values() for part in parts if not part.constant)
        if found or any(_is_an_array(part.course) for part in lost):
            return found
        return [each for each in self.restored if each.value.kind in ("array", "number")]


def _is_an_array(course: Course) -> bool:
    """Not the numbers in a long list, which may as well be scores."""
    return course.value.kind == "array" and not course.name.endswith("[:]")


def snapshot_of(life: Sequence[Snapshot], began: float, next_began: float) -> Snapshot:
    """The one that stands for a save. The times are of that save, and of the one after it."""
    after_it = (each for each in life if each.moment == "save" and began <= each.t < next_began)
    return next(after_it, None) or min(life, key=lambda each: abs(each.t - began))


def compare(restart: Restart) -> Comparison:
    courses = [Course(name, restart) for name, each in restart.saved.values.items() if each.numbers]
    courses = [each for each in courses if each.first and each.now]
    exact = [each for each in courses if each.now == each.saved != each.first]
    arrays = list(filter(_is_an_array, exact)) or [x for x in exact if x.value.kind == "number"]
    updating = [
        (one, other)
        for one, other in restart.pairs
        if 2 * sum(each.at(one) != each.at(other) for each in arrays) >= len(arrays) > 0
    ]
    is_in_step = restart.saved.saved_itself and bool(arrays)
    lost, restored, generators, doubtful, passing = [], [], [], [], []
    for course in filter(lambda each: _can_last(each, restart), courses):
        if course.value.kind == "generator":
            repeats = course.now == course.first != course.saved and not course.value.alias
            generators += [course.name] * (repeats and course.value.within != "env")
        elif found := _suspect(course, restart, updating, arrays * is_in_step):
            lost.append(found._replace(restored_as=_other_name(found, arrays)))
        elif course.saved != course.first and _came_back(course):
            restored.append(course)
        elif restart.has_few_snapshots and _is_back_at_its_start(course):
            doubtful.append(Suspect(course, course.name, "start", False))
        elif is_in_step and _is_back_for_a_moment(course):
            passing.append(Suspect(course, course.name, "start", False, is_passing=True))
    grouped = {each.target: [each] for each in passing}
    grouped.update(_grouped(_timed(lost, restart), restored))
    others = {each.target: [each] for each in doubtful if each.target not in grouped}
    return Comparison(len(courses), {**grouped, **others}, restored, generators, list(others))


def _other_name(suspect: Suspect, restored: Sequence[Course]) -> str | None:
    course = suspect.course
    if suspect.target != course.name:
        return None
    nearest = course.value.alias or course.name
    return next((x.name for x in restored if (x.value.alias or x.name) == nearest), None)


def _is_back_at_its_start(course: Course) -> bool:
    is_back = course.value.kind in _SINGLE and course.now == course.first != course.saved
    return is_back and course.may_build_up() and not course.is_set_up()


def _is_back_for_a_moment(course: Course) -> bool:
    is_back = course.value.kind == "number" and course.now == course.first != course.saved
    is_own = course.value.within != "env" and not course.starts_unset()
    if not (is_back and is_own) or course.saved == course.first_later:
        return False
    # One that the first update works out again may have been used by then.
    return course.builds_up() if course.is_set_up() else course.outlasts_episodes()


def _came_back(course: Course) -> bool:
    return course.now == course.saved or (course.builds_up() and not course.went_back(course.now))


def _timed(lost: list[Suspect], restart: Restart) -> list[Suspect]:
    """A constant such as `start_step` is meant to differ, and the first steps may yet read it.

    So it is put back after those, with the counts that may be added to it; unless the restart
    pauses, as it does for a second warm-up, which would be over by then.
    """
    integers = [each for each in lost if each.course.value.kind == "integer"]
    if restart.pauses_at_its_start() or not any(each.constant for each in integers):
        return lost
    return [each._replace(when="later") if each in integers else each for each in lost]


def _can_last(course: Course, restart: Restart) -> bool:
    """With few episodes, an env's own values cannot be told from those of one episode."""
    if course.is_a_clock() or any(each.within == "observation" for each in course.seen):
        return False
    return restart.has_episodes or course.value.within != "env"


def _suspect(
    course: Course,
    restart: Restart,
    updating: Sequence[tuple[Snapshot, Snapshot]],
    in_step: Sequence[Course],
) -> Suspect | None:
    """`in_step` are the arrays that came back exactly, if the snapshot is of the update saved."""
    is_in_step = bool(in_step)
    target = course.unset_owner(restart.new[0]) or course.name.removesuffix("[:]")
    found = Suspect(course, target, "start" if course.at(restart.new[0]) else "later", False)
    if course.value.kind == "optimizer":
        return found if course.saved[0] and not (course.now or [])[0] else None
    if course.now != course.saved and any(map(course.is_copied_from, in_step)):
        return found
    if course.never_moves(restart.old):
        return found._replace(constant=True) if _is_another_constant(course, restart) else None
    if course.saved == course.first or (course.saved == course.now == course.now_later):
        return None
    if course.value.within == "checkpoint" and not updating and course.now == course.first:
        # Weights may wander, and so never seem to build up.
        return found
    of_an_env, is_an_array = course.value.within == "env", course.value.kind == "array"
    builds_up = course.builds_up(surely=of_an_env and is_an_array)
    may_be_slow = is_in_step and course.value.kind in _SINGLE and not of_an_env
    if not (builds_up or (may_be_slow and course.is_slow(updating))) or course.is_set_up():
        return None
    if course.went_back(course.now) or _is_elsewhere(course, restart, is_in_step):
        return found
    return found._replace(when="later") if builds_up and course.is_undone() else None


def _is_another_constant(course: Course, restart: Restart) -> bool:
    """Such as a frozen reference model, or the step at which a warm-up ends."""
    if course.now == course.first or course.value.kind == "label" or course.value.within == "env":
        return False
    return course.value.within == "module" or course.never_moves(restart.new)


def _is_elsewhere(course: Course, restart: Restart, is_in_step: bool) -> bool:
    """Such as an average of the weights that begins again from the weights."""
    kind, now = course.value.kind, course.now or []
    if restart.saved.moment != "save" or kind == "label":
        return False
    # A count goes on between the load and the first step or update.
    went_on = kind in ("integer", "size") and now[0] > course.saved[0]
    return not went_on and course.jumped(is_in_step)


def first_difference(restart: Restart, found: Comparison) -> str | None:
    """The first restored array that differs a little later. Empty if none does; None if unknown."""
    one, other = restart.later_than(restart.saved), restart.later_than(restart.new[0])
    weights = watched_of(found)
    # A save in the background begins only some updates after its state was taken.
    if not (one and other and weights) or any(each.saved != each.now for each in weights):
        return None
    # Where updates are not seen, there may have been none yet, and to be equal says nothing.
    same = "" if any(each.at(one) != each.saved for each in weights) else None
    return next((each.name for each in weights if each.at(one) != each.at(other)), same)


def watched_of(found: Comparison) -> list[Course]:
    """The restored arrays that best stand for the weights."""
    whole = list(filter(_is_an_array, found.arrays))
    exact = [each for each in whole if each.now == each.saved]
    of_models = [each for each in whole if each.value.within == "module"]
    return of_models or exact or whole or found.arrays


def level_of(course: Course, snapshot: Snapshot) -> float | None:
    """One number to show: itself, a size, or the mean size of an array's values."""
    value = snapshot.values.get(course.name)
    if not value or value.kind in ("unset", "label"):
        return None
    level = value.numbers[0 if value.kind == "optimizer" else -1]
    return float(f"{level:.9g}") if math.isfinite(level) else None


def _grouped(lost: list[Suspect], restored: list[Course]) -> dict[str, list[Suspect]]:
    """A model, a buffer or a list that lost all that moves in it is named in place of its parts."""
    names = {each.course.name for each in lost}
    lost = [each for each in lost if each.course.value.alias not in names]
    # An optimizer's moments are soon near their old values by themselves.
    kept = (x for x in restored if x.value.within != "optimizer" or x.now == x.saved)
    has_kept = {owner for each in kept for owner in owners_of(each.name)}
    under: dict[str, list[Suspect]] = {}
    for each in lost:
        for owner in owners_of(each.target):
            under.setdefault(owner, []).append(each)

    def is_whole(owner: str) -> bool:
        targets = {each.target for each in under[owner]}
        has_arrays = any(each.course.value.kind == "array" for each in under[owner])
        of_items = all(name[len(owner) :][1:2].isdigit() for name in targets)
        of_lists = all(each.course.value.kind == "size" for each in under[owner])
        of_lists &= all(name[len(owner)] == "[" for name in targets)
        several = len(targets) > 1 and (has_arrays or of_items or of_lists)
        return owner not in has_kept and (owner in names or several)

    groups: dict[str, list[Suspect]] = {}
    for each in lost:
        whole = next(filter(is_whole, owners_of(each.target)), each.target)
        groups.setdefault(whole, []).append(each)
    return {_narrowest(name, parts): parts for name, parts in groups.items()}


def _narrowest(name: str, parts: list[Suspect]) -> str:
    """`agent.target`, and not `agent`, if all that `agent` lost is in that."""
    paths = [[*owners_of(each.target), each.target] for each in parts]
    shared = [owner for owner in paths[0] if all(owner in path for path in paths)]
    return shared[-1] if shared else name
