"""The snapshots around a restart, held against each other: what to try, and under which names."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from harness.core.judge import differences, suspects
from harness.core.judge.courses import Course, courses_of
from harness.core.judge.rebuilt import Change, Rebuilt, parted_from
from harness.core.judge.snapshots import Restart, Snapshot, owners_of, path_to
from harness.core.judge.suspects import Suspect, as_a_suspect
from harness.core.thresholds import REPEATS, STATISTICS


class Comparison(NamedTuple):
    compared: int
    #: By the name to report: the variables that it stands for.
    suspects: dict[str, list[Suspect]]
    #: Those that had moved, and are not lost.
    restored: list[Course]
    #: The generators that repeat what they drew at the first start: the script's, and its envs'.
    generators: list[str]
    env_generators: list[str]
    #: The suspects that are only back at their start, as the snapshots are too few to say more.
    doubtful: list[str]
    #: The optimizers that update tensors which the script no longer has.
    detached: list[Change]

    @property
    def arrays(self) -> list[Course]:
        """Those that were restored. A learner with none at all keeps numbers, or lists of them."""
        if found := [each for each in self.restored if each.is_an_array]:
            return found
        parts = (part for parts in self.suspects.values() for part in parts)
        lost = sum(x.course.is_an_array and not (x.constant or x.only_differs) for x in parts)
        found = [each for each in self.restored if each.value.kind in ("array", "number")]
        # A few numbers beside lost arrays are only its statistics.
        items = sum(each.name.endswith("]") and each.now == each.saved for each in found)
        return found if not lost or items > STATISTICS * lost else []


def snapshot_of(life: Sequence[Snapshot], began: float, next_began: float) -> Snapshot:
    """The one that stands for a save. The times are of that save, and of the one after it."""
    after_it = (each for each in life if each.moment == "save" and began <= each.t < next_began)
    return next(after_it, None) or min(life, key=lambda each: abs(each.t - began))


def compare(restart: Restart) -> Comparison:
    courses = courses_of(restart)
    found, rebuilt = suspects.among(courses, restart), Rebuilt(courses, restart)
    unexplained, seeds = differences.unexplained(courses, restart), differences.seeds(courses)
    changes = [*rebuilt.changes(), *rebuilt.coarser_arrays()]
    # What is in a dict with other keys only seems to be gone.
    changed = {change.course.name for change in changes}
    for listed in (found.lost, found.passing, found.doubtful):
        listed[:] = [x for x in listed if changed.isdisjoint(owners_of(x.course.name))]
    taken = [*found.lost, *found.passing, *found.doubtful]
    told = [*found.settings, *unexplained, *seeds]
    wandering = [
        each
        for each in differences.wandering(courses, restart)
        if each not in told and changed.isdisjoint(owners_of(each.name))
    ]
    further = _further([*told, *wandering], changes, taken, restart)
    updating = suspects.updating_pairs(courses, restart)
    wanderers = {each for each in wandering if not differences.is_a_table(each, updating)}
    differing = {each.course for each in further}
    restored = [each for each in found.restored if each not in differing]
    has_an_offset = any(each.is_an_offset for each in found.lost)

    def completed(suspect: Suspect) -> Suspect:
        course, shared = suspect.course, rebuilt.newly_shared(suspect.course)
        # With an env, to be wrong for one step is news only in a script that is otherwise exact.
        counts = course in unexplained or (suspect.is_passing and not restart.saved.resets)
        is_worked_out = course.value.kind in ("number", "integer") and course.is_set_up()
        kinds = ("array", "number") + ("integer",) * (not has_an_offset)
        went_back = not (suspect.is_passing or suspect.constant) and course.value.kind in kinds
        again = went_back or course in seeds or (counts and is_worked_out)
        left_behind = rebuilt.left_behind(course, suspect.restored_as)
        return suspect._replace(
            target=shared or suspect.target,
            is_shared=bool(shared),
            # Once it is one with the other again, to put it back would set that one back too.
            again=again and not left_behind,
            wanders=suspect.only_differs and course in wanderers,
            left_behind=left_behind,
            how=parted_from(left_behind) if len(left_behind) > 1 else suspect.how,
        )

    timed = [
        completed(each)
        for each in _timed(_by_lasting_names(found.lost, restart) + further, restart)
    ]
    grouped = _grouped([each for each in timed if each.only_differs], restored)
    grouped.update({each.target: [completed(each)] for each in found.passing})
    grouped.update(_grouped([each for each in timed if not each.only_differs], restored))
    doubtful = {each.target: [each] for each in found.doubtful if each.target not in grouped}
    of_envs = [each for each in found.generators if each.value.within == "env"]
    return Comparison(
        compared=len(courses),
        suspects=grouped | doubtful,
        restored=restored,
        generators=[each.name for each in found.generators if each not in of_envs],
        env_generators=[each.name for each in of_envs if not each.begins_episodes()],
        doubtful=list(doubtful),
        detached=list(rebuilt.detached_optimizers()),
    )


def _further(
    differing: list[Course], changes: list[Change], earlier: list[Suspect], restart: Restart
) -> list[Suspect]:
    """Those that only differ, and are not already among the suspects."""
    found = {each: as_a_suspect(each, restart) for each in differing}
    for course, how, source in changes:
        found[course] = as_a_suspect(course, restart)._replace(how=how, restored_as=source)
    taken = {name for each in earlier for name in (each.target, each.course.name)}
    return [
        suspect._replace(is_passing=True, only_differs=True)
        for course, suspect in found.items()
        if taken.isdisjoint([*path_to(course.name), course.value.alias])
    ]


def _by_lasting_names(lost: list[Suspect], restart: Restart) -> list[Suspect]:
    """`worker.weights`, and not the argument that it was passed as, or a loop's name for it."""
    scopes = restart.saved.scopes
    order = list(dict.fromkeys(scopes.values()))

    def depth(name: str) -> int:
        scope = scopes.get(path_to(name)[0])
        return order.index(scope) if scope else 0

    arrays = (each.course for each in lost if each.course.value.kind == "array")
    # A name with its function's before it is itself an inner one.
    held = [each for each in arrays if owners_of(each.name) and ":" not in each.name]
    passed = {x.value.alias for x in held if depth(x.value.alias) > depth(x.name)}
    passed |= {x.value.alias for x in held if not restart.new[0].find(x.value.alias)}
    return [x for x in lost if not (x.course.name in passed and x.course.name.isidentifier())]


def _timed(lost: list[Suspect], restart: Restart) -> list[Suspect]:
    """A constant such as `start_step` is meant to differ, and the first steps may yet read it.

    So it is put back after those, with the counts that may be added to it; unless the restart
    pauses, as it does for a second warm-up, which would be over by then.
    """
    if restart.pauses_at_its_start() or not any(each.is_an_offset for each in lost):
        return lost
    return [x._replace(when="later") if x.course.value.kind == "integer" else x for x in lost]


def first_difference(restart: Restart, found: Comparison) -> str | None:
    """The first restored array that differs a little later. Empty if none does; None if unknown."""
    one, other = restart.later_than(restart.saved), restart.later_than(restart.new[0])
    weights = watched_of(found)
    # A save in the background begins only some updates after its state was taken.
    if not (one and other and weights) or any(each.saved != each.now for each in weights):
        return None
    # Where updates are not seen, there may have been none yet, and to be equal says nothing.
    has_updated = any(each.at(one) != each.saved for each in weights)
    same = "" if has_updated and not found.generators else None
    return next((each.name for each in weights if each.at(one) != each.at(other)), same)


def watched_of(found: Comparison) -> list[Course]:
    """The arrays that best stand for the weights."""
    whole = [each for each in found.arrays if each.is_an_array]
    if not any(each.keeps_moving() for each in whole):
        # Such as a mask, beside weights that came back rounded.
        differing = (x.course for parts in found.suspects.values() for x in parts if x.only_differs)
        whole = [x for x in differing if x.is_an_array and x.builds_up(surely=True)] or whole
    exact = [each for each in whole if each.now == each.saved]
    of_models = [each for each in whole if each.value.within == "module"]
    return of_models or exact or whole or found.arrays


def level_of(course: Course, snapshot: Snapshot) -> float | None:
    """One number to show: itself, a size, or the mean size of an array's values."""
    value = snapshot.find(course.name)
    if not value or value.kind in ("unset", "label", "object"):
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
        items = {name[len(owner) :].partition("]")[0] for name in targets}
        if of_items and len(items) > REPEATS:
            return True
        return owner not in has_kept and (owner in names or several)

    groups: dict[str, list[Suspect]] = {}
    for each in lost:
        whole = next(filter(is_whole, owners_of(each.target)), each.target)
        groups.setdefault(whole, []).append(each)
    return {_narrowest(name, parts): parts for name, parts in groups.items()}


def _narrowest(name: str, parts: list[Suspect]) -> str:
    """`agent.target`, and not `agent`, if all that `agent` lost is in that."""
    paths = [path_to(each.target) for each in parts]
    shared = [owner for owner in paths[0] if all(owner in path for path in paths)]
    return shared[-1] if shared else name
