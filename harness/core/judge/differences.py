"""Variables that differ after a restart, and not by chance.

Most restarts draw other random numbers and cut an episode short, so that many values differ.
If a script has brought back its generators and its place in the episode, any difference may be a
loss, however the value moves: a patience, whose turn it is, a count that is one too low.
In any script, chance cannot take a value back to the constant that it began with.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from harness.core.judge.courses import Course
from harness.core.judge.snapshots import Restart, Snapshot
from harness.core.thresholds import NEAR, REPEATS, ROUNDING


class Anew(NamedTuple):
    """Of the variables that a trial followed, those that had their first value again each time."""

    at_episodes: Sequence[str] = ()
    #: For updates, or else for each array that changed.
    at_changes: Sequence[Sequence[str]] = ()
    #: Those that may belong to an episode or a batch all the same.
    unknown: Sequence[str] = ()
    #: Of an env's own: those that had it again once the trial had called the env's `reset`.
    at_a_reset: Sequence[str] = ()


def unexplained(courses: Sequence[Course], restart: Restart) -> list[Course]:
    """None unless the snapshot of the save is of the very update that was saved."""
    exact = _exact(courses, restart)
    differing = _not_by_chance(courses, restart) if exact else []
    return [each for each in differing if not _has_healed(each, exact, restart)]


def wandering(courses: Sequence[Course], restart: Restart) -> list[Course]:
    """Such as a momentum or a rate that adapts, which no random number can have made a constant."""
    if not _exact(courses, restart):
        return []
    anew = [x for x in courses if x.starts_anew and x.value.kind in ("number", "array")]
    found = [x for x in anew if _starts_as_a_constant(x) and _has_left_its_start(x, restart)]
    # An array may be a copy of one that belongs to the episode, as a recurrent state often is.
    others = [each.saved for each in anew if each.value.kind == "array" and each not in found]
    counts = [each for each in courses if _may_count_up_again_and_again(each)]
    return [each for each in found if each.saved not in others] + counts


def _may_count_up_again_and_again(course: Course) -> bool:
    """As a plateau's patience does. A trial has to see it count."""
    if course.value.kind != "integer" or not course.starts_anew or course.starts_unset():
        return False
    is_own = not any(each.within for each in course.seen)
    counts = {each.numbers[0] for each in course.seen if each.numbers}
    # One that is drawn, such as a seed, is hardly ever next to another.
    return is_own and len(counts) > REPEATS and any(count + 1 in counts for count in counts)


def is_a_table(course: Course, updating: Sequence[tuple[Snapshot, Snapshot]]) -> bool:
    """Such as a score for each task. A few entries are written at a time, and the others last.

    A rollout is written in the same way, but none of its entries outlasts the next updates.
    """
    if course.value.kind != "array":
        return False
    lasted, is_written_in_part = [], False
    for one, other in updating:
        entries = zip((course.first or [])[:-2], course.at(one) or (), course.at(other) or ())
        same = [before == after for first, before, after in entries if before != first]
        lasted += same
        is_written_in_part |= any(same) and course.at(one) != course.at(other)
    return is_written_in_part and lasted.count(False) < NEAR * len(lasted) > REPEATS


def _exact(courses: Sequence[Course], restart: Restart) -> list[Course]:
    """Those that came back exactly, if they show that the snapshot is of the update saved."""
    exact = [each for each in courses if each.came_back_exactly]
    has_weights = any(each.value.kind in ("array", "number") for each in exact)
    return exact if restart.saved.saved_itself and has_weights else []


def _starts_as_a_constant(course: Course) -> bool:
    """A number that a person would type, or an array that is filled with one."""
    first = course.first or []
    if course.starts_unset() or (course.name.endswith("[:]") and not course.is_an_array):
        return False
    # An array's last number is the mean size of its values.
    is_filled = math.isclose(abs(first[0]), abs(first[-1]), rel_tol=ROUNDING)
    return is_filled and math.isclose(float(f"{first[0]:.3g}"), first[0], rel_tol=2**-23)


def _has_left_its_start(course: Course, restart: Restart) -> bool:
    is_own = all(each.within not in ("env", "observation") for each in course.seen)
    of_late = map(course.at, restart.old[len(restart.old) // 2 :])
    return is_own and not course.is_a_clock() and course.first not in of_late


def _not_by_chance(courses: Sequence[Course], restart: Restart) -> list[Course]:
    moving = [x for x in courses if not (x.is_a_clock() or x.never_moves(restart.old))]
    differing = [x for x in moving if x.at(restart.new[0]) and x.differs_from(x.saved)]
    generators = [each for each in differing if each.value.kind == "generator"]
    if not all(map(_is_seeded_as_it_goes, generators)):
        return []
    found = [each for each in differing if each.value.kind not in ("generator", "optimizer")]
    if restart.saved.is_in_an_episode or restart.new[0].is_in_an_episode:
        return [] if generators or not _has_its_episode(moving, differing) else found
    if not generators and _has_its_observation(restart):
        return found
    # What it has drawn or observed differs too. That may follow from a value that lasts.
    return [x for x in found if _lasts(x, restart) or (_is_dealt_again(x) and not generators)]


def seeds(courses: Sequence[Course]) -> list[Course]:
    """The integers that may be why a generator that is seeded as it goes repeats itself."""
    generators = [each for each in courses if each.value.kind == "generator" and each.repeats()]
    # One that lasts, and repeats too, may have drawn them.
    if not (generators and all(map(_is_seeded_as_it_goes, generators))):
        return []
    return [x for x in courses if x.starts_anew and x.value.kind == "integer" and _is_drawn(x)]


def _has_healed(course: Course, exact: Sequence[Course], restart: Restart) -> bool:
    """Such as the last loss: a few updates on it is as it was, and so is all that came back."""
    one, other = restart.later_than(restart.saved), restart.later_than(restart.new[0])
    has_updated = any(
        x.value.within in ("module", "checkpoint") and x.at(one) != x.saved for x in exact
    )
    is_same = all(each.at(one) == each.at(other) for each in (course, *exact))
    return bool(one and other) and has_updated and is_same


def _is_seeded_as_it_goes(generator: Course) -> bool:
    """As in `default_rng(episode)`. It differs only if its seed does."""
    return len({tuple(each.numbers[1:]) for each in generator.seen if each.numbers}) >= REPEATS


def _has_its_episode(moving: Sequence[Course], differing: Sequence[Course]) -> bool:
    of_envs = (x for x in moving if any(v.within in ("env", "observation") for v in x.seen))
    passing = [each for each in of_envs if not each.builds_up()]
    return bool(passing) and not any(each in differing for each in passing)


def _has_its_observation(restart: Restart) -> bool:
    """An env in compiled code has a generator that no snapshot shows."""
    observed = restart.saved.observation
    return observed == restart.new[0].observation and bool(observed or not restart.saved.resets)


def _lasts(course: Course, restart: Restart) -> bool:
    """An array or an average may have taken in the first observation, so those are left out."""
    is_a_count = course.value.kind in ("integer", "size")
    if not (is_a_count or (course.value.kind == "number" and course.now == course.first)):
        return False
    return course.builds_up() or course.is_slow(restart.pairs)


def _is_dealt_again(course: Course) -> bool:
    """Such as a shuffled order, which is always another, and is now the very first one."""
    is_own = course.value.kind == "array" and not any(each.within for each in course.seen)
    return is_own and course.starts_anew and _is_drawn(course)


def _is_drawn(course: Course) -> bool:
    """Whether it goes up and down, and never has an earlier value again in one process."""
    numbers = [tuple(each.numbers) for each in course.seen]
    changes = sum(one != other for one, other in zip(numbers, numbers[1:]))
    return 2 * len(set(numbers)) > changes > REPEATS and not course.may_build_up()


def outlasting(
    variables: Mapping[str, list[Course]], anew: Anew, wanderers: Collection[str] = ()
) -> list[str]:
    """Those that a trial has shown to be no part of the episode or the batch in flight.

    The script may have cut an episode short, so more is asked of the `wanderers` among them.
    """
    in_flight = set(anew.at_episodes)
    own = {each.name for name in wanderers for each in variables.get(name, [])}
    in_flight.update(own & set(anew.unknown).union(*anew.at_changes))
    # A batch has contents. A count alone, such as a patience, is none.
    if any(x.value.kind in ("array", "size") for parts in variables.values() for x in parts):
        in_flight.update(*anew.at_changes)
    return [
        name
        for name, parts in variables.items()
        if anew.at_changes and parts
        if in_flight.isdisjoint(each.name for each in parts if each.now != each.saved)
    ]
