"""What training has learnt, and what a restart brought back of it."""

from __future__ import annotations

from typing import Optional

import msgspec

from harness.core.history.events.base import Event


class Part(msgspec.Struct, omit_defaults=True):
    """One piece of what learning builds up: never its values, beyond a single number."""

    #: `exact` changes only in an update. The others move by themselves: a `count` grows, a `rate`
    #: follows a schedule, and a `drift` wanders.
    moves: str = "exact"
    digest: Optional[str] = None
    level: Optional[float] = None
    finite: bool = True


class State(Event, tag="state"):
    """A snapshot of one component that has learnt state, such as an optimizer or an algorithm."""

    component: str = msgspec.field(name="holder")
    #: Components that have the same shape can take over from each other.
    shape: str
    #: `start` is before its first update, or its first after a load. `next` is before its first
    #: after a save. The others are `save`, `load` and `sample`.
    moment: str
    pid: int
    framework: str
    parts: dict[str, Part] = {}
    #: Its weights were never loaded, nor updated, since they were made.
    new: bool = False
    #: Its weights are in memory that other processes have too.
    shared: bool = False
    #: Its snapshots are taken only after updates, so none shows a checkpoint as it was loaded.
    late: bool = False
    #: Why it has no parts.
    unreadable: Optional[str] = None


class Variable(msgspec.Struct, omit_defaults=True):
    """One of the script's, or an object that holds several, around a restart."""

    #: In the script's own words, such as `agent.memory`.
    name: str
    #: `number`, the `size` of a container, `array`, `optimizer`, or `model` for the tensors of a
    #: torch module.
    kind: str
    #: The number, the size, or the mean size of an array's values. None if it has none.
    before: Optional[float]
    after: Optional[float]
    #: The file and the line that first set it.
    where: Optional[str] = None
    #: It never moves, and the restart gave it another value.
    constant: bool = False
    #: Times, each with its level then: before the restart, and after it.
    course: list[list[tuple[float, float]]] = []
    #: It is not as it was at the save, but may well be noise or a cache.
    is_passing: bool = False
    #: How the restart built it in another way, such as `is now one with model`.
    how: Optional[str] = None

    @property
    def builds_up(self) -> bool:
        """Any other may as well be a process id or the last loss, so only a proof makes it news."""
        return not (self.constant or self.is_passing)


class WorseBest(msgspec.Struct):
    """A file is written whenever a score is the best so far, and the restart forgot that score."""

    path: str
    name: str
    #: The score of the model that was written over, and of the one that took its place.
    before: float
    after: float


class Compared(Event, tag="compared"):
    """The snapshots after the run's last restart, held against those of its checkpoint."""

    #: The one that saves, and the others.
    process: str
    #: How many were compared; how many of those are arrays that built up and are not lost; and how
    #: many of these are the same as at the save, bit for bit.
    values: int
    restored: int
    exactly: int
    other_processes: list[str] = []
    suspects: list[Variable] = []
    #: Some of those that came back.
    kept: list[Variable] = []
    unread: list[str] = []
    #: Those that repeat what they drew at the first start: the script's, and its envs'.
    generators: list[str] = []
    env_generators: list[str] = []
    #: The first array that differs after the next updates. Empty if none does; None if unknown.
    difference: Optional[str] = None
    worse_best: Optional[WorseBest] = None
    #: The suspects of which the snapshots were too few to show that they last.
    doubtful: list[str] = []
    #: The optimizers that update tensors which the script no longer has.
    detached: list[Variable] = []
    #: The newest checkpoint, if it came from an older one.
    passed_over: Optional[str] = None
    #: How its updates stalled after the restart, if they did.
    stall: Optional[str] = None
    #: The model that a known learner has started from scratch with.
    weights: Optional[Variable] = None


class Tried(Event, tag="tried"):
    """Restart trials have put the suspects' saved values back."""

    #: Those that changed the next updates, and those that did not.
    proved: list[str] = []
    harmless: list[str] = []
    #: Of the proved: the counts that changed them only when they were set far ahead.
    far_ahead: list[str] = []
    #: Numbers that change them too, and are drawn anew at each start.
    seeds: list[str] = []
    #: Why the others could not be tried.
    untried: Optional[str] = None
    #: False if two restarts with nothing put back made different updates.
    repeats: bool = True
    #: The folder of the earlier run that made these trials, if this run did not.
    by: Optional[str] = None
    #: Suspects that turned out to belong to the episode in flight.
    in_flight: list[str] = []


class Acting(Event, tag="acting"):
    """A digest of the weights that a runner chooses its actions with."""

    runner: str
    weights: str
    #: They were made in the runner's process, and nothing has been loaded into them.
    new: bool = False
