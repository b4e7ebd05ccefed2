"""All that an exploration has to say beside its runs, as plain values for every kind of report."""

# msgspec evaluates the annotations, and Python 3.9 has no `|` for types.
# ruff: noqa: UP045
from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from typing import Any, Optional

import attrs
import tomli_w

from harness.core.options import OPTIONS, RUN
from harness.core.plan import Plan
from harness.explore.crashes import Crashes, Strip
from harness.explore.findings import Problem
from harness.explore.survey import Checkpoint, Survey

_MOST_NAMES = 6
_LEARNERS = {
    None: "No update was seen, so a restart is judged by the script's variables alone.",
    "driver": "The learner is in the driver's process.",
    "runner": "The learner is in a runner's process.",
    "apart": "The learner has a process of its own.",
}


@attrs.frozen
class Summary:
    #: Sentences on what the script is made of, and on how it was run.
    seen: list[str]
    findings: list[Problem]
    #: By the name of each trial: why it was not made.
    not_tried: dict[str, str]
    #: A `[tool.rl-harness]` table.
    gate: str
    #: Those of `not_tried` that apply, and for which there was no time.
    left_out: list[str] = attrs.Factory(list)
    protection: Optional[str] = None
    #: The size of what the script wrote in the runs that failed. The others' files are removed.
    kept_bytes: int = 0
    #: What a crash leads to at each point of each kind of save, and the restarts that showed it.
    saves: list[Strip] = attrs.Factory(list)
    restart_trials: int = 0


def described(survey: Survey, plans: Sequence[Plan], crashes: Crashes) -> list[str]:
    where = ("outside" if survey.runners_apart else "in") + " the driver's process"
    runners = f"{survey.runners} runners step envs, {where}."
    if survey.runners == 1:
        runners = f"One runner steps envs, {where}. If it is lost, that looks the same as a hang."
    if survey.has_no_env:
        runners = "It steps no env, so each update counts as a step."
        runners += f" {survey.runners} processes or threads make them." * (survey.runners > 1)
    lists = {
        "Its envs start": survey.simulators,
        "Its envs connect to": survey.connections + survey.fleeting,
        "It also runs": survey.helpers,
    }
    lines = [
        *[f"It trains RLlib's {survey.algorithm}."] * bool(survey.algorithm),
        runners,
        *[_LEARNERS[survey.learner]] * (not survey.has_no_env),
        *(f"{words} {', '.join(names)}." for words, names in lists.items() if names),
        *_of_saves(survey, survey.checkpoint, crashes),
        *_of_reads(crashes) * bool(survey.saves),
    ]
    if any(plan.workload.cwd == RUN for plan in plans):
        lines.append("Each run has a new, empty working folder.")
    if any(plan.workload.warm for plan in plans):
        lines.append("Runs start warm, with their imports made, so real restarts take longer.")
    if restarts := max((plan.experiment.restart for plan in plans), default=0):
        again = f"A command that fails is started again, up to {restarts} times"
        lines.append(f"{again}, as a scheduler would.")
    return lines


def _of_saves(survey: Survey, save: Checkpoint | None, crashes: Crashes) -> list[str]:
    if save is None:
        return [f"No save was seen in {survey.seconds:.0f} s of training."]
    paths, size = (crashes.files, crashes.size) if crashes.files else (save.paths, save.size)
    files = ", ".join(paths[:3]) + ", ..." * bool(paths[3:])
    how = "by a rename" if save.renames else "with no rename"
    handler = "a handler" if save.handles_notice else "no handler"
    times = "once" if survey.saves == 1 else f"{survey.saves} times"
    return [
        f"It saved {times} in {survey.seconds:.0f} s: {files} ({size:,} bytes), {how}.",
        f"The process that saves has {handler} for SIGTERM.",
    ]


def _of_reads(crashes: Crashes) -> list[str]:
    def listed(shapes: list[str]) -> str:
        names = list(dict.fromkeys(os.path.basename(each).replace("#", "*") for each in shapes))  # noqa: PTH119
        return ", ".join(names[:_MOST_NAMES]) + ", ..." * bool(names[_MOST_NAMES:])

    lines = [f"A restart reads {listed(crashes.read)}."] * bool(crashes.read)
    lines += [f"It does not read {listed(crashes.unread)}."] * bool(crashes.read and crashes.unread)
    untried = [f"No crash point was tried, as {crashes.lack}."] * bool(crashes.lack)
    return [" ".join(lines)] * bool(lines) + untried


#: What an exploration chooses anew for each run.
_OF_A_SCENARIO = {"restart", "deadline"}


def gate_of(plans: Sequence[Plan]) -> str:
    """The table under which a bare `rl-harness check` makes these runs. It has one address."""
    if not plans:
        return ""
    first, address = plans[0], next(filter(None, (plan.workload.intercept for plan in plans)), None)
    shared = _keys(first.changed(intercept=address), but=("warm", *_OF_A_SCENARIO))
    shared["set"] = {name: x for name, x in first.workload.overrides.items() if x is not None}
    scenarios = {
        plan.name: _scenario(plan) for plan in plans if plan.workload.intercept in (None, address)
    }
    table = tomli_w.dumps({"tool": {"rl-harness": {**_given(shared), "scenarios": scenarios}}})
    unset = (name for name, value in first.workload.overrides.items() if value is None)
    return table + "".join(f"# TOML has no None, so add --set {name}=None\n" for name in unset)


def _scenario(plan: Plan) -> dict[str, Any]:
    faults, own = plan.experiment.faults, _keys(plan, but=OPTIONS.keys() - _OF_A_SCENARIO)
    return {"faults": faults if faults[1:] else faults[0], **own}


def _keys(plan: Plan, but: Collection[str]) -> dict[str, Any]:
    given = ((OPTIONS[name], value) for name, value in plan.options().items() if name not in but)
    return {option.key: option.show(value) for option, value in given}


def _given(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if value}
