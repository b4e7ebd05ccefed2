"""What follows the end of a run: its root cause, its restart trials, and the script's shutdown."""

from __future__ import annotations

import contextlib
import functools
import os
import queue
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import psutil

from harness.core.history import events
from harness.core.judge.table import PASSED, Judgement
from harness.frameworks.outside import known
from harness.run.recorder import LOG
from harness.run.supervisor import postmortem, restart_trials
from harness.run.supervisor.inbox import Inbox, in_background
from harness.run.supervisor.parts import TICK, Parts
from harness.system import native

T = TypeVar("T")

#: How long a script may take to stop, once asked, before its shutdown counts as hung.
_SHUTDOWN = 10.0
#: And how long a save that is under way at the end is waited for, so as not to tear it.
_SAVING = 10.0
_HUNG = ("stalled", "starved", "degraded")


def wind_up(parts: Parts, judgement: Judgement) -> None:
    log, workload, saves = parts.recorder.folder / LOG, parts.workload, parts.saves
    _find_cause(parts, judgement, log)
    await_saves(parts)
    if parts.is_cut_short or workload is None:
        return
    size, serve = log.stat().st_size, functools.partial(_serve_briefly, parts)
    if not restart_trials.compare_and_try(judgement, parts.snapshots, workload, saves, serve):
        # A user's script may have work to save. Of our own, only a hang is worth waiting to see.
        worth_waiting = parts.plan.workload.command or judgement.verdict in _HUNG
        if not (workload.child.poll() is None and worth_waiting):
            return
        _shut_down(parts, parts.watch.drivers.target() or psutil.Process(workload.child.pid))
    native.end_descendants(os.getpid())
    _move_tail(log, size, log.with_name("shutdown.log"))


def await_saves(parts: Parts) -> None:
    parts.dispatcher.catch_up()
    limit = time.monotonic() + _SAVING
    while parts.plan.workload.command and parts.saves.under_way() and time.monotonic() < limit:
        parts.dispatcher.serve(TICK)


def _find_cause(parts: Parts, judgement: Judgement, log: Path) -> None:
    recorder, evidence = parts.recorder, parts.evidence
    parts.watch.runners.note_hangs()
    dead = [slot.pid for slot in parts.counts.slots if slot.gone and not slot.may_leave]
    for framework in known():
        for title, text in framework.last_words(parts.scratch, list(dict.fromkeys(dead))):
            recorder.note(title, text)
    # A process that we do not watch shows its death only by its effects.
    struck = any(fault.family in ("process", "job") for fault in evidence.faults)
    died = bool(dead) or struck or judgement.verdict not in ("recovered", PASSED)
    usual = evidence.control.last(events.Cause) if evidence.control else None
    if cause := _await(parts, lambda: postmortem.examine(log, recorder.landmarks, died, usual)):
        recorder.record(cause)


def _serve_briefly(parts: Parts) -> bool:
    """False if the run has been cut short."""
    parts.dispatcher.serve(TICK / 2)
    return not parts.is_cut_short


def _await(parts: Parts, work: Callable[[], T]) -> T | None:
    """Do it on another thread, while this one answers. None if the run is cut short."""
    answers: Inbox = queue.SimpleQueue()
    results: list[T] = []
    in_background(answers, work, results.append)
    while not (results or parts.is_cut_short):
        parts.dispatcher.serve(0)
        with contextlib.suppress(queue.Empty):
            done: Any = answers.get(timeout=TICK)
            done()
    return next(iter(results), None)


def _shut_down(parts: Parts, driver: psutil.Process) -> None:
    start = time.monotonic()
    # One that has raised is already on its way out.
    if driver.pid not in parts.watch.lives.uncaught:
        with contextlib.suppress(psutil.Error):
            native.ask_to_exit(driver)
    parts.saves.let_begin()
    limit = start + _SHUTDOWN
    while native.is_alive(driver) and time.monotonic() < limit and not parts.is_cut_short:
        parts.dispatcher.serve(TICK)
    if parts.is_cut_short:
        await_saves(parts)
    else:
        seconds = round(time.monotonic() - start, 2)
        parts.recorder.record(events.Shutdown(native.is_alive(driver), seconds))


def _move_tail(log: Path, size: int, other: Path) -> None:
    """What a script says as we stop it is no part of how it failed."""
    if log.stat().st_size > size:
        with log.open("r+b") as source, other.open("wb") as target:
            source.seek(size)
            shutil.copyfileobj(source, target)
            source.truncate(size)
