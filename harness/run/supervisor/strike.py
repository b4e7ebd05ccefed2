"""One firing of a fault, from the moment that it is due. `strikes` takes it through its states."""

from __future__ import annotations

import enum
import math
import os
from collections.abc import Callable, Iterator, Sequence

import attrs
import psutil

from harness.core.faults.host import HostFault
from harness.inject import host
from harness.run.supervisor.counts import Slot
from harness.run.supervisor.schedule import Counter


class State(enum.Enum):
    #: Its count has been reached, or its point in a save has been chosen.
    DUE = enum.auto()
    #: An observer is to say when a save has come to its point.
    AIMED = enum.auto()
    #: Its victim must carry it out, and is to ask for orders at its next call.
    SUMMONED = enum.auto()
    INJECTING = enum.auto()
    #: These three wait for the proof: the victims' death, the victim's report, or a line in a log.
    DYING = enum.auto()
    ORDERED = enum.auto()
    SEARCHING = enum.auto()
    #: It has fired, and its `for` or its grace is running.
    LASTING = enum.auto()
    DONE = enum.auto()


@attrs.define(eq=False)
class Caller:
    """A process that waits at a call until it is answered."""

    pid: int
    answer: Callable[..., None]
    #: Whether it can carry out an order. A system call that waits cannot.
    can_obey: bool = True
    #: The slot that counts the call, the id of the env that is called, and what else is due.
    slot: Slot | None = None
    env: int | None = None
    due: Iterator[Counter] | None = None
    #: Told of the victims, just before a fault is injected into them.
    prepare: Callable[[Sequence[psutil.Process]], None] = lambda victims: None


@attrs.define(eq=False)
class Strike:
    index: int
    fault: HostFault
    #: Of the call at which it is due, or of the runner that its target names.
    slot: Slot
    state: State = State.DUE
    #: The id of its orders, once it has left `DUE`.
    number: int | None = None
    victims: Sequence[psutil.Process] = ()
    #: Who waits for it now.
    caller: Caller | None = None
    injection: host.Injection = attrs.Factory(host.Injection)
    #: When its `for` is over.
    ends_at: float = math.inf

    # The rest is for its event.
    begun: float = 0.0
    unsent: int | None = None
    #: The point of a save that it strikes at, and what a power cut dropped.
    where: str = ""
    #: What its victim is called, if the target does not say enough.
    name: str | None = None
    #: The files from which a power cut has dropped bytes.
    shortened: Sequence[str] = ()

    @classmethod
    def of(cls, index: int, fault: HostFault) -> Strike:
        """For a file operation, whose process is not known yet."""
        return cls(index, fault, Slot.of_a_writer(os.getpid()))

    @property
    def runner(self) -> str | None:
        return self.slot.runner if "runner" in self.fault.target else None

    @property
    def seconds(self) -> float | None:
        return getattr(self.fault, "duration", None)

    @property
    def caller_obeys(self) -> bool:
        """Whether its one victim is the process that waits for it, and can take an order."""
        caller, pids = self.caller, [victim.pid for victim in self.victims]
        return caller is not None and caller.can_obey and pids == [caller.pid]

    def label(self) -> str:
        more = f" and {len(self.victims) - 1} more" if self.victims[1:] else ""
        name = f"the process that {self.fault.on}s" if self.fault.target == "caller" else self.name
        return f"{self.runner or name or self.fault.target} (pid {self.victims[0].pid}{more})"
