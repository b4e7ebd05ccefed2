"""Before an exploration: what the script is made of, and the quickest safe way to run it."""

from __future__ import annotations

import concurrent.futures
from collections.abc import Callable
from pathlib import Path

import attrs
import msgspec

from harness.core.errors import UsageError
from harness.core.history import events
from harness.core.plan import RUN, Plan, Reach, own_folder
from harness.core.scenarios import Scenario
from harness.explore.survey import Survey, survey_of
from harness.explore.trials import Trial
from harness.run.client.controls import Control
from harness.run.client.request import Request

#: Makes a control that goes so far, and says in a few words what it is for.
MakeControl = Callable[[Plan, Reach, str], Control]

#: A strike in the second save after an update may be in the third, and is judged by the next.
_SAVES = 4
#: A script that takes longer than this to its first step is worth starting warm.
_SLOW_START = 2.5
_RESTARTS = 2
_SIDE_BY_SIDE = Reach(seconds=2.0)


class Scouted(msgspec.Struct, frozen=True):
    survey: Survey
    #: Whether each run gets `{run}` as its working folder, though the user did not ask for that.
    moved: bool
    warm: bool
    overlaps: bool

    def applied_to(self, request: Request) -> Request:
        cwd, packages = RUN if self.moved else request.cwd, self.survey.packages
        return attrs.evolve(request, cwd=cwd, warm=self.warm, packages=packages)


def plan_for(request: Request) -> Plan:
    """Any plan of this set-up has the same control."""
    return request.plan(Scenario.of("kill:target=driver", name="survey"))


def plan_of(request: Request, survey: Survey, never_again: bool, trial: Trial) -> Plan:
    # With nothing saved and nothing learnt to be seen, a start from scratch would pass.
    shows = survey.saves or (survey.learner and trial.role == "driver")
    restart = 0 if never_again else request.restart or _RESTARTS * bool(shows)
    scenario = Scenario.of(*trial.faults, name=trial.name)
    deadline, intercept = request.deadline or survey.deadline, trial.intercept or request.intercept
    return attrs.evolve(request, restart=restart, deadline=deadline, intercept=intercept).plan(
        scenario
    )


def scout(request: Request, patience: float, make: MakeControl) -> Scouted | Control:
    """Or else the control that failed. `patience` is how long saves are waited for."""
    reach = Reach(saves=_SAVES, patience=request.deadline or patience, lingers=True)
    plan, moved = plan_for(request), False
    try:
        control = make(plan, reach, "to see what the script is made of")
    except UsageError as refusal:
        if not _may_move(request):
            raise
        plan, moved = plan_for(attrs.evolve(request, cwd=RUN)), True
        control = make(plan, reach, "in an empty folder, as it was stopped in this one")
        if control.failure:
            raise refusal from None
    if control.failure:
        return control
    survey = _survey(control)
    if survey.saves_for_all or survey.connections or control.evidence.first(events.WroteOutside):
        return Scouted(survey, moved, plan.warm, overlaps=False)
    warm = plan_for(attrs.evolve(request, cwd=plan.cwd, warm=True, packages=survey.packages))
    tries_warm = request.warm is None and warm.warm and survey.startup > _SLOW_START
    why = "to see whether runs can overlap" + ", and start warm" * tries_warm
    if not survey.saves:
        reach = attrs.evolve(reach, saves=0, steps=survey.all_steps)
    second = (warm, reach) if tries_warm else (plan, _SIDE_BY_SIDE)
    try:
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            beside = pool.submit(make, second[0], _SIDE_BY_SIDE, "beside another")
            pair = make(*second, why), beside.result()
    except UsageError:
        # One was stopped at a file that the other had made, such as one in /dev/shm.
        return Scouted(survey, moved, plan.warm, overlaps=False)
    passed = not any(each.failure for each in pair)
    if tries_warm and passed and _survey(pair[0]).parts() == survey.parts():
        return Scouted(survey, moved, warm=True, overlaps=True)
    return Scouted(survey, moved, plan.warm, overlaps=passed)


def _may_move(request: Request) -> bool:
    """Unless the user has chosen a place, or the command names a file that it would then miss."""
    if request.cwd is not None or any(RUN in word for word in request.command):
        return False
    words = [word.rpartition("=")[2] for word in request.command[1:]]
    script = next((word for word in words if word.endswith((".py", ".sh"))), None)
    named = (Path(word) for word in words if word and word != script and len(word) < 256)
    return not any(path.exists() and not path.is_absolute() for path in named)


def _survey(control: Control) -> Survey:
    return survey_of(control.evidence, str(own_folder(control.folder)))
