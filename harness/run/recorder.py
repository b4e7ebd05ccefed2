"""Writes the two files that a run leaves: its history and its log. Neither keeps a secret."""

from __future__ import annotations

import datetime
import importlib.metadata
import os
import re
import time
from pathlib import Path
from typing import Any

from harness.core import history
from harness.core.evidence import Evidence
from harness.core.history import Event, codec, events
from harness.core.plan import Plan
from harness.core.secrets import Secrets
from harness.run import masking

HISTORY = "history.jsonl"
LOG = "output.log"

#: A field such as a kind or a role is a word of our own, even if somebody's password is the same.
_NAME = re.compile(r"[a-z_-]+")


class Recorder:
    """Each event is on disk, and in `evidence`, by the time that `record` returns.

    Secrets are masked in both, so that a run is judged the same now and later. Only the plan in
    `evidence` has the real values, as the workload is started from it.
    """

    def __init__(self, folder: Path, plan: Plan, **header: Any) -> None:
        self.folder = folder
        self._start = time.monotonic()
        self._last = 0.0
        self._history = (folder / HISTORY).open("wb", buffering=0)
        #: The workload writes here too.
        self.log = (folder / LOG).open("ab", buffering=0)
        self._secrets = Secrets.of(plan, os.environ)
        self._growing = masking.GrowingFile(folder / LOG, self._secrets)
        #: The size of the log at each firing, and at each of our own notes.
        self.landmarks: list[int] = []
        started = datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds")
        version = importlib.metadata.version("rl4rs-harness")
        header = {
            "rules": 2,
            "started": started,
            "version": version,
            **self._secrets.masked(header),
        }
        self._history.write(history.encode(events.Run(self._secrets.masked_plan(plan), **header)))
        self.evidence = Evidence.of([events.Run(plan, **header)])

    def clock(self) -> float:
        """The seconds since the run began. Any thread may ask."""
        return round(time.monotonic() - self._start, 6)

    def now(self) -> float:
        """Later than any time before it, so that times alone give the order of events."""
        self._last = round(max(self.clock(), self._last + 2e-6), 6)
        return self._last

    def record(self, event: Event, t: float | None = None) -> None:
        event.t = self.now() if t is None else t
        event = self._masked(event)
        self._history.write(history.encode(event))
        self.evidence.add(event)
        if isinstance(event, events.Fired):
            self._mark()

    def note(self, line: str, text: str = "") -> None:
        """Add a line of our own to the log, and any text that it introduces."""
        self._mark()
        entry = f"[rl-harness] {line}\n{text.rstrip()}".rstrip() + "\n"
        self.log.write(self._secrets.masked(entry).encode("utf-8", "backslashreplace"))

    def mask_log(self) -> None:
        """Mask what the workload has written since the last call."""
        self._growing.mask()

    def close(self) -> None:
        """Once the workload has ended."""
        self._history.close()
        self.log.close()
        masking.mask_folder(self.folder, self._secrets)

    def _masked(self, event: Event) -> Event:
        # A control's events were masked when they were recorded.
        if not self._secrets.patterns or isinstance(event, events.Control):
            return event
        fields = codec.as_fields(event)
        names = {k: v for k, v in fields.items() if isinstance(v, str) and _NAME.fullmatch(v)}
        masked = {**self._secrets.masked(fields), **names}
        return event if masked == fields else codec.from_fields(masked) or event

    def _mark(self) -> None:
        self.landmarks.append(os.fstat(self.log.fileno()).st_size)
