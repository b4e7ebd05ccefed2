"""Carries out plans, each beside a fault-free control, to the verdict. Any thread may call it."""

from __future__ import annotations

import contextlib
import functools
import secrets
import threading
import time
from collections.abc import Callable
from pathlib import Path

from harness.core.errors import HarnessError
from harness.core.faults import Fault, parse_fault
from harness.core.faults.host import PowerCut, TearingFault
from harness.core.history import Event, events
from harness.core.judge import next_step, trial, verdict
from harness.core.judge.table import PASSED, Judgement
from harness.core.plan import Plan, Reach
from harness.core.result import Result
from harness.files import images, kept
from harness.files.protection import PYTHON_WRITERS, on_this_host
from harness.frameworks.rllib import memory, workload
from harness.inject import capabilities
from harness.run import stored
from harness.run.client import supervisors
from harness.run.client.controls import Control, Controls, first_reach
from harness.run.client.remedies import remedies_for
from harness.run.client.restarts import Restarts, is_in_doubt
from harness.run.recorder import HISTORY, Recorder
from harness.run.stored import History
from harness.system import machine, native

#: Told of each event of a run, and of any control that has to be made for it.
Follower = Callable[[Event], None]

#: A longer control can show that a run was given too little time. It is then made again.
_ATTEMPTS = 3
_TOO_SHORT = Judgement(
    "inconclusive",
    "a longer control showed that this run was not watched for long enough; raise --hold",
)


class Checker:
    def __init__(self, root: Path, keeps_all_files: bool = True) -> None:
        """Otherwise, what a script wrote is kept only for the runs that failed."""
        self.root, self._keeps_all_files = root, keeps_all_files
        #: The most bytes that a script has written in one run, if not all are kept.
        self.largest_run = 0
        self._caches = root.resolve() / f".caches-{secrets.token_hex(4)}"
        self._fork_server = supervisors.ForkServer()
        self._stop = threading.Event()
        self._controls, self._lock = Controls(), threading.Lock()
        self._restarts: dict[object, Restarts] = {}
        #: The controls whose crash images are to be removed at the end.
        self.with_images: set[Path] = set()
        #: When each command first ran.
        self._first_runs: dict[tuple[str, ...], float] = {}

    def run(self, plan: Plan, follower: Follower = lambda event: None) -> Result:
        if lack := self.lack(plan):
            return self._not_run(plan, lack)

        run_control = functools.partial(self._run_control, follower=follower)
        control = self._controls.reaching(plan, first_reach(plan), run_control)
        if control.failure and plan.workload.warm and plan.workload.command:
            # Not every script can be forked. That says nothing against it.
            return self.run(plan.changed(warm=False), follower)
        if not control.failure and is_in_doubt(plan, control):
            self.learn(plan, self.restarts(plan, control))
            control = self._controls.reaching(plan, first_reach(plan), run_control)
        if control.failure:
            return self._not_run(plan, control.failure, control)
        for _ in range(_ATTEMPTS):
            run = self._carry_out(self._controls.measured(plan, control), follower)
            while isinstance(judgement := next_step.of(run.evidence), Reach):
                control = self._controls.reaching(plan, judgement, run_control)
                _add_control(run, control)
            _conclude(run, judgement or _TOO_SHORT)
            if not judgement or judgement.verdict in ("recovered", "inconclusive"):
                self._drop_files(run.folder)
            if judgement:
                break
        result = run.result()
        is_slow = any(c["name"] == "pace" and c["status"] == "failed" for c in result.checks)
        if is_slow and plan.workload.warm and not control.evidence.plan.workload.warm:
            # A warm process has other threads, so only a warm control can show that.
            self._controls.forget(plan)
            kept.remove_folder(run.folder)
            return self.run(plan, follower)
        return result

    def control(self, plan: Plan, reach: Reach, follower: Follower) -> Control:
        """A new fault-free run of a plan's set-up, which later runs may share."""
        return self._controls.anew(plan, reach, lambda wanted: self._run_control(wanted, follower))

    def warm_up(self, plan: Plan) -> None:
        """Begin to make the imports for a warm plan's runs."""
        self._fork_server.start(plan.workload.packages)

    def restarts(self, plan: Plan, control: Control) -> Restarts:
        """The restart trials of a control's crash images, which all its plans share."""
        with self._lock:
            key = control.folder, plan.experiment.resume, plan.workload.warm
            if key not in self._restarts:
                self._restarts[key] = Restarts(plan, control, self._try_restart, self.interrupt)
            return self._restarts[key]

    def learn(self, plan: Plan, trials: Restarts) -> bool:
        """From now on, a checkpoint is what these restarts read. True if the control was wrong."""
        self._controls.learn(plan, trials.roles(), is_wrong := trials.contradict_the_control())
        return is_wrong

    def adopt(self, plan: Plan, control: Control, checkpoints: dict[str, str]) -> None:
        """For a plan's set-up: a control that an earlier command made, or one that started cold."""
        self._controls.adopt(plan, control)
        self._controls.learn(plan, checkpoints, controls_are_wrong=False)

    @staticmethod
    def lack(plan: Plan) -> str | None:
        """Why a plan cannot be carried out here."""
        if not plan.workload.command and (missing := workload.missing()):
            return missing
        old_ray = not plan.workload.command and (workload.ray_version() or "").startswith("1.")
        for fault in map(parse_fault, plan.experiment.faults):
            if missing := capabilities.missing(fault.kind):
                return f"this host cannot make {missing}"
            if lack := _lack_of_files(plan, fault):
                return lack
            if fault.kind == "memory-pressure" and old_ray:
                return "memory-pressure cannot be made, as Ray 1 has no monitor that kills workers"
        return None

    def interrupt(self) -> None:
        """Make every run under way, and any to come, clean up and raise `Interrupted`."""
        self._stop.set()

    def close(self) -> None:
        self._fork_server.close()
        for folder in (self._caches, *(each / images.FOLDER for each in self.with_images)):
            kept.remove_folder(folder)

    def _try_restart(self, plan: Plan, root: Path) -> History:
        run = self._carry_out(plan, lambda event: None, root)
        evidence = run.evidence
        judged = trial.decide(evidence, evidence.end.t if evidence.end else 0.0) or _TOO_SHORT
        run.append(events.Verdict(judged.verdict, judged.reason, [], {}))
        kept.remove(run.folder)
        return run

    def _run_control(self, plan: Plan, follower: Follower) -> History:
        run = self._carry_out(plan, follower)
        _conclude(run, judgement := verdict.judge(run.evidence) or _TOO_SHORT)
        if judgement.verdict == PASSED:
            self._drop_files(run.folder)
        return run

    def _drop_files(self, folder: Path) -> None:
        if not self._keeps_all_files:
            self.largest_run = max(self.largest_run, kept.size_of(folder))
            kept.remove(folder)

    def _carry_out(self, plan: Plan, follower: Follower, root: Path | None = None) -> History:
        with machine.turn(bool(memory.hoard_of(plan)), self._stop.is_set):
            if self._stop.is_set():
                raise supervisors.Interrupted
            if plan.workload.command:
                plan = plan.changed(since=self._first_runs.get(plan.workload.command))
                self._first_runs.setdefault(plan.workload.command, time.time())
            folder = stored.new_folder(root or self.root, plan)
            if plan.keeps_images:
                self.with_images.add(folder)
            try:
                supervisors.supervised(
                    plan, folder, self._caches, self._fork_server, self._stop, follower
                )
            except BaseException:
                self._drop_files(folder)
                raise
        if not (folder / HISTORY).exists() or (run := History(folder)).evidence.end is None:
            raise HarnessError(f"the supervisor was stopped before the run ended; see {folder}")
        return run

    def _not_run(self, plan: Plan, reason: str, control: Control | None = None) -> Result:
        folder = stored.new_folder(self.root, plan)
        with contextlib.closing(Recorder(folder, plan, host=native.describe_host())) as recorder:
            recorder.note(f"not run: {reason}")
            recorder.record(events.Obstacle(reason))
            recorder.record(events.End())
            if control and (cause := control.evidence.last(events.Cause)):
                recorder.record(events.Cause(cause.cause))
        _conclude(run := History(folder), verdict.judge(run.evidence) or _TOO_SHORT)
        return run.result()


def _add_control(run: History, control: Control) -> None:
    if control.failure:
        run.append(events.Obstacle(control.failure))
    else:
        run.append(events.Control(stored.read(control.folder)))


def _lack_of_files(plan: Plan, fault: Fault) -> str | None:
    """Some faults rest on the log of file operations."""
    cuts_power = isinstance(fault, PowerCut)
    if not plan.workload.command and (
        cuts_power or (isinstance(fault, TearingFault) and fault.path)
    ):
        return f"{fault} takes a script of your own, as only its file operations are logged"
    if cuts_power and on_this_host()[0] == PYTHON_WRITERS:
        return "power-cut cannot be made, as this host does not show which files are synced"
    return None


def _conclude(run: History, judgement: Judgement) -> None:
    event = verdict.as_event(run.evidence, judgement)
    event.figures["remedies"] = remedies_for(run.evidence, event)
    run.append(event)
