"""Counts updates, and takes snapshots of learnt state at starts, saves and loads, and between.

A component is any object that a framework can describe: an optimizer, an algorithm, a normaliser.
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

#: A component is sampled at most this often, and all those of a process together this often.
_EVERY, _ALL_EVERY = 0.5, 0.05
#: And never for more than one part in this many of the time.
_PARTS = 300
#: A snapshot that was taken for a save stands for this long, unless an update comes.
_FRESH = 0.2


class _Component:
    def __init__(self, subject: Any, framework: str, describe: Describe) -> None:
        key, self.number = id(subject), next(_numbers)
        self.subject = weakref.ref(subject, lambda _: _components.pop(key, None))
        self.framework, self.describe = framework, describe
        self.due, self.saved_at, self.works = 0.0, -math.inf, 0
        self.is_changing = False
        #: The moment of the snapshot that is due when it next works, and any taken for it already.
        self.pending_snapshot: str | None = "start"
        self.early_snapshot: dict[str, Any] | None = None

    def snapshot(self) -> dict[str, Any] | None:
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
_components: dict[int, _Component] = {}
_due = 0.0


def forget() -> None:
    """After a fork, each component is a copy that starts on its own."""
    for component in _all():
        component.pending_snapshot, component.early_snapshot, component.works = "start", None, 0


def digest(values: bytes) -> str:
    return hashlib.blake2b(values, digest_size=8).hexdigest()


def part(moves: str, level: Any = None, digest: str | None = None, finite: bool = True) -> Any:
    level = None if level is None else float(level)
    if level is not None and not math.isfinite(level):
        level, finite = None, False
    return {"moves": moves, "level": level, "digest": digest, "finite": finite}


def component_of(subject: Any, framework: str, describe: Describe) -> _Component:
    if (component := _components.get(id(subject))) is None:
        component = _components[id(subject)] = _Component(subject, framework, describe)
    return component


def at_work(subject: Any, framework: str, describe: Describe) -> _Component:
    """A component is about to be used for training."""
    global _due
    component = component_of(subject, framework, describe)
    if roles.thread.moves_on:
        roles.thread.moves_on()
    component.works, component.saved_at = component.works + 1, -math.inf
    now = time.monotonic()
    if component.pending_snapshot or now >= max(component.due, _due):
        moment, seen = (
            component.pending_snapshot or "sample",
            component.early_snapshot or component.snapshot(),
        )
        component.pending_snapshot = component.early_snapshot = None
        component.due = now + max(_EVERY, _PARTS * (time.monotonic() - now) * (moment == "sample"))
        _due = now + _ALL_EVERY
        component.tell(moment, seen)
    return component


def before_update(subject: Any, framework: str, describe: Describe) -> None:
    if component_of(subject, framework, describe).pending_snapshot:
        # Another component may have some of the same weights, and is to be seen before they change.
        for other in _all():
            if other.pending_snapshot and other.describe is describe and not other.early_snapshot:
                other.early_snapshot = other.snapshot()
    # From here on, another thread's snapshot would be followed by an update unknown to it.
    (component := component_of(subject, framework, describe)).is_changing = True
    try:
        at_work(subject, framework, describe)
        updates.before()
    except BaseException:
        component.is_changing = False
        raise


def after_update(subject: Any) -> None:
    if component := _components.get(id(subject)):
        component.is_changing = False
    updates.after()


def saving() -> None:
    """What this process holds may be about to go into a checkpoint."""
    for component in _all():
        if component.is_changing or time.monotonic() < component.saved_at + _FRESH:
            continue
        works, seen = component.works, component.snapshot()
        # Another thread may be the one that trains.
        if works == component.works:
            component.pending_snapshot, component.saved_at = (
                component.pending_snapshot or "next",
                time.monotonic(),
            )
            component.tell("save", seen)


def loading(subject: Any = None) -> None:
    """One component, or else any in this process, may be about to be given another state."""
    for component in _all():
        if subject is None or component.subject() is subject:
            if component.pending_snapshot != "start" and not component.is_changing:
                component.tell("load", component.snapshot())
            component.pending_snapshot, component.early_snapshot, component.saved_at = (
                "start",
                None,
                -math.inf,
            )


def _all() -> list[_Component]:
    return list(_components.copy().values())
