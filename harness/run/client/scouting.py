"""Before an exploration: what the script is made of, and the quickest safe way to run it.

One control shows the first. Restart trials on its files, which take only a start-up each, show
which files are checkpoints, whether runs can start warm, and whether they can overlap.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import attrs
import msgspec

from harness.core.errors import UsageError
from harness.core.history import Event, events
from harness.core.judge.table import PASSED, VERDICTS
from harness.core.options import RUN
from harness.core.plan import Plan, Reach, own_folder
from harness.core.scenarios import Scenario
from harness.explore.crashes import Crashes
from harness.explore.survey import Survey, survey_of
from harness.explore.trials import Trial
from harness.run.client import grid, restarts, sweep
from harness.run.client.checker import Checker, Follower
from harness.run.client.controls import Control
from harness.run.client.request import Request

#: Makes a control that goes so far, and says in a few words what it is for.
MakeControl = Callable[[Plan, Reach, str, Follower], Control]

#: A strike in the second save after an update may be in the third, and is judged by the next.
_SAVES = 4
#: A script that takes longer than this to its first step is worth starting warm.
_SLOW_START = 2.5
_RESTARTS = 2


class Scouted(msgspec.Struct, frozen=True):
    survey: Survey
    #: Whether each run gets `{run}` as its working folder, though the user did not ask for that.
    moved: bool
    warm: bool
    overlaps: bool
    #: The control's folder, and what a restart has shown of its files.
    control: str
    checkpoints: dict[str, str]
    crashes: Crashes

    def applied_to(self, request: Request) -> Request:
        cwd, packages = RUN if self.moved else request.workload.cwd, self.survey.packages
        return request.changed(cwd=cwd, warm=self.warm, packages=packages)


def plan_for(request: Request) -> Plan:
    """Any plan of this set-up has the same control."""
    return request.plan(Scenario.of("kill:target=driver", name="survey"))


def plan_of(request: Request, survey: Survey, never_again: bool, trial: Trial) -> Plan:
    # With nothing saved and nothing learnt to be seen, a start from scratch would pass.
    shows = survey.saves or (survey.learner and trial.role == "driver")
    restart = 0 if never_again else request.experiment.restart or _RESTARTS * bool(shows)
    scenario = Scenario.of(*trial.faults, name=trial.name)
    scenario = attrs.evolve(scenario, expect=VERDICTS) if trial.is_a_model else scenario
    deadline, intercept = (
        request.experiment.deadline or survey.deadline,
        trial.intercept or request.workload.intercept,
    )
    return request.changed(restart=restart, deadline=deadline, intercept=intercept).plan(scenario)


class Scout:
    def __init__(
        self, checker: Checker, make: MakeControl, say: Callable[[str], None], may_overlap: bool
    ) -> None:
        self._checker, self._make, self._say, self._may_overlap = checker, make, say, may_overlap

    def scout(self, request: Request, patience: float) -> Scouted | Control:
        """Or else the control that failed. `patience` is how long saves are waited for."""
        reach = Reach(
            saves=_SAVES, patience=request.experiment.deadline or patience, adds_hold=True
        )
        control, moved = self._first_control(request, reach)
        request = request.changed(cwd=RUN) if moved else request
        plan = cold = plan_for(request)
        if control.failure:
            return control
        survey = _survey(control)
        if survey.saves_for_all:
            crashes = Crashes(lack=restarts.lack_of(control))
            return Scouted(
                survey, moved, plan.workload.warm, False, str(control.folder), {}, crashes
            )
        plan, overlaps = self._quickest_way(request, control, survey)
        trials = self._checker.restarts(plan, control)
        checkpoints = trials.roles()
        if self._checker.learn(cold, trials):
            why = "now that a restart has shown its checkpoints"
            control = self._make(cold, reach, why, lambda event: None)
            if control.failure:
                return control
            survey, trials = _survey(control), self._checker.restarts(plan, control)
        lack = restarts.lack_of(control)
        crashes = Crashes(lack=lack) if lack else sweep.crashes_of(trials)
        folder = str(control.folder)
        return Scouted(survey, moved, plan.workload.warm, overlaps, folder, checkpoints, crashes)

    def _first_control(self, request: Request, reach: Reach) -> tuple[Control, bool]:
        """And whether it had to be given an empty working folder."""
        follower, why = self._warming_up(request), "to see what the script is made of"
        try:
            return self._make(plan_for(request), reach, why, follower), False
        except UsageError as refusal:
            if not _may_move(request):
                raise
            plan = plan_for(request.changed(cwd=RUN))
            why = "in an empty folder, as it was stopped in this one"
            control = self._make(plan, reach, why, lambda event: None)
            if control.failure:
                raise refusal from None
            return control, True

    def _warming_up(self, request: Request) -> Follower:
        """While a control that was slow to start trains, an idle processor makes the imports."""
        imports: list[events.Imported] = []

        def follow(event: Event) -> None:
            if isinstance(event, events.Imported):
                imports.append(event)
            elif isinstance(event, events.Saved) and imports and imports[0].t > _SLOW_START:
                packages = sorted(name for each in imports for name in each.to_import_ahead)
                imports.clear()
                if (warm := _warm_plan(request, packages)) and grid.has_an_idle_core(0.2):
                    self._checker.warm_up(warm)

        return follow

    def _quickest_way(
        self, request: Request, control: Control, survey: Survey
    ) -> tuple[Plan, bool]:
        """A plan of that way, and whether its runs can overlap."""
        cold = plan_for(request)
        if survey.connections or control.evidence.first(events.WroteOutside):
            return cold, False
        # In a warm run, a launcher such as torchrun is taken for the driver of its ranks.
        has_ranks = any(life.rank is not None for life in control.evidence.lives("runner"))
        is_worth_it = survey.startup > _SLOW_START and not has_ranks
        warm = _warm_plan(request, survey.packages) if is_worth_it else None
        count = 2 if self._may_overlap else 1
        self._say("Restarting it, to see which files it reads, and how quickly it can be run")
        for plan in filter(None, [warm, cold]):
            made = self._checker.restarts(plan, control).side_by_side(count)
            passed = [each.evidence for each in made if each.verdict.verdict == PASSED]
            if passed and (plan is cold or survey.is_like(passed[0])):
                return plan, len(passed) > 1
        # It may be unable to resume, which says nothing against its runs side by side.
        made = self._checker.restarts(cold, control).side_by_side(count, anew=True) * (count > 1)
        return cold, sum(each.verdict.verdict == PASSED for each in made) > 1


def _warm_plan(request: Request, packages: list[str]) -> Plan | None:
    """None if the user has chosen how runs start, or if this command cannot start warm."""
    warm = plan_for(request.changed(warm=True, packages=packages))
    return warm if warm.workload.warm and "warm" not in request.given else None


def _may_move(request: Request) -> bool:
    """Unless the user has chosen a place, or the command names a file that it would then miss."""
    if request.workload.cwd is not None or any(RUN in word for word in request.workload.command):
        return False
    words = [word.rpartition("=")[2] for word in request.workload.command[1:]]
    script = next((word for word in words if word.endswith((".py", ".sh"))), None)
    named = (Path(word) for word in words if word and word != script and len(word) < 256)
    return not any(path.exists() and not path.is_absolute() for path in named)


def _survey(control: Control) -> Survey:
    return survey_of(control.evidence, str(own_folder(control.folder)))
