"""Makes process, env and resource faults real.

Some are done to a process from outside. The others it must do to itself, by an order that the
observer carries out at an env call; see `harness.observer.orders`.
"""

from __future__ import annotations

import contextlib
import math
import socket
import time
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import psutil

from harness.core.faults.host import SERVICES, HostFault
from harness.system import Unsupported, native, sockets

#: Enough for a process to report its failure, and far less than it is then told to allocate.
_HEADROOM = 64 * 10**6
_ALLOCATION = 512 * 10**6
_DYING_TIME = 30.0
#: How long a fault is given to show in the logs of a framework's services.
SIGN_TIME = 12.0
_SEARCH_EVERY, _PROD_EVERY = 0.05, 0.5
#: How long a service is given to exit when asked.
_GRACE = 5.0
_MOST_CALLERS = 500
_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"

#: What Ray's monitor writes when it kills a worker.
MONITOR_STRUCK = r"killed due to the node running low on memory|Killing \d+ worker\(s\)"
_NO_MEMORY = "bad_alloc|MemoryError|Cannot allocate memory|[Oo]ut of memory|mmap error: 12"
#: The second is gRPC's.
_NO_DESCRIPTOR = "Too many open files|File descriptor limit reached"


@attrs.frozen
class Injection:
    """A fault under way. It has fired only once it is proved, in one of four ways."""

    #: It was seen to work.
    proof: str | None = None
    #: The victim is to carry this out, and to report what it saw.
    order: dict[str, Any] | None = None
    #: The victims' death proves it. This says what they die of.
    fatal: str | None = None
    #: A line of Ray's logs that matches this proves it.
    sign: str | None = None
    #: Gives the victim work, to be called until the sign appears.
    prod: Callable[[], None] | None = None
    undo: Callable[[], None] | None = None
    #: The victims were only asked to exit. They are to be ended when the fault's time is up.
    notice: bool = False


def needs_obedience(fault: HostFault) -> bool:
    """Whether the fault must wait until its victim asks for orders."""
    from_outside = ("kill", "access-violation", "freeze", "preempt", "power-cut")
    return fault.kind not in from_outside and fault.target not in (*SERVICES, "simulator")


def strike(fault: Any, victims: Sequence[psutil.Process], obeys: bool) -> Injection:
    """`obeys` says that the one victim is waiting for orders."""
    return _KINDS[fault.kind](fault, victims, obeys)


def await_death(victims: Sequence[psutil.Process]) -> None:
    if living := _survivors(victims, _DYING_TIME):
        raise Unsupported(f"pid {living[0].pid} lived on")


def await_sign(injection: Injection, lines_with_it: Callable[[], list[str]]) -> str | None:
    """The last line that has its sign, or None if none comes in time."""
    start, prodded = time.monotonic(), -math.inf
    while (now := time.monotonic()) < start + SIGN_TIME:
        if injection.prod and now > prodded + _PROD_EVERY:
            injection.prod()
            prodded = now
        if lines := lines_with_it():
            return lines[-1]
        time.sleep(_SEARCH_EVERY)
    return None


def end_after(
    grace: float, awaited: Sequence[psutil.Process], everyone: Callable[[], list[psutil.Process]]
) -> bool:
    """Kill what is left once `awaited` have exited, or the grace is over. True for the latter."""
    forced = bool(_survivors(awaited, grace))
    while left := list(filter(native.is_alive, everyone())):
        for process in left:
            with contextlib.suppress(psutil.Error):
                process.kill()
        _survivors(left, 0.05)
    return forced


def _survivors(victims: Sequence[psutil.Process], seconds: float) -> list[psutil.Process]:
    limit = time.monotonic() + seconds
    while (living := list(filter(native.is_alive, victims))) and time.monotonic() < limit:
        time.sleep(0.002)
    return living


def _starve(
    service: psutil.Process, lift: Callable[[], None], sign: str, callers: int
) -> Injection:
    """A service at rest needs nothing, while a new connection takes a descriptor and memory."""
    held: list[socket.socket] = []

    def knock() -> None:
        with contextlib.suppress(psutil.Error, OSError):
            for port in sockets.listening_ports(service) * callers:
                if len(held) < _MOST_CALLERS:
                    held.append(socket.create_connection(("127.0.0.1", port), timeout=0.2))
                    held[-1].sendall(_HTTP2_GREETING)

    def undo() -> None:
        lift()
        while held:
            held.pop().close()

    return Injection(sign=sign, prod=knock, undo=undo)


def _each(act: Callable[[psutil.Process], None], victims: Sequence[psutil.Process]) -> None:
    act(victims[0])
    for victim in victims[1:]:
        # The rest of a node may already have followed its raylet.
        with contextlib.suppress(psutil.NoSuchProcess):
            act(victim)


def _kill(fault: Any, victims: Sequence[psutil.Process], obeys: bool) -> Injection:
    _each(native.kill, victims)
    return Injection(fatal="was killed")


def _access_violation(fault: Any, victims: Sequence[psutil.Process], obeys: bool) -> Injection:
    if obeys:
        return Injection(order={"order": "access-violation"}, fatal="died reading address 0")
    _each(native.access_violation, victims)
    return Injection(fatal=f"died of {native.describe_exit(native.ACCESS_VIOLATION)}")


def _exit(fault: Any, victims: Sequence[psutil.Process], obeys: bool) -> Injection:
    if obeys:
        order = {"order": "exit", "code": fault.code}
        return Injection(order=order, fatal=f"exited with status {fault.code}")
    _each(native.ask_to_exit, victims)
    # The GCS stops serving at once, and then waits for its clients for as long as they live.
    if living := _survivors(victims, _GRACE):
        _each(native.kill, living)
        return Injection(fatal=f"was asked to exit, and was killed {_GRACE:g} s later")
    return Injection(fatal="exited when asked to")


def _freeze(fault: Any, victims: Sequence[psutil.Process], obeys: bool) -> Injection:
    def thaw() -> None:
        with contextlib.suppress(psutil.Error, OSError):
            _each(native.thaw, victims)

    _each(native.freeze, victims)
    return Injection(proof="was suspended", undo=thaw)


def _raise(fault: Any, victims: Sequence[psutil.Process], obeys: bool) -> Injection:
    return Injection(order={"order": "raise"})


def _wait(fault: Any, victims: Sequence[psutil.Process], obeys: bool) -> Injection:
    seconds = None if fault.duration == math.inf else fault.duration
    return Injection(order={"order": "wait", "seconds": seconds})


def _low_memory(fault: Any, victims: Sequence[psutil.Process], obeys: bool) -> Injection:
    if obeys:
        order = {"order": "allocate", "size": _ALLOCATION}
        return Injection(order=order, undo=native.cap_memory(victims[0], _HEADROOM))
    # A service allocates too little to reach a cap above its present use.
    lift = native.cap_memory(victims[0], -victims[0].memory_info().rss // 2)
    return _starve(victims[0], lift, _NO_MEMORY, callers=50)


def _memory_pressure(fault: Any, victims: Sequence[psutil.Process], obeys: bool) -> Injection:
    return Injection(order={"order": "hoard", "size": fault.size}, sign=MONITOR_STRUCK)


def _fd_limit(fault: Any, victims: Sequence[psutil.Process], obeys: bool) -> Injection:
    lift = native.cap_descriptors(victims[0])
    if obeys:
        return Injection(order={"order": "open"}, undo=lift)
    return _starve(victims[0], lift, _NO_DESCRIPTOR, callers=1)


def _port_taken(fault: Any, victims: Sequence[psutil.Process], obeys: bool) -> Injection:
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    holder.listen()
    return Injection(order={"order": "bind", "port": holder.getsockname()[1]}, undo=holder.close)


def _nan(fault: Any, victims: Sequence[psutil.Process], obeys: bool) -> Injection:
    return Injection(order={"order": "nan", "where": fault.where})


def _preempt(fault: Any, victims: Sequence[psutil.Process], obeys: bool) -> Injection:
    _each(lambda victim: native.give_notice(victim, fault.signal), victims)
    name = native.NOTICE if fault.signal == "TERM" else f"SIG{fault.signal}"
    return Injection(proof=f"was sent {name}", notice=True)


def _disk_full(fault: Any, victims: Sequence[psutil.Process], obeys: bool) -> Injection:
    return Injection(order={"order": "fill"})


_KINDS: dict[str, Callable[[Any, Sequence[psutil.Process], bool], Injection]] = {
    "kill": _kill,
    "power-cut": _kill,
    "access-violation": _access_violation,
    "exit": _exit,
    "freeze": _freeze,
    "raise": _raise,
    "block": _wait,
    "slow": _wait,
    "low-memory": _low_memory,
    "memory-pressure": _memory_pressure,
    "fd-limit": _fd_limit,
    "port-taken": _port_taken,
    "nan": _nan,
    "preempt": _preempt,
    "disk-full": _disk_full,
}
