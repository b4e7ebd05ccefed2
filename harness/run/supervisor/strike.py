"""One firing of a fault, from the moment that it is due."""

from __future__ import annotations

import os
from collections.abc import Callable

import attrs
import psutil

from harness.core.faults.host import HostFault
from harness.inject import host
from harness.run.supervisor.counts import Slot
from harness.run.supervisor.inbox import Message


@attrs.define(eq=False)
class Strike:
    index: int
    fault: HostFault
    #: The call at which it is due.
    slot: Slot
    victims: list[psutil.Process]
    injection: host.Injection = attrs.Factory(host.Injection)
    #: Its victim, holding memory until this is answered.
    held: Message | None = None
    begun: float = 0.0
    unsent: int | None = None
    #: For its proof: the point of a save that it strikes at.
    where: str = ""
    #: And what its victim is called, if the target does not say enough.
    name: str | None = None
    #: Once it has begun: who waits for it, and what follows unless that one is ordered or dead.
    caller: Message = attrs.field(init=False)
    go_on: Callable[[], None] = attrs.field(init=False)
    #: The files from which a power cut has dropped bytes.
    shortened: list[str] = attrs.Factory(list)
    #: Whether its caller can carry out an order. A system call that waits cannot.
    can_obey: bool = True
    #: Called once its victims are known, just before it is dealt.
    ready: Callable[[], None] = lambda: None

    @classmethod
    def of(cls, index: int, fault: HostFault) -> Strike:
        """For a file operation, whose process is not known yet."""
        return cls(index, fault, Slot.of_a_writer(os.getpid()), [])

    @property
    def runner(self) -> str | None:
        return self.slot.runner if "runner" in self.fault.target else None

    @property
    def seconds(self) -> float | None:
        return getattr(self.fault, "duration", None)

    def obeys(self, message: Message) -> bool:
        """Whether its one victim is the process that waits for an answer to this message."""
        return self.can_obey and [victim.pid for victim in self.victims] == [message.pid]

    def label(self) -> str:
        more = f" and {len(self.victims) - 1} more" if self.victims[1:] else ""
        name = f"the process that {self.fault.on}s" if self.fault.target == "caller" else self.name
        return f"{self.runner or name or self.fault.target} (pid {self.victims[0].pid}{more})"
