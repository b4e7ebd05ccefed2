"""Restart trials on a control's crash images. The first shows which files are checkpoints."""

from __future__ import annotations

import concurrent.futures
import functools
import itertools
import os
import statistics
import threading
from collections.abc import Callable
from pathlib import Path

from harness.core import shapes
from harness.core.evidence import Evidence
from harness.core.faults import parse_fault
from harness.core.history import events
from harness.core.judge.table import PASSED
from harness.core.plan import Plan, RestartTrial, own_folder
from harness.core.roles import Save
from harness.explore.outcomes import Restart
from harness.explore.saving import Image, Log, named
from harness.files import images, journal
from harness.files.changes import is_under
from harness.run import stored
from harness.run.client.controls import Control

#: In a control's folder: the histories and the logs of its trials.
FOLDER = "restarts"

#: One more save is waited for only if the script saves at least so often.
_LONGEST_WAIT = 15.0
#: A trial may take so many times as long as the control did, and so many seconds more.
_SLOWER, _MARGIN = 3, 15.0
#: Restarts that are to show whether runs can overlap train for so many seconds.
_OVERLAP = 1.0

_numbers = itertools.count(1)


@functools.lru_cache(maxsize=4)
def log_of(control: Path) -> Log:
    folder = control / images.FOLDER
    kept = {int(file.name) for file in folder.glob("[0-9]*")}
    return Log(journal.read(folder), str(own_folder(control)), kept)


def lack_of(control: Control) -> str | None:
    """Why no restart can be tried on this control's files."""
    made = [path for save in log_of(control.folder).saves for path in save.made.values()]
    writable = [root for each in control.evidence.all(events.Protected) for root in each.writable]
    if shared := [path for path in made if is_under(path, writable)]:
        return f"it saves to {shared[0]}, which --writable makes a real file"
    return None if made else "it was not seen to write a file while it trained"


def is_in_doubt(plan: Plan, control: Control) -> bool:
    """Whether it takes a restart to know which of the control's files matter to this plan."""
    faults, known = [parse_fault(text) for text in plan.experiment.faults], control.evidence
    strikes_a_save = any(fault.on == "save" for fault in faults)
    others = (f.after == "save" or f.family in ("job", "storage") for f in faults)
    if not (plan.workload.command and (strikes_a_save or plan.experiment.restart or any(others))):
        return False
    if known.plan.measured.checkpoints or _declares_its_saves(known) or lack_of(control):
        return False
    kinds = {save.shapes for save in log_of(control.folder).saves}
    written = frozenset().union(*kinds)
    observed = [_shapes_of(save, control) for save in known.saves_of_training()]
    if not all(any(_holds(own, name) for own in observed) for name in written):
        return True
    units = set().union(*observed)
    return len(units) > 1 and (strikes_a_save or len(set(observed)) > 1)


def _declares_its_saves(control: Evidence) -> bool:
    """A framework whose algorithms are seen also says where each save begins and ends."""
    return bool(control.algorithms)


def _shapes_of(save: Save, control: Control) -> frozenset[str]:
    own = str(own_folder(control.folder))
    return frozenset(shapes.shape(named(os.path.realpath(path), own)) for path in save.paths)


def _holds(own: frozenset[str], name: str) -> bool:
    return is_under(name, own)


class Restarts:
    """Any thread may ask."""

    def __init__(
        self,
        plan: Plan,
        control: Control,
        carry_out: Callable[[Plan, Path], stored.History],
        interrupt: Callable[[], None],
    ) -> None:
        self.control, self.log = control, log_of(control.folder)
        self._plan = plan.control().changed(
            name="restart",
            resume=plan.experiment.resume,
            progress=control.evidence.plan.measured.progress,
        )
        self._carry_out, self._lock = carry_out, threading.Lock()
        self._interrupt = interrupt
        self._whole: Restart | None = None

    def whole(self) -> Restart:
        """The restart on files that no crash has touched."""
        with self._lock:
            self._whole = self._whole or self.on(self.log.whole_image(), saves=False)
            return self._whole

    def side_by_side(self, count: int, anew: bool = False) -> list[Restart]:
        """So many restarts at once, on whole files or else on none. They last, so as to overlap."""
        image, seconds = {} if anew else self.log.whole_image(), _OVERLAP * (count > 1)
        with concurrent.futures.ThreadPoolExecutor(count) as pool:
            started = [pool.submit(self.on, image, False, seconds) for _ in range(count)]
            try:
                made = [each.result() for each in started]
            except KeyboardInterrupt:
                self._interrupt()
                raise
        if not anew:
            self._whole = min(made, key=lambda each: each.verdict.verdict != PASSED)
        return made

    def read_shapes(self) -> set[str]:
        """None at all unless it went on to train."""
        whole = self.whole()
        trains = whole.verdict.verdict == PASSED
        return self.log.read_shapes(whole.image, whole.read) if trains else set()

    def roles(self) -> dict[str, str]:
        if _declares_its_saves(self.control.evidence):
            return {}
        read = self.read_shapes()
        observed = any(_holds(own, name) for own in self._observed() for name in read)
        return self.log.roles(read, observed)

    def contradict_the_control(self) -> bool:
        """Whether it missed the checkpoints, or counted other files as saves."""
        roles = self.roles()
        unread = (all(roles.get(name) == shapes.UNREAD for name in own) for own in self._observed())
        return shapes.MISSED in roles.values() or any(unread)

    def _observed(self) -> set[frozenset[str]]:
        saves = self.control.evidence.saves_of_training()
        return {_shapes_of(save, self.control) for save in saves}

    def on(self, image: Image, saves: bool, seconds: float = 0.0) -> Restart:
        """With `saves`, it has to save once more, if that does not take long."""
        known, folder = self.control.evidence, self.control.folder.resolve()
        images.write(path := folder / images.FOLDER / f"image-{next(_numbers)}", [*image.values()])
        first, update = known.first_step or 0.0, known.first(events.Updates)
        wait = self._time_between_saves() if saves else None
        needs = max(0.0, update.t - first if update else 0.0) + (wait or 0.0)
        startup, patience = (_SLOWER * seconds + _MARGIN for seconds in (first, needs))
        trial = RestartTrial(
            image=str(path),
            startup=startup + (self._plan.experiment.deadline or 0.0),
            patience=patience,
            updates=update is not None,
            saves=wait is not None,
            seconds=seconds,
        )
        plan = self._plan.changed(trial=trial, checkpoints=self.roles() if saves else {})
        done = self._carry_out(plan, folder / FOLDER)
        return Restart(image, done.evidence, str(own_folder(done.folder)))

    def _time_between_saves(self) -> float | None:
        read, log = self.read_shapes(), self.log
        times = [log.operations[s.places[0]].t for s in log.saves if not s.shapes.isdisjoint(read)]
        usual = statistics.median([b - a for a, b in zip(times, times[1:])] or [_LONGEST_WAIT + 1])
        return usual if usual <= _LONGEST_WAIT else None
