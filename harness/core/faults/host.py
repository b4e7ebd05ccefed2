"""Faults in the workload's own processes: their life, their env and their resources."""

from __future__ import annotations

import math
import string
from typing import Any, ClassVar

import attrs

from harness.core import units
from harness.core.errors import UsageError
from harness.core.faults import keys
from harness.core.faults.base import Fault
from harness.core.faults.keys import key

#: Ray's own services. They hold no env, and the raylet and the GCS are not Python.
SERVICES = ("raylet", "agent", "gcs")
_ENV_CALLS = ("create", "reset", "step", "any")


def _lasting(default: float | None, doc: str = "how long it lasts") -> Any:
    return key(default, keys.duration, doc, name="for", show=keys.show_duration)


def _on(default: str, *others: str) -> Any:
    return key(default, keys.one_of(*dict.fromkeys([default, *others])), "which event counts")


def _target() -> Any:
    """Its default follows from `on`. So it is declared again after each `on`."""

    def usual(fault: HostFault) -> str:
        return {"update": "learner", "save": "caller", "load": "caller"}.get(fault.on, "runner")

    return key(attrs.Factory(usual, takes_self=True), keys.target, "which process")


@attrs.frozen(kw_only=True, slots=False, repr=False)
class HostFault(Fault):
    #: Targets on which this kind has no meaning.
    excluded: ClassVar[tuple[str, ...]] = ("node",)
    may_strike_the_job: ClassVar[bool] = False

    on: str = _on("step", *_ENV_CALLS, "update")
    target: str = _target()

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.target in self.excluded or (self.target == "job" and not self.may_strike_the_job):
            raise UsageError(f"target: {self.kind} does not apply to {self.target!r}")
        if self.target == "simulator" and self.family != "process":
            raise UsageError(
                f"target: {self.kind} does not apply to 'simulator', which may be no Python; "
                "it takes kill, access-violation, freeze and exit"
            )
        if self.target == "all-runners" and self.on not in _ENV_CALLS:
            raise UsageError(f"target: all-runners counts env calls, so not with on={self.on}")

    @property
    def needs_learning(self) -> bool:
        """Whether it cannot fire, or cannot be judged, unless updates and saves are watched."""
        own = self.family in ("data", "job", "storage") or self.target == "learner"
        return own or self.on not in _ENV_CALLS


@attrs.frozen(kw_only=True, slots=False, repr=False)
class TearingFault(HostFault):
    """A fault that can strike in the middle of a save."""

    on: str = _on("step", *_ENV_CALLS, "update", "save", "load")
    target: str = _target()
    offset: int | None = key(
        None, keys.size(0), "how many bytes of the save are written first", show=units.show_size
    )
    before: int | str | None = key(
        None,
        keys.before,
        "strike before the save's Nth file is opened, before its `rename` (the next is `rename2`), "
        "or before the `removal` of an older file that follows it",
    )
    path: str | None = key(
        None,
        keys.pattern,
        "count and strike only saves or loads with such a file, and in that file",
    )

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        given = [name for name in ("offset", "before") if getattr(self, name) is not None]
        if given and self.on != "save":
            raise UsageError(f"{given[0]}: for {self.kind}, it applies only with on=save")
        if self.path and self.on not in ("save", "load"):
            raise UsageError(f"path: for {self.kind}, it applies only with on=save or on=load")
        if given[1:]:
            raise UsageError("offset and before each name the point of the strike: give one")


@attrs.frozen(kw_only=True, slots=False, repr=False)
class Kill(TearingFault):
    """The process ends at once, with no clean-up: SIGKILL, or TerminateProcess."""

    kind = "kill"
    family = "process"
    excluded = ()


@attrs.frozen(kw_only=True, slots=False, repr=False)
class AccessViolation(TearingFault):
    """The process dies of an invalid memory access: 0xC0000005 on Windows, SIGSEGV elsewhere."""

    kind = "access-violation"
    family = "process"


@attrs.frozen(kw_only=True, slots=False, repr=False)
class Freeze(TearingFault):
    """Every thread of the process is suspended, and its sockets stay open."""

    kind = "freeze"
    family = "process"
    excluded = ()

    duration: float = _lasting(math.inf)


@attrs.frozen(kw_only=True, slots=False, repr=False)
class Exit(TearingFault):
    """The process exits with a status, as when a simulator calls `exit`."""

    kind = "exit"
    family = "process"

    code: int = key(1, keys.whole(0, 255), "the exit status")

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.path and self.on == "save":
            raise UsageError("path: not every writer of a file can be told to exit; use kill")


@attrs.frozen(kw_only=True, slots=False, repr=False)
class Raise(HostFault):
    """The env's call raises `RuntimeError`."""

    kind = "raise"
    family = "env"
    excluded = (*SERVICES, "node")


@attrs.frozen(kw_only=True, slots=False, repr=False)
class Block(HostFault):
    """The env's call waits, while the rest of its process lives on."""

    kind = "block"
    family = "env"
    excluded = (*SERVICES, "node")

    duration: float = _lasting(math.inf)


@attrs.frozen(kw_only=True, slots=False, repr=False)
class Slow(HostFault):
    """The env's call takes longer, and then succeeds."""

    kind = "slow"
    family = "env"
    excluded = (*SERVICES, "node")

    duration: float = _lasting(1.0, "the time added to the call")


@attrs.frozen(kw_only=True, slots=False, repr=False)
class LowMemory(HostFault):
    """The process's memory is capped, and an allocation really fails."""

    kind = "low-memory"
    family = "resources"

    duration: float | None = _lasting(None, "how long the cap stays; else for one call")


@attrs.frozen(kw_only=True, slots=False, repr=False)
class MemoryPressure(HostFault):
    """The process takes memory until Ray's monitor kills a worker."""

    kind = "memory-pressure"
    family = "resources"
    excluded = (*SERVICES, "node")

    size: int = key(
        512 * 10**6, keys.size(128 * 10**6, 512 * 10**6), "how much it takes", show=units.show_size
    )


@attrs.frozen(kw_only=True, slots=False, repr=False)
class FdLimit(HostFault):
    """The process may open no more files or sockets, and an attempt really fails."""

    kind = "fd-limit"
    family = "resources"

    duration: float | None = _lasting(None, "how long the limit stays; else for one call")


@attrs.frozen(kw_only=True, slots=False, repr=False)
class PortTaken(HostFault):
    """Another process holds a port that the target needs, and its bind really fails."""

    kind = "port-taken"
    family = "resources"
    excluded = (*SERVICES, "node")


@attrs.frozen(kw_only=True, slots=False, repr=False)
class Nan(HostFault):
    """The env returns a NaN: in its observation if that holds floats, or else as the reward."""

    kind = "nan"
    family = "data"
    excluded = (*SERVICES, "node", "driver", "learner")

    on: str = _on("step")
    target: str = _target()
    where: str | None = key(
        None, keys.one_of("observation", "reward"), "what gets the NaN", name="in"
    )


@attrs.frozen(kw_only=True, slots=False, repr=False)
class Preempt(TearingFault):
    """The whole job gets SIGTERM, and SIGKILL after the grace. Then it is started again."""

    kind = "preempt"
    family = "job"
    may_strike_the_job = True

    target: str = key("job", keys.one_of("job", "driver"), "which process")
    duration: float = key(
        30.0, keys.seconds, "the time that it has to exit", name="grace", show=keys.show_duration
    )
    signal: str = key("TERM", keys.signal_name, "the notice: TERM, INT, HUP, USR1 or USR2")


@attrs.frozen(kw_only=True, slots=False, repr=False)
class DiskFull(TearingFault):
    """A write of the save really fails, and so does each one after it."""

    kind = "disk-full"
    family = "storage"

    on: str = _on("save")
    target: str = key("caller", keys.one_of("caller"), "which process")
    duration: float | None = _lasting(None, "how long saves go on failing; else only that one")

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if isinstance(self.before, str):
            what = self.before.rstrip(string.digits)
            raise UsageError(f"before: a {what} needs no room on the disk; give a file's number")


@attrs.frozen(kw_only=True, slots=False, repr=False)
class PowerCut(TearingFault):
    """The whole job is killed, and by a model of a power cut, it loses what it had not synced."""

    kind = "power-cut"
    family = "storage"
    may_strike_the_job = True

    target: str = key("job", keys.one_of("job"), "which process")
