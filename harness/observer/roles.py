"""Which runner an env call is made for.

An identity is a line of JSON that describes a runner. The supervisor gives the runner its name.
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
    identity: str | None = None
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
    _own = SERVER if os.environ.get(wire.ROLE) == "server" else os.environ.get(wire.IDENTITY)


def assume(identity: str) -> None:
    """This whole process, and any that it starts, has that identity."""
    global _own
    _own = os.environ[wire.IDENTITY] = identity


def place_all() -> None:
    global _all_placed
    _all_placed = True


def is_placed() -> bool:
    """Whether a framework has said which runner this thread works for."""
    return bool(thread.identity or _own)


def current(event: str) -> str | None:
    identity = thread.identity or _own
    if identity is not None:
        return identity
    if _all_placed:
        return None
    # The parent of a vector env builds one just to read its spaces.
    return None if event == "create" and os.getpid() == link.driver() else workers.identity()


@contextlib.contextmanager
def working_for(identity: str | None, building: bool) -> Iterator[None]:
    before = thread.identity, thread.building
    thread.identity, thread.building = identity or thread.identity, building or thread.building
    try:
        yield
    finally:
        thread.identity, thread.building = before
