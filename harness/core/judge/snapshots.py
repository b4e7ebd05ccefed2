"""A script's variables at one moment, and those moments on each side of a restart."""

from __future__ import annotations

import functools
import re
import statistics
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from harness.core.thresholds import JUMP, REPEATS, SLOW

Numbers = Sequence[float]
#: Where each part of a name begins, and its end. A key may have dots and brackets of its own.
_PARTS = re.compile(r"""\[('[^']*'|"[^"]*"|[^\]'"])*\]|\.|$""")


class Value(NamedTuple):
    #: `number`, `integer`, `flag` and `clock` have one number, and `unset` none. `size` has the
    #: length of a container, or what an iterator has left. `label` has a digest. `generator` has
    #: its place, and what only a new seed changes. `array` has some of its values, its
    #: size, and their mean size. `optimizer` has how many tensors it keeps state for, and its rate.
    #: An `object` has none, and is only there for its alias.
    kind: str
    numbers: Numbers
    #: `env`, `module`, `optimizer`, `settings` for a torch optimizer's, `observation` for what an
    #: env has just returned, `checkpoint` for an array that is in the files just saved, or nothing.
    within: str = ""
    #: A nearer name of the same object.
    alias: str = ""
    #: A label's own, which no history gets; the type of a dict's keys, or of a numpy array's
    #: values; or the name of an optimizer's first parameter.
    text: str = ""
    #: At a save, those of a small container of numbers and labels, as JSON. No history gets them.
    items: str = ""


class Snapshot(NamedTuple):
    t: float
    #: `start`, `save`, `sample`, `episode` for a sample as one begins, or `later` for one that was
    #: taken a few updates after another.
    moment: str
    values: dict[str, Value]
    resets: int = 0
    #: Its number in its process, and that of the one which a `later` one follows.
    number: int = 0
    follows: int | None = None
    #: Whether it follows a save by the thread that trains, and so is of the update that was saved.
    saved_itself: bool = False
    #: How many steps and updates its process had made.
    progress: int = 0
    is_in_an_episode: bool = False
    #: The numbers of what the env last returned, if that is an array or an integer.
    observation: Numbers = ()
    #: Whether its process made steps before it loaded. Those are not counted.
    loads_late: bool = False
    #: By the name of a local or a global: its function or module.
    scopes: Mapping[str, str] = {}

    def nearest(self, name: str) -> str:
        """The name that a variable is listed under, if it or an owner has several."""
        for owner in path_to(name):
            if (value := self.values.get(owner)) and value.alias:
                return self.nearest(value.alias + name[len(owner) :])
        return name

    def find(self, name: str) -> Value | None:
        """By any of its names."""
        if value := self.values.get(name):
            return value
        value = self.values.get(nearest := self.nearest(name))
        return value._replace(alias=nearest) if value else self._setting(nearest)

    def _setting(self, name: str) -> Value | None:
        """These are not listed. A list has no limit, though it may have been a deque."""
        owner, _, attribute = name.rpartition(".")
        if not (value := self.values.get(owner)):
            return None
        if (value.kind, attribute) == ("array", "dtype") and value.text:
            return Value("label", [zlib.crc32(value.text.encode())], text=value.text)
        return Value("unset", []) if (value.kind, attribute) == ("size", "maxlen") else None


class Restart:
    """The snapshots of a process that was at work at a save, and of the one that took its place."""

    def __init__(self, old: Sequence[Snapshot], new: Sequence[Snapshot], saved: Snapshot) -> None:
        self.old, self.new, self.saved = old, new, saved
        #: That of an earlier save, if the restart came from there.
        self.older: Snapshot | None = None
        #: Whether a count can rightly be ahead of the save: workers step before the first update,
        #: or a file of a later save was read.
        self.may_be_ahead = True
        #: Each snapshot that has a `later` one, with that.
        self.pairs = [
            (each, later)
            for life in (old, new)
            for later in life
            for each in life
            if each.number == later.follows
        ]
        self.has_episodes = old[-1].resets + new[-1].resets >= REPEATS

    def later_than(self, snapshot: Snapshot) -> Snapshot | None:
        return next((later for each, later in self.pairs if each is snapshot), None)

    @functools.cached_property
    def has_few_snapshots(self) -> bool:
        """As when each takes long, or each step does. Few cannot show that a value builds up."""
        spaced = (sum(each.moment != "later" for each in life) for life in (self.old, self.new))
        return max(spaced) < 2 / SLOW

    def pauses_at_its_start(self) -> bool:
        """Whether the first updates after the restart came far later than updates usually do."""
        if (later := self.later_than(self.new[0])) is None:
            return True
        usual = statistics.median(other.progress - one.progress for one, other in self.pairs)
        return later.progress > JUMP * usual


@functools.lru_cache(maxsize=8192)
def path_to(name: str) -> tuple[str, ...]:
    """Its owners, the outermost first, and then itself."""
    return tuple(name[: mark.start()] for mark in _PARTS.finditer(name))


def owners_of(name: str) -> tuple[str, ...]:
    return path_to(name)[:-1]
