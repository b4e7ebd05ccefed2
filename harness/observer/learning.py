"""Counts updates, and looks at each holder of learnt state at the moments that tell.

A holder is any object that a framework can describe: an optimizer, an algorithm, a normaliser.
See `State` in `harness.core.history.events` for the moments, and `Part` for what is told.
"""

from __future__ import annotations

import hashlib
import itertools
import math
import os
import time
import weakref
from collections.abc import Callable
from typing import Any

from . import link, roles, updates

#: From an object to its `shape` and `parts`, and any other fields of a `State`.
Describe = Callable[[Any], dict[str, Any]]

#: A holder is sampled at most this often, and all those of a process together this often.
_EVERY, _ALL_EVERY = 0.5, 0.05
#: And never for more than one part in this many of the time.
_PARTS = 300
#: A look that was taken for a save stands for this long, unless an update comes.
_FRESH = 0.2


class _Holder:
    def __init__(self, subject: Any, framework: str, describe: Describe) -> None:
        key, self.number = id(subject), next(_numbers)
        self.subject = weakref.ref(subject, lambda _: _holders.pop(key, None))
        self.framework, self.describe = framework, describe
        self.due, self.saved_at, self.works = 0.0, -math.inf, 0
        self.is_changing = False
        #: The moment to tell of when it next works, and a look that was taken for that already.
        self.owes: str | None = "start"
        self.kept: dict[str, Any] | None = None

    def look(self) -> dict[str, Any] | None:
        if (subject := self.subject()) is None:
            return None
        try:
            seen = self.describe(subject)
        except Exception as error:
            # What we do not understand is no reason to break its training.
            seen = {"shape": type(subject).__name__, "unreadable": link.summary_of(error)}
        return {**seen, "shape": digest(repr(seen["shape"]).encode())}

    def tell(self, moment: str, seen: dict[str, Any] | None) -> None:
        if seen:
            pid = os.getpid()
            own = {"holder": f"{pid}/{self.number}", "pid": pid, "framework": self.framework}
            link.record("state", moment=moment, **own, **seen)


_numbers = itertools.count(1)
#: By the id of the object. An attribute would travel with anything that pickles it.
_holders: dict[int, _Holder] = {}
_due = 0.0


def forget() -> None:
    """After a fork, each holder is a copy that starts on its own."""
    for holder in _all():
        holder.owes, holder.kept, holder.works = "start", None, 0


def digest(values: bytes) -> str:
    return hashlib.blake2b(values, digest_size=8).hexdigest()


def part(moves: str, level: Any = None, digest: str | None = None, finite: bool = True) -> Any:
    level = None if level is None else float(level)
    if level is not None and not math.isfinite(level):
        level, finite = None, False
    return {"moves": moves, "level": level, "digest": digest, "finite": finite}


def holder_of(subject: Any, framework: str, describe: Describe) -> _Holder:
    if (holder := _holders.get(id(subject))) is None:
        holder = _holders[id(subject)] = _Holder(subject, framework, describe)
    return holder


def at_work(subject: Any, framework: str, describe: Describe) -> _Holder:
    """A holder is about to be used for training."""
    global _due
    holder = holder_of(subject, framework, describe)
    if roles.thread.moves_on:
        roles.thread.moves_on()
    holder.works, holder.saved_at = holder.works + 1, -math.inf
    now = time.monotonic()
    if holder.owes or now >= max(holder.due, _due):
        moment, seen = holder.owes or "sample", holder.kept or holder.look()
        holder.owes = holder.kept = None
        holder.due = now + max(_EVERY, _PARTS * (time.monotonic() - now) * (moment == "sample"))
        _due = now + _ALL_EVERY
        holder.tell(moment, seen)
    return holder


def before_update(subject: Any, framework: str, describe: Describe) -> None:
    if holder_of(subject, framework, describe).owes:
        # Another holder may have some of the same weights, and is to be seen before they change.
        for other in _all():
            if other.owes and other.describe is describe and not other.kept:
                other.kept = other.look()
    # From here on, another thread's look would be followed by an update that it does not know of.
    (holder := holder_of(subject, framework, describe)).is_changing = True
    try:
        at_work(subject, framework, describe)
        updates.before()
    except BaseException:
        holder.is_changing = False
        raise


def after_update(subject: Any) -> None:
    if holder := _holders.get(id(subject)):
        holder.is_changing = False
    updates.after()


def saving() -> None:
    """What this process holds may be about to go into a checkpoint."""
    for holder in _all():
        if holder.is_changing or time.monotonic() < holder.saved_at + _FRESH:
            continue
        works, seen = holder.works, holder.look()
        # Another thread may be the one that trains.
        if works == holder.works:
            holder.owes, holder.saved_at = holder.owes or "next", time.monotonic()
            holder.tell("save", seen)


def loading(subject: Any = None) -> None:
    """One holder, or else any in this process, may be about to be given another state."""
    for holder in _all():
        if subject is None or holder.subject() is subject:
            if holder.owes != "start" and not holder.is_changing:
                holder.tell("load", holder.look())
            holder.owes, holder.kept, holder.saved_at = "start", None, -math.inf


def _all() -> list[_Holder]:
    return list(_holders.copy().values())
