"""Writes the two files that a run leaves: its history and its log."""

from __future__ import annotations

import datetime
import importlib.metadata
import os
import time
from pathlib import Path
from typing import Any

from harness.core import history
from harness.core.evidence import Evidence
from harness.core.history import Event, events
from harness.core.plan import Plan

HISTORY = "history.jsonl"
LOG = "output.log"


class Recorder:
    """Each event is on disk, and in `evidence`, by the time that `record` returns."""

    def __init__(self, folder: Path, plan: Plan, **header: Any) -> None:
        self.folder = folder
        self._start = time.monotonic()
        self._last = 0.0
        self._history = (folder / HISTORY).open("wb", buffering=0)
        #: The workload writes here too.
        self.log = (folder / LOG).open("ab", buffering=0)
        #: The size of the log at each firing, and at each of our own notes.
        self.landmarks: list[int] = []
        started = datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds")
        version = importlib.metadata.version("rl4rs-harness")
        run = events.Run(plan, rules=2, started=started, version=version, **header)
        self._history.write(history.encode(run))
        self.evidence = Evidence.of([run])

    def clock(self) -> float:
        """The seconds since the run began. Any thread may ask."""
        return round(time.monotonic() - self._start, 6)

    def now(self) -> float:
        """Later than any time before it, so that times alone give the order of events."""
        self._last = round(max(self.clock(), self._last + 2e-6), 6)
        return self._last

    def record(self, event: Event, t: float | None = None) -> None:
        event.t = self.now() if t is None else t
        self._history.write(history.encode(event))
        self.evidence.add(event)
        if isinstance(event, events.Fired):
            self._mark()

    def note(self, line: str, text: str = "") -> None:
        """Add a line of our own to the log, and any text that it introduces."""
        self._mark()
        entry = f"[rl-harness] {line}\n{text.rstrip()}".rstrip() + "\n"
        self.log.write(entry.encode("utf-8", "backslashreplace"))

    def close(self) -> None:
        self._history.close()
        self.log.close()

    def _mark(self) -> None:
        self.landmarks.append(os.fstat(self.log.fileno()).st_size)
