"""Takes snapshots of all that a script can reach, just before an env step or an update.

They are taken at the first of those, at the first after any process has begun a save, and now and
then in between. The time between them grows with the age of the process, so that a young one shows
how its values move. Each is followed by a `later` one, which shows how far they move in an update.
"""

from __future__ import annotations

import contextlib
import io
import math
import mmap
import os
from threading import current_thread, get_ident, main_thread
from time import monotonic, thread_time
from typing import Any

from .. import link, roles
from . import episodes, keeping, trial, values
from .variables import Walk

#: The next snapshot is due after this share of the process's age, and so many times its cost.
_AGE_SHARE, _TIMES_ITS_COST = 0.2, 20
#: Beyond its first seconds, each of the two sorts may take one part in so many of the time.
_PARTS, _FIRST_SECONDS = 600, 0.15
#: So many of each sort are taken whatever they cost, as fewer would show nothing.
_FEWEST = 16
#: The clock is read after the steps of so many seconds, at the pace so far, or after so many.
_LONGEST_QUIET, _MOST_QUIET = 0.05, 256
#: The `later` one is taken when so many updates, or else steps, have followed.
_LATER_UPDATES, _LATER_STEPS = 2, 64
#: So many of a save's first bytes are searched for so many of an array's first values.
_SEARCHED_BYTES, _SEARCHED_VALUES = 2**20, 4
#: What is told of these kinds of value beside their numbers.
_TEXTS = {
    values.LABEL: values.text_of,
    values.SIZE: values.key_type_of,
    values.ARRAY: values.dtype_of,
}


class _Process:
    def __init__(self) -> None:
        #: The thread whose frames are walked: the one that updates, or else the first that steps.
        self.thread: int | None = None
        #: In a worker that only steps, nothing but the envs holds what lasts.
        self.only_envs = False
        #: Where env steps were left out at the start, they are to the end.
        self.only_updates = False
        self.steps = self.updates = self.taken = 0
        self.began = self.due = 0.0
        #: Until it has made so many steps, or updates, only a save can call for a snapshot.
        self.quiet_steps = self.quiet_updates = 0
        #: The saves that had begun when it last looked. None before its first step or update.
        self.saves: int | None = None
        #: Whether this thread began the last of them, so that it has made no update since.
        self.saved_itself = False
        self.has_notice = self.has_saved = self.has_ended_an_episode = False
        #: Whether it has read a file that this run wrote, and whether it stepped before that.
        self.has_loaded = self.loads_late = False
        #: The files of its last whole save.
        self.saved_paths: list[str] = []
        #: The processor's seconds that the samples have taken, and that all the others have.
        self.spent = {"sample": 0.0, "save": 0.0}
        self.counts = {"sample": 0, "save": 0}
        #: The snapshot that awaits its `later` one: its number, its sort, and the counts then.
        self.awaiting: tuple[int, str, int, int] | None = None


_process = _Process()
#: Whether env steps are of interest.
at_steps = False
_settings: dict[str, Any] = {}
#: One number, which all the processes of the run share.
_saves_begun: Any = [0]


def install() -> None:
    global at_steps, _saves_begun
    _settings.update(link.run()["snapshots"] or {})
    if at_steps := bool(_settings):
        with io.FileIO(keeping.path_of("saves"), "r+") as file:
            _saves_begun = memoryview(mmap.mmap(file.fileno(), 8)).cast("q")
        trial.install()


def forget() -> None:
    global _process
    _process = _Process()
    episodes.forget()


def before_save() -> None:
    """A save of this process is about to begin."""
    trial.before_save()
    _process.saved_itself, _process.has_saved = _process.thread == get_ident(), True
    _saves_begun[0] += 1


def before_load() -> None:
    """A script may try its env, or collect data, before it loads. Training begins after that."""
    global _process
    own = _process
    if own.steps and not (own.has_loaded or own.has_saved or own.updates or own.only_envs):
        _process = _Process()
        _process.loads_late = True
    _process.has_loaded = True


def before_last_save() -> None:
    """The job has been given notice, so no step or update may follow this save."""
    own = _process
    if own.thread == get_ident() and not (own.has_notice or trial.is_on):
        own.has_notice = True
        _take(own, "sample", "save")


def after_save(paths: list[str]) -> None:
    _process.saved_paths = paths


def after_reset() -> None:
    """The second episode begins with a snapshot, as there may be too few to come upon another."""
    own = _process
    if own.steps and not (own.has_ended_an_episode or trial.is_on):
        own.has_ended_an_episode, own.quiet_steps, own.due = True, 0, monotonic()


def before_step() -> None:
    own = _process
    if own.steps < own.quiet_steps and own.saves == _saves_begun[0]:
        own.steps += 1
        return
    if trial.awaits_a_load() and not own.has_loaded:
        return
    if own.thread is None and (_settings["in workers"] or current_thread() is main_thread()):
        own.thread = get_ident()
        own.only_envs = not (_settings["in workers"] or os.getpid() == link.driver())
    if own.thread == get_ident() and not own.only_updates:
        _progress(own, is_a_step=True)
        own.steps += 1


def before_update() -> None:
    global _process
    own = _process
    if own.updates < own.quiet_updates and own.saves == _saves_begun[0]:
        own.updates += 1
        return
    if not _settings:
        return
    if _process.only_envs or (_process.thread != get_ident() and not _process.updates):
        _process = _Process()
        _process.thread, _process.only_updates = get_ident(), True
    if _process.thread == get_ident():
        _progress(_process, is_a_step=False)
        _process.updates += 1


def _progress(own: _Process, is_a_step: bool) -> None:
    if own.saves is None:
        own.began, own.saves = monotonic(), _saves_begun[0]
        _take(own, "start", "save")
    elif own.saves != _saves_begun[0]:
        own.saves = _saves_begun[0]
        keeping.keep_if_asked()
        _take(own, "save", "save")
        own.saved_itself = False
    # Where it steps, the others are all taken at a step, so that they show one place in its loop.
    elif is_a_step or not own.steps:
        if own.awaiting and _has_come_later(own, *own.awaiting[2:]):
            _take(own, "later", own.awaiting[1])
        elif monotonic() >= own.due and (moment := _moment_of_a_sample(own)):
            _take(own, moment, "sample")
    if trial.is_on:
        trial.progress(own.steps, own.updates, is_a_step)
    # The wait is turned into counts, so that most steps need not read the clock.
    now = monotonic()
    wait = 0.0 if trial.is_on or own.awaiting else min(own.due - now, _LONGEST_QUIET)
    share = wait / (now - own.began + _LONGEST_QUIET)
    own.quiet_steps = own.steps + int(min(share * own.steps, _MOST_QUIET))
    own.quiet_updates = own.updates + int(min(share * own.updates, _MOST_QUIET))


def _has_come_later(own: _Process, steps: int, updates: int) -> bool:
    if _settings["updates"] and not own.only_envs:
        return own.updates >= updates + _LATER_UPDATES
    return own.steps >= steps + _LATER_STEPS


def _moment_of_a_sample(own: _Process) -> str | None:
    """It waits a while for an episode to begin, when what belongs to one is as at the start."""
    if not (roles.thread.cells and own.steps):
        return "sample"
    if episodes.is_beginning():
        return "episode"
    return "sample" if monotonic() > own.due + _AGE_SHARE * (own.due - own.began) else None


def _take(own: _Process, moment: str, sort: str) -> None:
    follows, now = own.awaiting and own.awaiting[0], monotonic()
    if sort == "save" or moment == "later":
        own.awaiting = None
    # Samples have an allowance of their own, so that they leave the time for those at saves.
    own.counts[sort] += 1
    allowance = _FIRST_SECONDS + (now - own.began) / _PARTS
    if own.counts[sort] > _FEWEST and own.spent[sort] > allowance:
        own.due = now + _AGE_SHARE * (now - own.began) if sort == "sample" else own.due
        return
    own.taken += 1
    if moment != "later" and not own.awaiting:
        own.awaiting = own.taken, sort, own.steps, own.updates
    if trial.is_on:
        own.due = math.inf
        trial.reached(moment, own.steps + own.updates)
        return
    start = thread_time()
    _tell(own, moment, follows if moment == "later" else None)
    own.spent[sort] += (cost := thread_time() - start)
    if moment != "later":
        own.due = now + max(_AGE_SHARE * (now - own.began), _TIMES_ITS_COST * cost)


def _tell(own: _Process, moment: str, follows: int | None) -> None:
    walk, found = Walk(), {}
    observed = episodes.observation()
    # Where updates are seen, so are the weights.
    saved = _saved_bytes(own) if moment == "save" and not _settings["updates"] else b""
    for variable in list(walk):
        if own.only_envs and variable.within != "env":
            continue
        try:
            sample = values.sample_of(variable.value)
            text = _text_of(variable.value, sample[0], walk) if sample else ""
            is_a_container = sample and values.container_of(variable.value)
            is_large = is_a_container and variable.is_too_large
            contents = is_large and not variable.alias and values.contents_of(variable.value)
            is_told_whole = is_a_container and not is_large and moment == "save"
            items = values.as_json(variable.value) if is_told_whole else ""
        except Exception:
            # What we do not understand is no reason to break its training.
            walk.unread.append(variable.name)
            continue
        if sample:
            within = "observation" if _are_close(sample[1], observed) else variable.within
            within = within or "checkpoint" * _is_among(variable.value, saved)
            found[variable.name] = [*sample, within, variable.alias, text, items]
        elif variable.alias:
            found[variable.name] = [values.OBJECT, [], variable.within, variable.alias]
        if contents:
            found[f"{variable.name}[:]"] = [*contents, variable.within]
    link.tell(
        "snapshot",
        moment=moment,
        number=own.taken,
        follows=follows,
        progress=own.steps + own.updates,
        saved_itself=own.saved_itself and moment == "save",
        place=keeping.place(),
        only_envs=own.only_envs,
        variables=found,
        unread=walk.unread[:8] + ["the objects that are furthest from the script"] * walk.is_cut,
        resets=episodes.resets(),
        is_in_an_episode=episodes.is_under_way(),
        observation=observed,
        loads_late=own.loads_late,
        scopes=walk.scopes,
        files=walk.files,
    )


def _text_of(value: Any, kind: str, walk: Walk) -> str:
    if kind == values.OPTIMIZER:
        return walk.name_of(values.first_parameter_of(value))
    return _TEXTS[kind](value) if kind in _TEXTS else ""


def _saved_bytes(own: _Process) -> bytes:
    data = b""
    for path in own.saved_paths:
        with contextlib.suppress(OSError), io.FileIO(path) as file:
            data += file.read(_SEARCHED_BYTES - len(data))
    return data


def _is_among(value: Any, saved: bytes) -> bool:
    """Pickle and numpy's own formats hold an array's bytes as they are."""
    if not (saved and values.dtype_of(value)):
        return False
    first = value.flat[:_SEARCHED_VALUES]
    return first.dtype.kind == "f" and bool(first.any()) and first.tobytes() in saved


def _are_close(one: list[float], other: list[float]) -> bool:
    if not len(one) == len(other) > 1:
        return False
    return all(math.isclose(a, b, rel_tol=1e-6) for a, b in zip(one, other))
