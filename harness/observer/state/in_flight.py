"""Follows some variables through a restart trial, step by step.

One that belongs to the episode or the batch in flight has its first value again whenever an
episode begins, or whenever the weights have changed.
"""

from __future__ import annotations

import collections
import contextlib
from typing import Any

from . import episodes, values
from .variables import Variable, Walk

#: Where updates are not seen, each array that changes is a cause too, under its own name.
_EPISODE, _UPDATE = "an episode", "an update"


class Follower:
    def __init__(self, names: list[str], weights: list[str]) -> None:
        self._names, self._weights, self._walk = names, weights, Walk(names + weights)
        self._first: dict[str, Any] = {}
        self._last: dict[str, Any] = {}
        self._updates = self._steps = 0
        #: For each that has moved: the causes that it has always moved with.
        self._moved: dict[str, set[str]] = {}
        self._times: collections.Counter[str] = collections.Counter()
        #: By cause: those that had their first value again each time.
        self._anew: dict[str, list[str]] = {}

    def look(self, updates: int) -> None:
        now = samples_of(self._walk, self._names + self._weights)
        if not self._first:
            self._first = self._last = now
            return
        causes = [_EPISODE] * episodes.is_beginning() + [_UPDATE] * (updates > self._updates)
        if not updates:
            causes += [name for name in self._weights if now.get(name) != self._last.get(name)]
        for name in (x for x in self._names if now.get(x) != self._last.get(x)):
            first, last, new = (each.get(name) for each in (self._first, self._last, now))
            is_odd = _is_written_in_part(last, new) or _is_no_count(first, last, new)
            own = set() if is_odd else set(causes)
            self._moved[name] = self._moved.get(name, own) & own
        self._last, self._updates, self._steps = now, updates, self._steps + 1
        self._times.update(causes)
        for cause in causes:
            so_far = self._anew.get(cause, self._names)
            self._anew[cause] = [name for name in so_far if now.get(name) == self._first.get(name)]

    def report(self) -> dict[str, Any]:
        anew = {cause: [x for x in own if x in self._moved] for cause, own in self._anew.items()}
        return {
            "at_episodes": anew.pop(_EPISODE, []),
            "at_changes": list(anew.values()),
            "unknown": self._not_the_learners(),
        }

    def _not_the_learners(self) -> list[str]:
        """What is the learner's own changes only with its weights.

        Several envs begin their episodes at different steps, and one env may have begun none. A
        variable must then also be seen to stand still between updates. An integer always must, and
        must be seen to count.
        """
        envs = episodes.envs()
        integers = {name for name, x in self._first.items() if x and x[0] == values.INTEGER}

        def is_the_learners(name: str) -> bool:
            turn = 0 if envs == 1 and self._times[_EPISODE] and name not in integers else envs
            causes = self._moved.get(name, set()) - {_EPISODE}
            return any(2 * turn * self._times[cause] <= self._steps for cause in causes)

        seen = (name for name in self._names if name in self._moved or name in integers)
        return [name for name in seen if not is_the_learners(name)]


class EnvFollower:
    """Episodes can grow longer, or outlast a trial, so it ends by resetting the envs itself."""

    def __init__(self, names: list[str]) -> None:
        self._names, self._walk = names, Walk(names)
        self._first = samples_of(self._walk, names)
        self._moved: set[str] = set()

    def look(self) -> None:
        now = samples_of(self._walk, self._names)
        self._moved.update(name for name in now if now[name] != self._first.get(name))

    def anew_after_a_reset(self) -> list[str]:
        self.look()
        envs = (_env_of(each) for each in list(self._walk) if each.name in self._moved)
        for env in {id(each): each for each in envs if each is not None}.values():
            with contextlib.suppress(Exception):
                env.reset()
        now = samples_of(self._walk, self._names)
        return [name for name in self._moved if now.get(name) == self._first.get(name)]


def _env_of(variable: Variable) -> Any:
    """The outermost env or wrapper that holds it."""
    found = None
    while isinstance(variable := variable.owner, Variable):
        found = variable.value if type(variable.value) in episodes.classes else found
    return found


def _is_written_in_part(before: values.Sample | None, now: values.Sample | None) -> bool:
    """As a rollout buffer is, a row at a time."""
    if not (before and now and before[0] == now[0] == values.ARRAY):
        return False
    pairs = [pair for pair in zip(before[1][:-2], now[1]) if any(pair)]
    return 2 * sum(one != other for one, other in pairs) <= len(pairs)


def _is_no_count(*samples: values.Sample | None) -> bool:
    """Of an integer's first, last and new value. A count goes up by one, or begins again."""
    numbers = [each[1][0] for each in samples if each and each[0] == values.INTEGER]
    return len(numbers) == len(samples) and numbers[2] not in (numbers[0], numbers[1] + 1)


def samples_of(walk: Walk, names: list[str]) -> dict[str, values.Sample | None]:
    """A name that ends in `[:]` stands for the contents of a large container."""
    found = {}
    for each in walk:
        if each.name in names:
            found[each.name] = values.sample_of(each.value)
        if f"{each.name}[:]" in names and each.is_too_large:
            found[f"{each.name}[:]"] = values.contents_of(each.value)
    return found
