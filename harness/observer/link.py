"""This process's line to the supervisor, and its slots in the shared counts."""

from __future__ import annotations

import _socket
import io
import json
import mmap
import os
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any

from . import wire

TRAINER = '{"role": "trainer"}'
_LONGEST_TRACEBACK = 20_000
#: The environment as it was before the script began.
_GIVEN = dict(os.environ)


class _Link:
    def __init__(self) -> None:
        self.run: dict[str, Any] = json.loads(os.environ[wire.RUN])
        self.lock = threading.RLock()
        # Kept open, so that it still works when the process has run out of descriptors.
        self.socket: Any = None
        self.has_spoken = False
        self.cells: Any = None
        self.slots: dict[str, Any] = {}


_link: _Link | None = None
#: The stamps of source files, by their paths, that are to go with the next message.
sources: dict[str, str] = {}
#: Each framework's way to tell the rank of this process, if it has one.
ranks: list[Callable[[], str | None]] = []


def _own() -> _Link:
    global _link
    if _link is None:
        _link = _Link()
    return _link


def forget() -> None:
    """After a fork: the parent's connection and slots are not ours."""
    global _link
    _link = None


def run() -> dict[str, Any]:
    return _own().run


def is_open() -> bool:
    return _link is not None and _link.has_spoken


def driver() -> int:
    return int(os.environ.get(wire.DRIVER) or os.environ.get(wire.PROGRAM) or 0)


def rank() -> str | None:
    """Launchers set RANK. A script that starts its own ranks tells only its framework."""
    return os.environ.get("RANK") or next(filter(None, (ask() for ask in ranks)), None)


def tell(kind: str, **fields: Any) -> dict[str, Any]:
    """Send a message and wait for the answer, so that the history has it before we go on."""
    link = _own()
    message = {"kind": kind, "pid": os.getpid(), "token": link.run["token"], **fields}
    with link.lock:
        # Any process may list its sources, or ask about a file. That gives it no part in training.
        link.has_spoken |= kind not in ("sources", "change", "refused")
        if sources:
            message["sources"] = dict(sources.popitem() for _ in range(len(sources)))
        # A signal handler may speak while its thread waits for an answer. Each then has a line.
        line, link.socket = link.socket, None
        try:
            if line is None:
                line = _socket.socket()
                line.settimeout(None)
                line.connect(("127.0.0.1", link.run["port"]))
            line.sendall(json.dumps(message, default=repr).encode("ascii") + b"\n")
            answer = b""
            while not answer.endswith(b"\n"):
                part = line.recv(65536)
                if not part:
                    raise ConnectionAbortedError
                answer += part
        except (ConnectionError, BrokenPipeError):
            # With the supervisor gone, nobody would ever stop this process.
            os._exit(70)
        # If a handler raised instead, the answer may yet come, and the line is not used again.
        if link.socket:
            link.socket.close()
        link.socket = line
    result: dict[str, Any] = json.loads(answer)
    return result


def record(event: str, **fields: Any) -> None:
    """Put an event in the history as it is. See `harness.core.history.events`."""
    tell("event", event={"event": event, **fields})


def slot(identity: str, **more: Any) -> tuple[int, Any]:
    """The number and the cells of this process's slot for an identity. See `roles`."""
    link = _link or _own()
    if identity not in link.slots:
        with link.lock:
            if link.cells is None:
                with io.FileIO(link.run["counts"], "r+") as file:
                    link.cells = memoryview(mmap.mmap(file.fileno(), wire.SIZE)).cast("q")
            if identity not in link.slots:
                more["packages"] = [p for p in link.run.get("packages", ()) if p in sys.modules]
                more["variables"] = [k for k, v in os.environ.items() if _GIVEN.get(k) != v]
                more["rank"] = rank()
                more["versions"] = _versions(more["packages"])
                number = tell("join", driver=driver(), **json.loads(identity), **more)["slot"]
                start = number * wire.SLOT
                link.slots[identity] = number, link.cells[start : start + wire.SLOT]
    found: tuple[int, Any] = link.slots[identity]
    return found


def _versions(packages: list[str]) -> dict[str, str]:
    found = {
        name: getattr(sys.modules[name], "__dict__", {}).get("__version__") for name in packages
    }
    found["python"] = sys.version.split()[0]
    return {name: str(version) for name, version in found.items() if version}


def count(event: str) -> dict[str, Any]:
    """An update, a save or a load begins. If a fault is due at it, the answer holds an order."""
    number, cells = slot(TRAINER)
    counter = wire.EVENTS.index(event)
    cells[counter] += 1
    due = cells[counter] >= cells[wire.MARKS + counter]
    return tell("due", slot=number, event=event) if due else {}


def summary_of(error: BaseException | None) -> str | None:
    """None for no error, and for a request to exit or to cancel."""
    return describe(error)["summary"] if isinstance(error, Exception) else None


def describe(error: BaseException) -> dict[str, str]:
    text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    if len(text) > _LONGEST_TRACEBACK:
        half = _LONGEST_TRACEBACK // 2
        text = f"{text[:half]}\n...\n{text[-half:]}"
    summary = traceback.format_exception_only(type(error), error)[0].strip().splitlines()[0]
    return {"summary": summary[:300], "text": text}
