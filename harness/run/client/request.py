"""From what a user asks for to plans. Every mistake is caught here, before anything starts."""

from __future__ import annotations

import re
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import attrs

from harness.core import options
from harness.core.errors import UsageError, unknown
from harness.core.judge.checks import CHECKS
from harness.core.options import RUN, Form, Option
from harness.core.plan import Experiment, Plan, Workload
from harness.core.scenarios import Scenario
from harness.frameworks.outside import warmed_for
from harness.frameworks.rllib import settings
from harness.frameworks.rllib.timeouts import hits_ray_itself
from harness.frameworks.rllib.workload import CLIENTS
from harness.system import machine

#: Only a run that has a hold is watched for what it learns and saves.
_BUILT_IN_HOLD = 1.0
#: The options whose values name something that the table of options cannot import.
_CHOICES: dict[str, tuple[str, Collection[str]]] = {
    "profile": ("profile", settings.PROFILES),
    "client": ("client", CLIENTS),
    "allow_unchecked": ("check", CHECKS),
}


def read(option: Option, given: Any, called: str) -> Any:
    """An option's value as a plan keeps it. An error names the option as the user `called` it."""
    try:
        value = option.read(given)
        if option.name in _CHOICES:
            what, known = _CHOICES[option.name]
            for name in value if option.form is Form.LIST else [value]:
                if name not in known:
                    raise unknown(what, name, known)
        return settings.resolve(None, value) if option.form is Form.TABLE else value
    except UsageError as error:
        raise UsageError(f"{called}: {error}") from None


@attrs.frozen
class Request:
    """All that runs have in common."""

    #: By the names of a plan's fields. What is not here is left to the default.
    given: Mapping[str, Any] = attrs.Factory(dict)

    @classmethod
    def of(cls, **given: Any) -> Request:
        return cls().changed(**given)

    def changed(self, **given: Any) -> Request:
        """None leaves a choice to the default again."""
        return Request({n: x for n, x in {**self.given, **given}.items() if x is not None})

    @property
    def workload(self) -> Workload:
        return Plan.of("", **self.given).workload

    @property
    def experiment(self) -> Experiment:
        return Plan.of("", **self.given).experiment

    def plan(self, scenario: Scenario) -> Plan:
        given = options.joined(self.given, scenario.options)
        plan = Plan.of(scenario.name, **given)
        asked, built_in = plan.workload, not plan.workload.command
        profile = asked.profile or ("recommended" if built_in else None)
        resolved = settings.resolve(profile, asked.overrides)
        if built_in:
            _check_built_in(plan, scenario, resolved)
        else:
            _check_own_script(asked, scenario, given)
        # Ray's services watch their parents, and its monitor weighs whole processes. A fork would
        # change both.
        delicate = scenario.has("memory-pressure") or any(map(hits_ray_itself, scenario.faults))
        learns = built_in and (scenario.needs_learning or plan.experiment.restart)
        warm = given.get("warm", built_in)
        warm = warm and all(framework.can_be_warm() for framework in warmed_for(asked.packages))
        warm = warm and machine.CAN_FORK_WARM and not delicate
        return plan.changed(
            faults=map(str, scenario.faults),
            expect=scenario.expect,
            profile=profile,
            overrides={name: resolved[name] for name in asked.overrides},
            settings=resolved,
            warm=warm,
            packages=asked.packages if warm else (),
            nodes=scenario.targets("node"),
            hold=plan.experiment.hold or (_BUILT_IN_HOLD if learns else None),
            saves=scenario.needs_saves and built_in,
        )


def _check_own_script(asked: Workload, scenario: Scenario, given: Collection[str]) -> None:
    if "runners" in given:
        raise UsageError("--runners is for the built-in workload; use --set num_env_runners=N")
    if "client" in given:
        raise UsageError("--client is for the built-in workload; a script has its own client")
    if scenario.needs_proxy and not asked.intercept:
        raise UsageError(f"{scenario.name}: a network fault needs --intercept HOST:PORT")
    if asked.server and not asked.intercept:
        raise UsageError("--server needs --intercept HOST:PORT, the address that it listens on")
    if scenario.targets("server") and not asked.server:
        raise UsageError(f"{scenario.name}: only a server that --server starts can be a target")
    if asked.cwd is not None and RUN not in asked.cwd and not Path(asked.cwd).is_dir():
        raise UsageError(f"--cwd {asked.cwd}: there is no such folder")
    for program in (*asked.command[:1], *asked.server[:1]):
        if not shutil.which(program):
            raise UsageError(f"cannot run {program!r}: it is not found, or not executable")


def _check_built_in(plan: Plan, scenario: Scenario, resolved: Mapping[str, Any]) -> None:
    given, runners = plan.options(), plan.workload.runners
    if "intercept" in given or "server" in given:
        raise UsageError("--intercept and --server are for your own script; give it after --")
    for name in ("cwd", "resume", "exact"):
        if given.get(name):
            raise UsageError(f"--{name} is for your own script; give it after --")
    if "num_env_runners" in resolved:
        raise UsageError("for the built-in workload, use --runners to set num_env_runners")
    for fault in scenario.faults:
        target = re.fullmatch(r"runner(\d+)", getattr(fault, "target", ""))
        if target and int(target[1]) > runners:
            raise UsageError(f"fault '{fault}': there is no {target[0]} among {runners}")
