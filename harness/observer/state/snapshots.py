"""Takes snapshots of all that a script can reach, just before an env step or an update.

They are taken at the first of those, at the first after each save, and now and then in between. The
time between them grows with the age of the process, so that a young one shows how its values move.
"""

from __future__ import annotations

import math
import os
import threading
import time
from typing import Any

from .. import link, roles, wire
from . import trial, values
from .variables import Walk

#: The next snapshot is due after this share of the process's age, and so many times its cost.
_AGE_SHARE, _TIMES_ITS_COST = 0.15, 20
#: Beyond its first seconds, each of the two sorts may take one part in so many of the time.
_PARTS, _FIRST_SECONDS = 250, 0.15
#: After a start or a save, one more is taken when so many updates, or else steps, have followed.
_LATER_UPDATES, _LATER_STEPS = 2, 64


class _Process:
    def __init__(self) -> None:
        #: The thread whose frames are walked: the one that updates, or else the driver's first.
        self.thread: int | None = None
        self.steps = self.updates = 0
        self.began = self.due = 0.0
        #: The processor's seconds that samples have taken, and that all the others have.
        self.spent = {True: 0.0, False: 0.0}
        #: Why the next one is due at once; and the counts from which a `later` one is awaited.
        self.moment: str | None = "start"
        self.since: tuple[int, int] | None = None


_process = _Process()
#: Whether env steps are of interest. The driver's are, and those of workers if they save.
at_steps = False
_is_on = False


def install() -> None:
    global at_steps, _is_on
    at_steps = _is_on = link.run()["snapshots"] is not None
    if _is_on:
        trial.install()


def forget() -> None:
    global _process, at_steps
    _process, at_steps = _Process(), _is_on


def before_save() -> None:
    """A save of this process is about to begin."""
    trial.before_save()


def saved() -> None:
    """A save of this process has just become whole."""
    _process.moment = _process.moment or "save"


def before_step() -> None:
    global at_steps
    if _process.thread is None:
        if link.run()["snapshots"]["in workers"]:
            _process.thread = threading.get_ident()
        elif os.getpid() != link.driver():
            at_steps = False
        elif threading.current_thread() is threading.main_thread():
            _process.thread = threading.get_ident()
    if _process.thread == threading.get_ident():
        _progress()
        _process.steps += 1


def before_update() -> None:
    global _process
    if not _is_on:
        return
    if _process.thread != threading.get_ident() and not _process.updates:
        _process = _Process()
        _process.thread = threading.get_ident()
    if _process.thread == threading.get_ident():
        _progress()
        _process.updates += 1


def _progress() -> None:
    own, now = _process, time.monotonic()
    if trial.is_on:
        trial.progress(own.steps + own.updates)
        return
    if own.moment == "save":
        trial.keep_if_asked()
    later = own.since is not None and (
        own.updates >= own.since[1] + _LATER_UPDATES
        if link.run()["snapshots"]["updates"]
        else own.steps >= own.since[0] + _LATER_STEPS
    )
    moment = own.moment or ("later" if later else "sample" if now >= own.due else None)
    if moment is None:
        return
    own.began, own.moment = own.began or now, None
    own.since = own.since if moment == "sample" else None
    # Samples have an allowance of their own, so that they leave the time for those at saves.
    is_sample = moment == "sample"
    if own.spent[is_sample] > _FIRST_SECONDS + (now - own.began) / _PARTS:
        own.due = max(own.due, now + _AGE_SHARE * (now - own.began) * is_sample)
        return
    if moment in ("start", "save"):
        own.since = own.steps, own.updates
    start = time.thread_time()
    _tell(moment)
    own.spent[is_sample] += (cost := time.thread_time() - start)
    own.due = now + max(_AGE_SHARE * (now - own.began), _TIMES_ITS_COST * cost)


def _tell(moment: str) -> None:
    walk, found, unread = Walk(), {}, []
    observed = _observation()
    for variable in walk:
        try:
            sample = values.sample_of(variable.value)
        except Exception:
            # What we do not understand is no reason to break its training.
            unread.append(variable.name)
            continue
        if sample and all(map(math.isfinite, sample[1])):
            shown = observed and _are_close(sample[1], observed)
            found[variable.name] = [*sample, "env" if shown else variable.within]
    cells = roles.thread.cells
    link.tell(
        "snapshot",
        moment=moment,
        place=trial.place(),
        variables=found,
        unread=unread[:8] + ["objects beyond the first 3,000"] * walk.is_cut,
        resets=cells[wire.EVENTS.index("reset")] if cells else 0,
        files=walk.files,
    )


def _observation() -> list[float] | None:
    """What the env last returned. A variable that holds it is part of the episode under way."""
    result: Any = roles.thread.returned
    try:
        sample = values.sample_of(result[0] if type(result) is tuple else result)
    except Exception:
        return None
    return sample[1] if sample and sample[0] == values.ARRAY else None


def _are_close(one: list[float], other: list[float]) -> bool:
    pairs = zip(one, other)
    return len(one) == len(other) and all(math.isclose(a, b, rel_tol=1e-6) for a, b in pairs)
