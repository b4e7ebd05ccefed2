"""One exploration from start to end: scouting, the trials within the budget, and the summary."""

from __future__ import annotations

import contextlib
import math
import os
import shutil
import statistics
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Protocol

import msgspec

from harness.core.evidence import Evidence
from harness.core.plan import Plan, Reach
from harness.core.result import Result
from harness.core.secrets import Secrets
from harness.core.units import show_duration, show_rounded_size
from harness.explore import outcomes
from harness.explore.agenda import Agenda
from harness.explore.crashes import Tried, strips_of
from harness.explore.findings import WARNING, briefly, findings_of
from harness.explore.summary import Summary, described, gate_of
from harness.explore.survey import Survey
from harness.explore.trials import Trial, trials_for
from harness.files import kept
from harness.frameworks.rllib import remedies
from harness.run import stored
from harness.run.client import grid, scouting
from harness.run.client.checker import Checker, Follower
from harness.run.client.controls import Control
from harness.run.client.request import Request
from harness.run.client.restarts import log_of
from harness.run.client.scouting import Scouted
from harness.run.client.sweep import Sweep

#: What has been learnt but for the runs, kept so that a resumed exploration plans the same ones.
_SCOUTED = "scouted.json"
#: Saves are waited for during this share of the budget.
_PATIENCE = 0.1
#: Restart trials come first, for at most this share of what is left, or for less once there is a
#: failure to confirm. The rest follow the runs.
_FIRST_SHARE, _SHARE_AFTER_A_FAILURE = 0.4, 0.1
#: No run starts unless the disk has room for so many, as one may go on for longer than any before.
_RUNS_OF_ROOM = 2
#: What a script's own processes are to it. When one is lost, it may rely on a restart.
_OWN = ("driver", "runner", "learner")
#: What the crash points are called among the things that were not tried.
_POINTS = "crash-points"


class Runner(Protocol):
    """Carries out an exploration's runs, and tells the user how they go."""

    checker: Checker

    def say(self, line: str) -> None: ...

    def interrupt(self) -> None: ...

    def control(self, plan: Plan, reach: Reach, why: str, follower: Follower) -> Control: ...

    def carry_out(
        self,
        plans: Sequence[Plan],
        results: dict[int, Result],
        room: grid.Room,
        *,
        advise: bool = ...,
        ready: grid.Ready = ...,
        found: Callable[[Result], None] = ...,
    ) -> None: ...


class Budget:
    def __init__(self, seconds: float) -> None:
        self.seconds, self._end = seconds, time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(0.0, self._end - time.monotonic())

    @property
    def spent(self) -> float:
        return self.seconds - (self._end - time.monotonic())


def scout(
    request: Request, runner: Runner, budget: Budget, resumes: bool, may_overlap: bool
) -> Scouted | Control:
    """Or else the control that failed."""
    path, patience = runner.checker.root / _SCOUTED, _PATIENCE * budget.seconds
    with contextlib.suppress(OSError, msgspec.DecodeError):
        if resumes:
            earlier = msgspec.json.decode(path.read_bytes(), type=Scouted)
            longer = (request.experiment.deadline or patience) > earlier.survey.seconds
            if not (earlier.survey.save_unseen and longer) and Path(earlier.control).is_dir():
                return earlier
        path.unlink()
    scout = scouting.Scout(runner.checker, runner.control, runner.say, may_overlap)
    return scout.scout(request, patience)


class Exploration:
    def __init__(
        self,
        request: Request,
        scouted: Scouted,
        groups: Collection[str],
        never_again: bool,
        runner: Runner,
    ) -> None:
        self._scouted, self._survey, self._crashes = scouted, scouted.survey, scouted.crashes
        self._request, self._runner = scouted.applied_to(request), runner
        self._groups, self._never_again = groups, never_again
        folder = Path(scouted.control)
        self._control = Control(folder, Evidence.of(stored.read(folder)))
        self._agenda, self._plans = Agenda([], groups, lambda trial: None), list[Plan]()
        self._finished: dict[int, Result] = {}
        self._left_out, self._announced = "it was interrupted", set[object]()
        self._sweeps = not never_again and (not groups or "checkpoints" in groups)
        runner.checker.adopt(scouting.plan_for(self._request), self._control, scouted.checkpoints)
        self._plan()

    @property
    def results(self) -> list[Result]:
        return [self._finished[number] for number in sorted(self._finished)]

    @property
    def is_whole(self) -> bool:
        """Whether nothing that applies was left out."""
        return not (self._agenda.left_out(self._finished) or self._untried_points())

    def carry_out(
        self,
        earlier: Callable[[Sequence[Plan]], dict[int, Result]],
        room: grid.Room,
        budget: Budget,
        advise: bool,
    ) -> None:
        """`earlier` gives the results that these plans already have."""
        checker, root = self._runner.checker, self._runner.checker.root
        reserve, full = kept.reserve(shutil.disk_usage(root).free), ""
        # A later command may go on from its images.
        checker.with_images.discard(self._control.folder)
        self._keep()

        def has_room(spare: float = 0.0) -> bool:
            nonlocal full
            needed = reserve + _RUNS_OF_ROOM * checker.largest_run
            if not full and (free := shutil.disk_usage(root).free) < needed:
                full = _no_room(free, checker.largest_run)
            return budget.left > spare and not full

        def ready(number: int) -> bool:
            return has_room() and self._agenda.may_start(number, self._finished)

        def is_first() -> bool:
            share = _SHARE_AFTER_A_FAILURE if self._announced else _FIRST_SHARE
            return has_room(spare=(1 - share) * at_first)

        at_first = budget.left
        self._sweep(room, is_first)
        self._finished.update(earlier(self._plans))
        self._runner.say(f"Up to {len(self._plans)} faults to try, in {budget.left:.0f} s")
        while True:
            self._runner.carry_out(
                self._plans, self._finished, room, advise=advise, ready=ready, found=self._found
            )
            if not (self._untried_points() and has_room()):
                break
            self._sweep(room, has_room)
        self._left_out = full or self._out_of_time(budget, room)
        if not self._untried_points():
            checker.with_images.add(self._control.folder)
        if untried := len(self._plans) - len(self._finished):
            self._runner.say(f"{untried} of those {len(self._plans)} not tried; see the report")

    def _plan(self) -> None:
        """Again, whenever restart trials may have found more to confirm."""
        survey, request = self._survey, self._request
        awaited = survey.save_unseen and not self._never_again
        no_save = _no_save(survey, request) if awaited else None

        def plan_of(trial: Trial) -> Plan:
            plan = scouting.plan_of(request, survey, self._never_again, trial)
            return plan.changed(no_save=no_save) if trial.role in _OWN else plan

        made = {result.name: result for result in self._finished.values()}
        trials = trials_for(survey, bool(request.workload.server), self._crashes)
        self._agenda = Agenda(trials, self._groups, lambda trial: Checker.lack(plan_of(trial)))
        self._plans = [plan_of(trial) for trial in self._agenda.trials]
        self._finished = {n: made[p.name] for n, p in enumerate(self._plans) if p.name in made}

    def _sweep(self, room: grid.Room, may_start: Callable[[], bool]) -> None:
        if not self._crashes.tried:
            return
        if waiting := self._untried_points():
            self._runner.say(f"Restarting it from {waiting} points at which a save could crash")
            plan = scouting.plan_for(self._request)
            restarts = self._runner.checker.restarts(plan, self._control)
            jobs = 1 if not self._scouted.overlaps else room.at_a_start
            sweep = Sweep(restarts, self._crashes, self._tried)
            sweep.go_on(jobs, may_start, self._runner.interrupt)
        if waiting or not self._crashes.kills:
            self._crashes.plan_kills(log_of(self._control.folder), str(Path.cwd().resolve()))
            self._keep()
        self._plan()

    def _untried_points(self) -> int:
        return len(self._crashes.waiting()) * self._sweeps

    def _keep(self) -> None:
        draft = self._runner.checker.root / f"{_SCOUTED}.tmp"
        draft.write_bytes(msgspec.json.encode(self._scouted))
        draft.replace(draft.with_suffix(""))

    def _tried(self, tried: Tried) -> None:
        self._keep()
        if tried.failure and tried.failure not in self._announced:
            self._announced.add(tried.failure)
            where = "inside" if tried.point.cut else "at"
            said = f"after a crash {where} {Path(tried.point.path).name}, it {tried.outcome}"
            self._runner.say(f"Found: {said}; a real kill will confirm it")

    def _found(self, result: Result) -> None:
        if not result.as_expected and result.verdict != "inconclusive":
            self._runner.say(f"Found: {briefly(result.reason, result)}")

    def _out_of_time(self, budget: Budget, room: grid.Room) -> str:
        """With the budget that would do for the rest, from what the runs so far have taken."""
        control = self._survey.startup + self._survey.seconds
        each = statistics.mean([result.seconds for result in self.results] or [2 * control])
        runs = each * len(self._agenda.left_out(self._finished)) / room.at_a_start
        crashes = self._crashes
        done = sum(each.outcome != outcomes.UNTRIED for each in crashes.tried)
        trials = self._untried_points() * (crashes.seconds / done if done else control)
        minutes = math.ceil(1.5 * (runs + trials) / 60)
        return (
            f"the budget of {show_duration(budget.seconds)} ran out; the same command goes on "
            f"from here, and --budget {minutes}m should be enough for the rest"
        )

    def summary(self) -> Summary:
        trials, results = {trial.name: trial for trial in self._agenda.trials}, self.results
        found = findings_of(self._survey, trials, results, remedies.likely_change)
        failing = [each.runs[0] for each in found if each.verdict != WARNING]
        gated = failing or [result.name for result in results if result.verdict == "recovered"]
        plans = [p.changed(expect=("recovered",)) for p in self._plans if p.name in gated]
        points = [_POINTS] * bool(self._untried_points())
        by_name = {result.name: result for result in results}
        return Summary(
            seen=described(self._survey, self._plans, self._crashes),
            findings=found,
            not_tried={
                **self._agenda.not_tried(self._finished, self._left_out),
                **dict.fromkeys(points, self._left_out),
            },
            gate=gate_of([Secrets.of(plan, os.environ).masked_plan(plan) for plan in plans]),
            left_out=self._agenda.left_out(self._finished) + points,
            protection=self._survey.protection,
            kept_bytes=sum(kept.size_of(Path(result.history).parent) for result in results),
            saves=strips_of(self._crashes, by_name) if self._sweeps else [],
            restart_trials=self._crashes.trials,
        )


def _no_room(free: int, size: int) -> str:
    return (
        f"the disk has only {show_rounded_size(free)} free, and a run writes "
        f"{show_rounded_size(size)}; make room, or give --out on another disk"
    )


def _no_save(survey: Survey, request: Request) -> str:
    """How long it takes to save cannot be known, but it is longer than it was watched for."""
    option, share = ("--deadline", 1.0) if request.experiment.deadline else ("--budget", _PATIENCE)
    times, seconds = round(2 / share), round(survey.seconds)
    return (
        f"no save was seen in {seconds} s of training, so a restart cannot be judged. It needs "
        f"the time for two saves: give a {option} of {times} times the time between them, which "
        f"is over {show_duration(times * seconds)}, or have the script save sooner"
    )
