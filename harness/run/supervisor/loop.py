"""The loop that owns a run's clock: it goes on until the run can be judged."""

from __future__ import annotations

import itertools
import os
from typing import Any

import attrs
import psutil

from harness.core.history import events
from harness.core.judge import trial, verdict
from harness.core.judge.table import PASSED, Judgement
from harness.core.timing import timing_of
from harness.run.supervisor import ending
from harness.run.supervisor.inbox import in_background
from harness.run.supervisor.pacing import Pacer
from harness.run.supervisor.parts import TICK, Parts
from harness.system import machine, native


class Supervisor:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._plan, self._recorder = parts, parts.plan, parts.recorder
        self._restarting = False

    def run(self) -> None:
        judgement = None
        try:
            if (judgement := self._until_certain()) and not self._plan.trial:
                ending.wind_up(self._parts, judgement)
            if self._parts.is_cut_short:
                ending.await_saves(self._parts)
        finally:
            self._parts.close(passed=bool(judgement and judgement.verdict == PASSED))

    def _until_certain(self) -> Judgement | None:
        parts, evidence, strikes = self._parts, self._parts.evidence, self._parts.injector.strikes
        cpu, judging = psutil.cpu_times(), Pacer(20)
        decide = trial.decide if self._plan.trial else verdict.decide
        # Until a fault has fired, only a limit can end a run, so one tick in five is judged.
        turns = itertools.cycle(range(5))
        while not parts.is_cut_short:
            status = self._serve()
            if strikes.are_striking:
                # Until a strike is proved, no death or exit can be laid to it.
                parts.watch.runners.sample()
                continue
            parts.watch.tick()
            if evidence.first_step is not None:
                parts.triggers.elapsed(self._recorder.now() - evidence.first_step)
            if status is not None and (strikes.are_searching or evidence.lasting("preempt")):
                continue
            if status is not None:
                self._exited(status)
            elif judging.rest or (next(turns) and not (evidence.firings or self._plan.trial)):
                continue
            with judging.turn():
                judgement = decide(evidence, now := self._recorder.now())
            if judgement:
                if self._plan.trial and parts.operations:
                    parts.operations.record_reads()
                    now = self._recorder.now()
                timing = attrs.asdict(timing_of(evidence))
                self._recorder.record(events.End(timing, _load(cpu), self._memory()), now)
                return judgement
        return None

    def _serve(self) -> int | None:
        """For one tick. Returns the command's exit status, if it has exited."""
        parts = self._parts
        parts.dispatcher.serve(TICK if parts.workload else TICK / 5)
        if parts.workload is None:
            parts.start()
        status = parts.workload.child.poll() if parts.workload and not self._restarting else None
        # Whatever led to an exit must be in the history before it.
        parts.dispatcher.serve(0)
        for part in (parts.files, parts.saves, parts.operations, parts.injector):
            if part:
                part.tick()
        return status

    def _exited(self, status: int) -> None:
        workload, watch = self._parts.workload, self._parts.watch
        assert workload is not None
        watch.sweep(thorough=True)
        how = native.describe_exit(status)
        if not status:
            watch.drivers.report_if_unobserved()
        elif watch.last_uncaught:
            how += f", after {watch.last_uncaught}"
        else:
            self._recorder.note(f"the script ended with {how}")
        if not workload.may_restart(failed=bool(status)):
            self._recorder.record(events.Exited(status, how))
            return

        def launch_again(_: object) -> None:
            watch.sweep(thorough=True)
            self._recorder.note("starting the script again")
            self._restarting, watch.last_uncaught = False, None
            workload.launch(after=how)

        self._restarting = True
        in_background(self._parts.inbox, workload.end_remains, launch_again)

    def _memory(self) -> int | None:
        """What a cold control's processes use. Only they say what another run will need."""
        if self._plan.experiment.faults or self._plan.workload.warm:
            return None
        return sum(map(machine.own_memory, native.descendants(os.getpid()))) or None


def _load(before: Any) -> float | None:
    """The share of the machine's processors that was in use since `before`."""
    after = psutil.cpu_times()
    total = sum(after) - sum(before)
    return round(1 - (after.idle - before.idle) / total, 2) if total > 0 else None
