"""One small real fault each, made as a run makes it: by `host` in a child, or by the proxy.

Each returns what the victim saw, or raises `Unsupported` with what happened instead.
"""

from __future__ import annotations

import contextlib
import socket
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.core.faults import parse_fault
from harness.inject import host, victim
from harness.system import Unsupported, native, sockets
from harness.system.errors import name_error

#: Twice what a cap leaves free. The allocation of a run would be slow once the cap is lifted.
_ALLOCATION = {"size": 128 * 10**6}


def _strike(text: str, target: victim.Victim) -> host.Injection:
    fault: Any = parse_fault(text)
    return host.strike(fault, [target.process], host.needs_obedience(fault))


def death(fault: str, expected: int | None = None) -> str:
    with victim.started() as target:
        if order := _strike(fault, target).order:
            target.send(order)
        host.await_death([target.process])
        status = target.child.wait()
    if expected not in (None, status):
        raise Unsupported(f"the process ended with {native.describe_exit(status)} instead")
    return native.describe_exit(status)


def notice() -> str:
    with victim.started() as target:
        injection = _strike("preempt", target)
        # On Windows a handler runs only when the process has stopped waiting for its orders.
        with contextlib.suppress(OSError):
            target.send({"order": "doze"})
        status = target.child.wait(victim.PATIENCE)
    if status != victim.NOTICED:
        raise Unsupported(f"a process's handler did not get {native.NOTICE}")
    return f"the process {injection.proof}, and its handler ran"


def full_disk() -> str:
    if not Path("/dev/full").is_char_device():
        raise Unsupported("there is no /dev/full here to make a write fail")
    try:
        Path("/dev/full").write_bytes(b".")
    except OSError as error:
        return f"{type(error).__name__}: {error}"
    raise Unsupported("a write to /dev/full succeeded")


def freeze() -> str:
    with victim.started() as target:
        injection = _strike("freeze", target)
        target.send()
        if target.hear(0.1):
            raise Unsupported("a suspended process went on running")
        assert injection.undo
        injection.undo()
        if not target.hear():
            raise Unsupported("a suspended process could not be resumed")
    return "no answer until it is resumed"


def shortage(fault: str) -> str:
    with victim.started() as target:
        return _suffer(target, _strike(fault, target))


def job_memory_limit() -> str:
    if sys.platform == "win32":
        with victim.started() as target:
            lift = native.cap_memory_by_job(target.process, _ALLOCATION["size"] // 2)
            return _suffer(target, host.Injection(order={"order": "allocate"}, undo=lift))
    raise Unsupported("only Windows has job objects")


def _suffer(target: victim.Victim, injection: host.Injection) -> str:
    assert injection.order
    assert injection.undo
    order = {**injection.order, **_ALLOCATION}
    try:
        seen = target.obey(order)
    finally:
        injection.undo()
    if seen is None:
        raise Unsupported("the limit is accepted, but not enforced")
    if target.obey(order):
        raise Unsupported("the limit could not be lifted")
    return seen


@contextlib.contextmanager
def _port_with(fault: str) -> Iterator[tuple[str, int]]:
    from harness.inject.proxy import FaultProxy  # Slow to import, and few callers need it.

    with (
        socket.create_server(("127.0.0.1", 0)) as upstream,
        FaultProxy(f"tcp://127.0.0.1:{upstream.getsockname()[1]}") as proxy,
    ):
        proxy.inject(fault)
        yield "127.0.0.1", proxy.port


def refuse() -> str:
    with _port_with("refuse:for=forever") as address:
        try:
            socket.create_connection(address, victim.PATIENCE).close()
        except ConnectionRefusedError as error:
            return name_error(error)
    raise Unsupported("a closed port accepted a connection")


def reset(*, reveal: bool) -> str:
    """Without `reveal`, as a plain reader with a timeout sees it, which under Wine is chance."""
    with _port_with("reset:phase=before-request,times=always") as address:
        return {_meet_reset(address, reveal) for _ in range(1 if reveal else 3)}.pop()


def _meet_reset(address: tuple[str, int], reveal: bool) -> str:
    with socket.create_connection(address, victim.PATIENCE) as client:
        try:
            client.sendall(b".")
            client.recv(1)
            if reveal:
                sockets.reveal_reset(client)
        except ConnectionResetError as error:
            return name_error(error)
    raise Unsupported("a reader may see a reset as a clean close")
