"""The fault-free runs. Plans with the same set-up share one, or else a longer one."""

from __future__ import annotations

import functools
import json
import threading
from collections.abc import Callable
from pathlib import Path

import attrs

from harness.core import pools
from harness.core.errors import UsageError
from harness.core.evidence import Evidence
from harness.core.faults import parse_fault
from harness.core.history import events
from harness.core.judge import control as rules
from harness.core.judge.table import PASSED
from harness.core.plan import Plan, Reach
from harness.core.timing import pace_of, pause_of
from harness.run import stored
from harness.run.recorder import LOG

#: With no --deadline, how long a first control waits to reach the step of a fault.
_PATIENCE = 20.0


@attrs.frozen
class Control:
    folder: Path
    evidence: Evidence

    @property
    def failure(self) -> str | None:
        judged = self.evidence.last(events.Verdict)
        assert judged is not None
        if judged.verdict == PASSED:
            return None
        return f"the fault-free control failed: {judged.reason} (see {self.folder / LOG})"

    def measured(self, plan: Plan) -> Plan:
        """The plan, with what this control showed."""
        known = self.evidence
        plan = plan.changed(
            progress=known.plan.measured.progress,
            pace=pace_of(known),
            memory=known.end.memory if known.end else None,
        )
        if plan.compares:
            plan = plan.changed(pause=pause_of(known), baseline=str(self.folder))
        if (workers := pools.trainees(known)) and workers[0].pool:
            plan = plan.changed(pool=workers[0].pool, workers=len(workers))
        return plan


@attrs.define
class _Shared:
    lock: threading.Lock = attrs.Factory(threading.Lock)
    made: list[Control] = attrs.Factory(list)
    #: What those ask for that wait for the lock.
    wanted: list[Reach] = attrs.Factory(list)
    progress: str = "steps"
    checkpoints: dict[str, str] = attrs.Factory(dict)

    def make(
        self, plan: Plan, reach: Reach, carry_out: Callable[[Plan], stored.History]
    ) -> Control:
        known = plan.control().changed(progress=self.progress, checkpoints=self.checkpoints)
        run = carry_out(known.changed(reach=attrs.evolve(reach, startup=plan.experiment.deadline)))
        control = Control(run.folder, run.evidence)
        if rules.has_only_updates(control.evidence) and not control.evidence.all(events.Obstacle):
            self.progress = "updates"
            return self.make(plan, reach, carry_out)
        return control

    def reaching(self, reach: Reach) -> Control | None:
        passed = (c for c in self.made if not c.failure and rules.reaches(c.evidence, reach))
        return next(passed, None) or next((c for c in self.made if c.failure), None)


class Controls:
    """Any thread may ask."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._set_ups: dict[str, _Shared] = {}

    def reaching(
        self, plan: Plan, reach: Reach, carry_out: Callable[[Plan], stored.History]
    ) -> Control:
        """A control that has gone that far, or else one that failed on the way."""
        set_up = self._of(plan)
        # Without the lock, so that no run waits for a longer control than it needs.
        if control := set_up.reaching(reach):
            return _unless_refused(control)
        set_up.wanted.append(reach)
        with set_up.lock:
            set_up.wanted.remove(reach)
            if (control := set_up.reaching(reach)) is None:
                unmet = [other for other in set_up.wanted.copy() if not set_up.reaching(other)]
                control = set_up.make(plan, functools.reduce(Reach.joined, unmet, reach), carry_out)
                set_up.made = [control, *set_up.made]
        return _unless_refused(control)

    def anew(
        self, plan: Plan, reach: Reach, carry_out: Callable[[Plan], stored.History]
    ) -> Control:
        """One that waits for no other. It may have failed for that, so only a pass is kept."""
        if not (control := self._of(plan).make(plan, reach, carry_out)).failure:
            self._of(plan).made.append(control)
        return _unless_refused(control)

    def learn(self, plan: Plan, checkpoints: dict[str, str], controls_are_wrong: bool) -> None:
        """A restart trial has shown which files are checkpoints."""
        set_up = self._of(plan)
        with set_up.lock:
            set_up.checkpoints = checkpoints or set_up.checkpoints
            if controls_are_wrong:
                set_up.made = [
                    each for each in set_up.made if each.evidence.plan.measured.checkpoints
                ]

    def adopt(self, plan: Plan, control: Control) -> None:
        set_up = self._of(plan)
        set_up.progress = control.evidence.plan.measured.progress
        if all(each.folder != control.folder for each in set_up.made):
            set_up.made.append(control)

    def forget(self, plan: Plan) -> None:
        """Those of its set-up's controls that did not start as it does."""
        set_up = self._of(plan)
        set_up.made = [
            each for each in set_up.made if each.evidence.plan.workload.warm == plan.workload.warm
        ]

    def measured(self, plan: Plan, control: Control) -> Plan:
        return control.measured(plan).changed(checkpoints=self._of(plan).checkpoints)

    def _of(self, plan: Plan) -> _Shared:
        setup = plan.control().changed(profile=None, overrides={})
        key = json.dumps(setup.as_json(), sort_keys=True)
        with self._lock:
            return self._set_ups.setdefault(key, _Shared())


def _unless_refused(control: Control) -> Control:
    for obstacle in control.evidence.all(events.Obstacle):
        if obstacle.refused:
            raise UsageError(obstacle.reason)
    return control


def first_reach(plan: Plan) -> Reach:
    """As far as a run will be judged that comes back at once."""
    if not plan.compares:
        return Reach()
    faults = [parse_fault(text) for text in plan.experiment.faults]
    steps = max(fault.at if fault.on == "step" else 0 for fault in faults)
    seconds = max(fault.after if isinstance(fault.after, float) else 0.0 for fault in faults)
    # The save after the one that is struck is what removes or replaces the most.
    saves = max((f.on == "save") * (f.at + 1) + 2 * (f.after == "save") for f in faults)
    patience = plan.experiment.deadline or _PATIENCE
    return Reach(steps=steps, patience=patience, seconds=seconds, saves=saves, adds_hold=True)
