"""Says what each run is doing: on a line that changes in a terminal, and line by line elsewhere."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

import rich.progress

from harness.core.evidence import Evidence
from harness.core.history import Event, events
from harness.core.judge import awaited
from harness.core.plan import Plan
from harness.report import terminal
from harness.report.text import printable

_REFRESH = 1.0
#: In a log, a run is heard of at least this often.
SILENCE = 15.0


class _Followed:
    """One cell, whose runs come one after another."""

    def __init__(self, label: str, task: rich.progress.TaskID) -> None:
        self.subject, self.task = label, task
        self.evidence: Evidence | None = None
        self.began = self.heard = time.monotonic()

    def status(self) -> str:
        if self.evidence is None:
            return f"{self.subject}: waiting for its turn, or for the fault-free control"
        now = time.monotonic() - self.began
        words, until = awaited.of(self.evidence, now)
        left = f", at most {until - now:.0f} s more" if until and until > now + 1 else ""
        return f"{self.subject}: {words}{left} ({self.evidence.steps.total} steps)"


class Progress:
    def __init__(self) -> None:
        self._console = terminal.console(stderr=True)
        self._live = rich.progress.Progress(
            rich.progress.SpinnerColumn("line"),
            rich.progress.TimeElapsedColumn(),
            rich.progress.TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            disable=not self._console.is_terminal,
        )
        self._lock, self._over = threading.Lock(), threading.Event()
        self._followed: list[_Followed] = []
        self._ticker = threading.Thread(target=self._tick, daemon=True)

    def __enter__(self) -> Progress:
        if not self._live.disable:
            self._live.start()
        self._ticker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def end(self) -> None:
        self._over.set()
        self._ticker.join()
        if not self._live.disable:
            self._live.stop()

    def say(self, line: str) -> None:
        self._console.print(printable(line), soft_wrap=True)

    @contextlib.contextmanager
    def following(self, label: str, named: bool = False) -> Iterator[Callable[[Event], None]]:
        """A `named` label already says what kind of run it is."""
        cell = _Followed(label, self._live.add_task(printable(f"{label}: starting"), total=None))

        def follow(event: Event) -> None:
            with self._lock:
                if isinstance(event, events.Run):
                    cell.subject = label + _aside(event.plan) * (not named)
                    cell.evidence, cell.began = Evidence.of([event]), time.monotonic()
                    self._log(cell, f"{cell.subject}: starting")
                elif cell.evidence:
                    cell.evidence.add(event)
                    if isinstance(event, events.Fired) and not cell.evidence.firings[1:]:
                        self._log(cell, f"{cell.subject}: {event.proof}")

        with self._lock:
            self._followed.append(cell)
        try:
            yield follow
        finally:
            with self._lock:
                self._followed.remove(cell)
                self._live.remove_task(cell.task)

    def _tick(self) -> None:
        while not self._over.wait(_REFRESH):
            with self._lock:
                for cell in self._followed:
                    if not self._live.disable:
                        self._live.update(cell.task, description=printable(cell.status()))
                    elif time.monotonic() > cell.heard + SILENCE:
                        self._log(cell, cell.status())

    def _log(self, cell: _Followed, line: str) -> None:
        cell.heard = time.monotonic()
        if self._live.disable:
            self.say(line)


def _aside(plan: Plan) -> str:
    if plan.experiment.faults:
        return ", advice" if plan.name.startswith("advice for ") else ""
    first = plan.reach.adds_hold or not plan.compares
    return ", fault-free control" if first else ", a longer control, to see as far as the run went"
