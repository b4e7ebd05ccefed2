"""From a group of variables that change the updates, to the single ones that do."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import NamedTuple

from harness.core.thresholds import MOST_TRIALS


class Outcome(enum.Enum):
    SAME = enum.auto()
    DIFFERS = enum.auto()
    #: The trial ended before it had shown an update.
    UNKNOWN = enum.auto()


class Culprits(NamedTuple):
    proved: list[str]
    unknown: list[str]


def outcome_of(baseline: dict[int, int], digests: dict[int, int], status: int | None) -> Outcome:
    """Digests are by the count of steps and updates. `status` is None unless the trial exited."""
    shared = digests.keys() & baseline.keys()
    if any(digests[count] != baseline[count] for count in shared):
        return Outcome.DIFFERS
    if status == 0 and any(count >= 0 for count in baseline.keys() - shared):
        # Training was over sooner.
        return Outcome.DIFFERS
    has_updated = len({digests[count] for count in shared}) > 1
    # It may fail at a save, where an earlier trial has left its files.
    return Outcome.SAME if has_updated else Outcome.UNKNOWN


def culprits(
    names: list[str], together: Outcome, trial: Callable[[Sequence[str]], Outcome]
) -> Culprits:
    """`together` is the outcome with all of them put back."""
    trials = 0

    def search(group: list[str], beside: list[str], outcome: Outcome | None) -> dict[str, Outcome]:
        """`outcome` is None if they were not tried together."""
        nonlocal trials
        if outcome is None:
            trials, outcome = trials + 1, trial(beside + group)
        if outcome is Outcome.SAME:
            return {}
        if len(group) == 1 or trials >= MOST_TRIALS:
            return dict.fromkeys(group, outcome)
        first, second = group[: len(group) // 2], group[len(group) // 2 :]
        found = {**search(first, beside, None), **search(second, beside, None)}
        # One half may crash the script without the other.
        if outcome in found.values() or Outcome.DIFFERS in found.values():
            return found
        # It takes some of each half, as a buffer takes its contents and its size.
        needed = search(second, beside + first, outcome)
        return {**search(first, [*beside, *needed], outcome), **needed}

    found = search(names, [], together)
    proved = [name for name in found if found[name] is Outcome.DIFFERS]
    return Culprits(proved, [name for name in found if name not in proved])
