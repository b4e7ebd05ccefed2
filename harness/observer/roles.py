"""Which runner an env call is made for.

A seat is described by a line of JSON. The supervisor gives it its name.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

from . import link, wire, workers

SERVER = '{"role": "server"}'


class _Thread(threading.local):
    #: Set while a framework works for one of several runners in this process.
    seat: str | None = None
    #: Set while a framework builds a runner, or tries an env out.
    building = False
    #: The env whose call is being counted, and how many calls have been.
    inside: Any = None
    calls = 0
    #: What its env last returned, where snapshots are taken.
    returned: Any = None
    #: The cells in which it last counted.
    cells: Any = None
    #: Set while a save of its own may not be over, to be called when it goes back to training.
    moves_on: Callable[[], None] | None = None


thread = _Thread()
#: The launch that this process is part of, if an env started it. See `simulators`.
launch: str | None = None
_own: str | None = None
#: Set once a framework is in use that places every runner. Any other env is only being tried out.
_all_placed = False


def inherit() -> None:
    global _own, launch
    launch = os.environ.get(wire.LAUNCH)
    _own = SERVER if os.environ.get(wire.ROLE) == "server" else os.environ.get(wire.SEAT)


def occupy(seat: str) -> None:
    """This whole process, and any that it starts, works for that seat."""
    global _own
    _own = os.environ[wire.SEAT] = seat


def place_all() -> None:
    global _all_placed
    _all_placed = True


def is_placed() -> bool:
    """Whether a framework has said which runner this thread works for."""
    return bool(thread.seat or _own)


def current(event: str) -> str | None:
    seat = thread.seat or _own
    if seat is not None:
        return seat
    if _all_placed:
        return None
    # The parent of a vector env builds one just to read its spaces.
    return None if event == "create" and os.getpid() == link.driver() else workers.seat()


@contextlib.contextmanager
def working_for(seat: str | None, building: bool) -> Iterator[None]:
    before = thread.seat, thread.building
    thread.seat, thread.building = seat or thread.seat, building or thread.building
    try:
        yield
    finally:
        thread.seat, thread.building = before
