"""Follows some variables through a restart trial, step by step.

One that belongs to the episode or the batch in flight has its first value again whenever an
episode begins, or whenever the weights have changed.
"""

from __future__ import annotations

from typing import Any

from . import episodes, values
from .variables import Walk

#: Where updates are not seen, each array that changes is a cause too, under its own name.
_EPISODE, _UPDATE = "an episode", "an update"


class Follower:
    def __init__(self, names: list[str], weights: list[str]) -> None:
        self._names, self._weights, self._walk = names, weights, Walk(names + weights)
        self._first: dict[str, Any] = {}
        self._last: dict[str, Any] = {}
        self._updates = 0
        self._moved: set[str] = set()
        #: By cause: those that had their first value again each time.
        self._anew: dict[str, list[str]] = {}

    def look(self, updates: int) -> bool:
        """True if it has learnt something."""
        now = samples_of(self._walk, self._names + self._weights)
        if not self._first:
            self._first = self._last = now
            return False
        causes = [_EPISODE] * episodes.is_beginning() + [_UPDATE] * (updates > self._updates)
        if not updates:
            causes += [name for name in self._weights if now.get(name) != self._last.get(name)]
        self._last, self._updates, before = now, updates, (len(self._moved), dict(self._anew))
        self._moved.update(x for x in self._names if now.get(x) != self._first.get(x))
        for cause in causes:
            so_far = self._anew.get(cause, self._names)
            self._anew[cause] = [name for name in so_far if now.get(name) == self._first.get(name)]
        return (len(self._moved), self._anew) != before

    def report(self) -> dict[str, Any]:
        anew = {cause: list(self._moved.intersection(x)) for cause, x in self._anew.items()}
        return {"at_episodes": anew.pop(_EPISODE, []), "at_changes": list(anew.values())}


def samples_of(walk: Walk, names: list[str]) -> dict[str, values.Sample | None]:
    """A name that ends in `[:]` stands for the contents of a large container."""
    found = {}
    for each in walk:
        if each.name in names:
            found[each.name] = values.sample_of(each.value)
        if f"{each.name}[:]" in names and each.is_too_large:
            found[f"{each.name}[:]"] = values.contents_of(each.value)
    return found
