"""One exploration from start to end: scouting, the trials within the budget, and the summary."""

from __future__ import annotations

import contextlib
import os
import shutil
import threading
import time
from collections.abc import Collection, Iterator
from pathlib import Path

import attrs
import msgspec

from harness.cli import batch, outputs, resuming
from harness.core.plan import Plan
from harness.core.result import Result
from harness.core.secrets import Secrets
from harness.core.units import show_duration, show_rounded_size
from harness.explore.agenda import Agenda
from harness.explore.findings import WARNING, findings_of
from harness.explore.summary import Summary, described, gate_of
from harness.explore.survey import Survey
from harness.explore.trials import Trial, trials_for
from harness.files import kept
from harness.frameworks.rllib import remedies
from harness.run.client import scouting
from harness.run.client.checker import Checker
from harness.run.client.controls import Control
from harness.run.client.grid import Room
from harness.run.client.request import Request
from harness.run.client.scouting import Scouted
from harness.run.client.supervisors import Interrupted

#: What was learnt before the first fault, kept so that a resumed exploration plans the same runs.
_SCOUTED = "scouted.json"
#: Saves are waited for during this share of the budget.
_PATIENCE = 0.1
#: No run starts unless the disk has room for so many, as one may go on for longer than any before.
_RUNS_OF_ROOM = 2
#: What a script's own processes are to it. When one is lost, it may rely on a restart.
_OWN = ("driver", "runner", "learner")


class Budget:
    def __init__(self, seconds: float) -> None:
        self.seconds, self._end = seconds, time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(0.0, self._end - time.monotonic())


def scout(
    request: Request, folder: resuming.Folder, budget: Budget, running: batch.Batch
) -> Scouted | Control:
    """Or else the control that failed."""
    path, patience = folder.root / _SCOUTED, _PATIENCE * budget.seconds
    with contextlib.suppress(OSError, msgspec.DecodeError):
        if folder.resumed:
            earlier = msgspec.json.decode(path.read_bytes(), type=Scouted)
            longer = (request.deadline or patience) > earlier.survey.seconds
            if not (earlier.survey.save_unseen and longer):
                return earlier
        path.unlink()
    scouted = scouting.scout(request, patience, running.control)
    if isinstance(scouted, Scouted):
        outputs.write(path, msgspec.json.encode(scouted))
    return scouted


class Exploration:
    def __init__(
        self, request: Request, scouted: Scouted, groups: Collection[str], never_again: bool
    ) -> None:
        self._survey, request = scouted.survey, scouted.applied_to(request)
        awaited = self._survey.save_unseen and not never_again
        no_save = _no_save(self._survey, request) if awaited else None

        def plan_of(trial: Trial) -> Plan:
            plan = scouting.plan_of(request, self._survey, never_again, trial)
            return attrs.evolve(plan, no_save=no_save) if trial.role in _OWN else plan

        trials = trials_for(self._survey, bool(request.server))
        self._agenda = Agenda(trials, groups, lambda trial: Checker.lack(plan_of(trial)))
        self._plans = [plan_of(trial) for trial in self._agenda.trials]
        self._finished: dict[int, Result] = {}
        self._left_out = "it was interrupted"

    @property
    def results(self) -> list[Result]:
        return batch.in_order(self._finished)

    def carry_out(
        self,
        running: batch.Batch,
        folder: resuming.Folder,
        room: Room,
        budget: Budget,
        advise: bool,
    ) -> None:
        plans, finished = self._plans, self._finished
        finished.update(folder.finished(plans))
        running.progress.say(f"Up to {len(plans)} faults to try, in {budget.left:.0f} s")

        reserve, full = kept.reserve(shutil.disk_usage(folder.root).free), ""

        def ready(number: int) -> bool:
            nonlocal full
            needed = reserve + _RUNS_OF_ROOM * running.checker.largest_run
            if not full and (free := shutil.disk_usage(folder.root).free) < needed:
                full = _no_room(free, running.checker.largest_run)
            return bool(budget.left) and not full and self._agenda.may_start(number, finished)

        with _cut_off(running, budget.left):
            running.carry_out(plans, finished, room, advise=advise, ready=ready)
        spent = f"the budget of {show_duration(budget.seconds)} ran out; raise --budget"
        self._left_out = full or spent
        folder.close()
        if untried := len(plans) - len(finished):
            running.progress.say(f"{untried} not tried; the report says why")

    def summary(self) -> Summary:
        trials, results = {trial.name: trial for trial in self._agenda.trials}, self.results
        found = findings_of(self._survey, trials, results, remedies.likely_change)
        failing = [each.runs[0] for each in found if each.verdict != WARNING]
        gated = failing or [result.name for result in results if result.as_expected]
        shown = [Secrets.of(plan, os.environ).masked_plan(plan) for plan in self._plans]
        return Summary(
            seen=described(self._survey, self._plans),
            findings=found,
            not_tried=self._agenda.not_tried(self._finished, self._left_out),
            gate=gate_of([plan for plan in shown if plan.name in gated]),
            left_out=self._agenda.left_out(self._finished),
            protection=self._survey.protection,
            kept_bytes=sum(kept.size_of(Path(result.history).parent) for result in results),
        )


def _no_room(free: int, size: int) -> str:
    return (
        f"the disk has only {show_rounded_size(free)} free, and a run writes "
        f"{show_rounded_size(size)}; make room, or give --out on another disk"
    )


def _no_save(survey: Survey, request: Request) -> str:
    """How long it takes to save cannot be known, but it is longer than it was watched for."""
    option, share = ("--deadline", 1.0) if request.deadline else ("--budget", _PATIENCE)
    times, seconds = round(2 / share), round(survey.seconds)
    return (
        f"no save was seen in {seconds} s of training, so a restart cannot be judged. It needs "
        f"the time for two saves: give a {option} of {times} times the time between them, which "
        f"is over {show_duration(times * seconds)}, or have the script save sooner"
    )


@contextlib.contextmanager
def _cut_off(running: batch.Batch, after: float) -> Iterator[None]:
    timer = threading.Timer(after, running.interrupt)
    timer.start()
    try:
        with contextlib.suppress(Interrupted):
            yield
    finally:
        timer.cancel()
