"""Knows which process is the driver, as one follows another. See `harness.observer.lifetime`."""

from __future__ import annotations

import contextlib
import os

import psutil

from harness.core.history import events
from harness.observer import wire
from harness.run.recorder import Recorder
from harness.run.supervisor import messages
from harness.run.supervisor.counts import process_of
from harness.run.supervisor.inbox import Handler
from harness.run.supervisor.lives import Followed, Lives
from harness.system import native

#: How long a Python of the script's may run before we conclude that it has no observer.
_SILENCE = 10.0
_UNOBSERVED = (
    "no Python of the script's loaded the observer: install rl4rs-harness in that Python, or have "
    'the script keep PYTHONPATH first, as in PYTHONPATH="$PYTHONPATH:mine"'
)


class Drivers:
    def __init__(self, recorder: Recorder, lives: Lives) -> None:
        self._recorder, self._lives = recorder, lives
        self._observed = False
        self._pythons: set[psutil.Process] = set()
        self._searched_at = 0.0
        #: The latest Python to be started by no other Python, unless it is a known launcher.
        self.outermost: psutil.Process | None = None

    def handlers(self) -> list[Handler]:
        return [self._started, self._driver, self._launcher]

    def follow(self, pid: int) -> None:
        if pid and all(life.pid != pid for life in self._all()) and process_of(pid):
            self._lives.begin("driver", "driver", pid, 0, pid)

    def training(self) -> list[Followed]:
        lives = self._recorder.evidence.others
        return [life for life in self._all() if lives[life.number].trains]

    def is_one(self, pid: int) -> bool:
        return any(life.pid == pid for life in self._all())

    def target(self, pid: int | None = None) -> psutil.Process | None:
        """The driver that a fault strikes, at a call of a runner whose driver is `pid`."""
        training = self.training()
        # Several programs that each step an env are the workers of the one that started them.
        if len(training) > 1 and self.outermost and native.is_alive(self.outermost):
            return self.outermost
        drivers = [life for life in training if life.pid == pid] or training or self._all()
        return drivers[-1].process if drivers else None

    def look_for_unobserved(self, now: float) -> None:
        """Rather than let a script that we cannot see train until the limit on start-up."""
        if self._observed or now < self._searched_at + _SILENCE:
            return
        found = set()
        for process in native.descendants(os.getpid()):
            with contextlib.suppress(psutil.Error):
                environ = process.environ()
                ours = wire.RUN in environ and wire.ROLE not in environ
                if ours and process.name().lower().startswith("python"):
                    found.add(process)
        if found & self._pythons:
            self.report_if_unobserved()
        self._pythons, self._searched_at = found, now

    def report_if_unobserved(self) -> None:
        if not self._observed:
            self._recorder.record(events.Obstacle(_UNOBSERVED))

    def _all(self) -> list[Followed]:
        return [life for life in self._lives.present if life.role == "driver"]

    def _started(self, message: messages.Started) -> None:
        self._observed, self.outermost = True, process_of(message.pid)

    def _driver(self, message: messages.Driver) -> None:
        self.follow(message.pid)

    def _launcher(self, message: messages.Launcher) -> None:
        self.outermost = None
        self._lives.end_process(message.pid, "left")
