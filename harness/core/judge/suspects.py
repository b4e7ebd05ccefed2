"""Which variables a restart may have lost, from the snapshots before it and after it.

A value is a suspect if it lasts with no fault, and is not as it was at the save. One that comes and
goes, such as the episode under way, is none. Only a trial shows whether a suspect matters.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from harness.core.judge.courses import Course
from harness.core.judge.snapshots import Restart, Snapshot, owners_of

_SINGLE = ("number", "integer", "size")


class Suspect(NamedTuple):
    course: Course
    #: The variable to put back: itself, or an owner that is `None` or empty after the restart.
    target: str
    #: The moment to put it back at: `start`, `later`, or only the script's next `turn`.
    when: str
    #: It never moves, and the restart gave it another value.
    constant: bool
    #: It is back at its first value, but soon leaves that, as noise or a cache would.
    is_passing: bool = False
    #: Another name that the same array had at the save, and under which it came back. The load
    #: made a new array, so only that name has the value to put back.
    restored_as: str | None = None
    #: The names that still stand for its object from before the load, each with the new one's name.
    left_behind: Mapping[str, str] = {}
    #: It goes up and down from a constant, and is that constant again.
    wanders: bool = False
    #: Nothing shows that it went back, so it is tried only if no other suspect matters.
    only_differs: bool = False
    #: The restart made its target one with another variable, which must keep its own value.
    is_shared: bool = False
    #: The script may have used it by its first step, so it is put back again at its next turn.
    again: bool = False
    #: How the restart built it in another way, if it did.
    how: str | None = None

    @property
    def is_an_offset(self) -> bool:
        """Such as `start_step`, which is meant to differ, and which counts may be added to."""
        return self.constant and self.course.value.kind == "integer"

    @property
    def _is_a_little_off(self) -> bool:
        """Its saved value would then be much further off, at a later checkpoint."""
        return self.only_differs and not (self.again or self.how) and self.course.builds_up()

    @property
    def shortfall(self) -> int:
        """By how much a count that is a little off came back too low."""
        course = self.course
        is_a_count = course.value.kind == "integer" and self._is_a_little_off
        return int(course.saved[0] - course.now[0]) if is_a_count and course.now else 0

    @property
    def may_matter_later(self) -> bool:
        """A count, or a number that was worked out once, as a threshold is."""
        kind = self.course.value.kind
        return kind == "integer" or (kind == "number" and self.course.is_lost_for_good())

    @property
    def saved(self) -> float | str | Sequence[float] | None:
        """What a trial may put back from the snapshot. A trial starts from a later checkpoint."""
        course, kind = self.course, self.course.value.kind
        if self._is_a_little_off:
            return None
        if kind == "size":
            is_needed = course.is_lost_for_good() and not course.starts_unset()
            return course.value.items if is_needed else None
        if kind == "array" or course.starts_unset():
            is_fixed = self.constant or self.only_differs or course.is_lost_for_good()
            if not is_fixed or (kind == "array" and course.starts_unset()):
                return None
        single = int(course.saved[0]) if kind == "integer" else course.saved[0]
        by_kind: dict[str, Any] = {"array": course.saved, "label": course.value.text}
        by_kind.update(flag=bool(single), number=single, integer=single)
        return by_kind.get(kind)


class Sorted(NamedTuple):
    """A restart's variables, by what became of them. The rest come and go, or never move."""

    lost: list[Suspect]
    #: Back at their start, for a moment; or with too few snapshots to say more.
    passing: list[Suspect]
    doubtful: list[Suspect]
    #: Those that would be among them, and most often follow from another or are meant to differ.
    settings: list[Course]
    restored: list[Course]
    #: Those that repeat what they drew at the first start.
    generators: list[Course]


def _arrays_that_came_back(courses: Sequence[Course]) -> list[Course]:
    exact = [each for each in courses if each.came_back_exactly]
    return [x for x in exact if x.is_an_array] or [x for x in exact if x.value.kind == "number"]


def updating_pairs(courses: Sequence[Course], restart: Restart) -> list[tuple[Snapshot, Snapshot]]:
    """The snapshots, each with its `later` one, between which the weights changed."""
    arrays = _arrays_that_came_back(courses)
    return [
        (one, other)
        for one, other in restart.pairs
        if 2 * sum(each.at(one) != each.at(other) for each in arrays) >= len(arrays) > 0
    ]


def among(courses: Sequence[Course], restart: Restart) -> Sorted:
    arrays, updating = _arrays_that_came_back(courses), updating_pairs(courses, restart)
    is_in_step = restart.saved.saved_itself and bool(arrays)
    found = Sorted([], [], [], [], [], [])
    whole = {restart.saved.nearest(each.name) for each in courses if each.came_back_exactly}
    for course in filter(lambda each: _can_last(each, restart, whole), courses):
        if course.value.kind == "generator":
            found.generators.extend([course] * (course.repeats() and not course.value.alias))
        elif lost := _suspect(course, restart, updating, arrays * is_in_step):
            found.lost.append(lost._replace(restored_as=_other_name(lost, arrays)))
        elif course.saved != course.first and _came_back(course):
            found.restored.append(course)
        elif restart.has_few_snapshots and _is_back_at_its_start(course):
            found.doubtful.append(Suspect(course, course.name, "start", False))
        elif is_in_step and _is_back_for_a_moment(course):
            found.passing.append(Suspect(course, course.name, "start", False, is_passing=True))
        elif course.is_set_up_anew():
            found.settings.append(course)
    found.lost[:] = [x for x in found.lost if not (x.constant and _carries(x.course, courses))]
    for listed in (found.lost, found.passing, found.doubtful):
        found.settings.extend(each.course for each in listed if _is_a_setting(each))
        listed[:] = [each for each in listed if each.course not in found.settings]
    return found


def _carries(constant: Course, courses: Sequence[Course]) -> bool:
    """Whether it has the saved value of a number that is made only when it is first needed.

    That is how torch's `GradScaler` loads its scale.
    """
    owners = owners_of(constant.name)
    beside = (each for each in courses if owners and owners_of(each.name) == owners)
    made_later = (each for each in beside if each.starts_unset() and each.value.kind == "number")
    return any(each.saved == constant.now for each in made_later)


def _is_a_setting(suspect: Suspect) -> bool:
    """Such as an optimizer's rate, the name of the run, or an env's gravity."""
    value = suspect.course.value
    is_unusual = value.kind == "label" or value.within == "env"
    return value.within == "settings" or (suspect.constant and is_unusual)


def as_a_suspect(course: Course, restart: Restart) -> Suspect:
    target = course.unset_owner(restart.new[0]) or course.name.removesuffix("[:]")
    return Suspect(course, target, "start" if course.at(restart.new[0]) else "later", False)


def _other_name(suspect: Suspect, restored: Sequence[Course]) -> str | None:
    course = suspect.course
    if suspect.target != course.name:
        return None
    nearest = course.value.alias or course.name
    return next((x.name for x in restored if (x.value.alias or x.name) == nearest), None)


def _is_back_at_its_start(course: Course) -> bool:
    is_back = course.value.kind in _SINGLE and course.starts_anew
    return is_back and course.may_build_up() and not course.is_set_up()


def _is_back_for_a_moment(course: Course) -> bool:
    kind = course.value.kind
    is_back = kind in ("number", "integer") and course.starts_anew
    is_own = course.value.within != "env" and not course.starts_unset()
    if not (is_back and is_own) or course.saved == course.first_later:
        return False
    # One that the first updates work out again, or catch up with, may have been used by then.
    return (
        course.builds_up()
        if course.is_set_up()
        else kind == "number" and course.outlasts_episodes()
    )


def _came_back(course: Course) -> bool:
    return course.now == course.saved or (course.builds_up() and not course.went_back(course.now))


def _can_last(course: Course, restart: Restart, whole: set[str]) -> bool:
    """`whole` has the nearest names, at the save, of all that came back exactly."""
    is_set_later = course.at(restart.new[0]) is None and course.now != course.saved
    if is_set_later and restart.saved.nearest(course.name) in whole:
        # The loop only points it at one thing or another, as with two tables that take turns.
        return False
    if course.is_a_clock() or any(each.within == "observation" for each in course.seen):
        return False
    # With few episodes, an env's own values cannot be told from those of one episode.
    return restart.has_episodes or course.value.within != "env"


def _suspect(
    course: Course,
    restart: Restart,
    updating: Sequence[tuple[Snapshot, Snapshot]],
    in_step: Sequence[Course],
) -> Suspect | None:
    """`in_step` are the arrays that came back exactly, if the snapshot is of the update saved."""
    is_in_step = bool(in_step)
    found = as_a_suspect(course, restart)
    if restart.older and course.at(restart.older) == course.now != course.saved:
        return found if course.is_an_array or course.builds_up() else None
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
    if course.went_back(course.now):
        return found
    if _is_elsewhere(course, restart, is_in_step):
        # It may only have been worked out from the new episode, and is then gone by the next turn.
        may_be_made = course.name.isidentifier() and is_an_array and bool(restart.saved.resets)
        return found._replace(when="turn", again=True) if may_be_made else found
    return found._replace(when="later") if builds_up and course.is_undone() else None


def _is_another_constant(course: Course, restart: Restart) -> bool:
    """Such as a frozen reference model, or the step at which a warm-up ends."""
    # An env draws its integers and arrays anew, as with a seed or a map.
    is_drawn = course.value.within == "env" and course.value.kind not in ("flag", "number", "label")
    if is_drawn or not course.differs_from(course.saved):
        return False
    return course.value.within == "module" or course.never_moves(restart.new)


def _is_elsewhere(course: Course, restart: Restart, is_in_step: bool) -> bool:
    """Such as an average of the weights that begins again from the weights."""
    kind, now = course.value.kind, course.now or []
    if restart.saved.moment != "save" or kind == "label":
        return False
    is_ahead = kind in ("integer", "size") and now[0] > course.saved[0]
    went_on = is_ahead and (restart.may_be_ahead or not is_in_step)
    return not went_on and course.jumped(is_in_step)
