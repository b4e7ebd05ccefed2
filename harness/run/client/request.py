"""From what a user asks for to plans. Every mistake is caught here, before anything starts."""

from __future__ import annotations

import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from harness.core.errors import UsageError, unknown
from harness.core.faults import keys
from harness.core.judge.checks import CHECKS
from harness.core.plan import NEWEST, RUN, Plan
from harness.core.scenarios import Scenario
from harness.core.units import parse_address
from harness.frameworks.outside import warmed_for
from harness.frameworks.rllib import settings, workload
from harness.frameworks.rllib.timeouts import hits_ray_itself
from harness.system import machine

_MOST_RUNNERS = 64
_MOST_RESTARTS = 100
#: Only a run that has a hold is watched for what it learns and saves.
_BUILT_IN_HOLD = 1.0


def _restarts(count: int) -> int:
    if type(count) is not int or not 0 <= count <= _MOST_RESTARTS:
        raise UsageError(f"restart: {count!r} is not a count from 0 to {_MOST_RESTARTS}")
    return count


def _resume_word(word: str) -> str:
    if "{newest" in NEWEST.sub("", word):
        raise UsageError(f"--resume: in {word!r}, write the pattern as {{newest:GLOB}}")
    return word


@attrs.frozen(kw_only=True)
class Request:
    """All that runs have in common. None leaves a choice to the default."""

    command: Sequence[str] = ()
    profile: str | None = None
    overrides: Mapping[str, Any] = attrs.Factory(dict)
    runners: int | None = None
    client: str | None = None
    deadline: float | None = None
    intercept: str | None = None
    server: Sequence[str] = ()
    warm: bool | None = None
    packages: Sequence[str] = ()
    guard: bool = False
    hold: float | None = None
    restart: int = 0
    resume: Sequence[str] = ()
    exact: bool = False
    cwd: str | None = None
    allow_loss: Sequence[str] = ()
    allow_unchecked: Sequence[str] = ()
    writable: Sequence[str] = ()

    def plan(self, scenario: Scenario) -> Plan:
        profile = scenario.profile or self.profile or (None if self.command else "recommended")
        overrides = {**self.overrides, **scenario.settings}
        resolved = settings.resolve(profile, overrides)
        self._check_own_script(scenario) if self.command else self._check_built_in(
            scenario, resolved
        )
        # Ray's services watch their parents, and its monitor weighs whole processes. A fork would
        # change both.
        delicate = scenario.has("memory-pressure") or any(map(hits_ray_itself, scenario.faults))
        restart = _restarts(self.restart if scenario.restart is None else scenario.restart)
        learns = (scenario.needs_learning or restart) and not self.command
        warm = not self.command if self.warm is None else self.warm
        warm = warm and all(framework.can_be_warm() for framework in warmed_for(self.packages))
        warm = warm and machine.CAN_FORK_WARM and not delicate
        unchecked = (*self.allow_unchecked, *scenario.allow_unchecked)
        return Plan(
            name=scenario.name,
            faults=tuple(map(str, scenario.faults)),
            expect=scenario.expect,
            command=tuple(self.command),
            runners=2 if self.runners is None else self.runners,
            client=self.client or "reference",
            profile=profile,
            overrides={name: resolved[name] for name in overrides},
            settings=resolved,
            guard=self.guard or scenario.guard,
            intercept=self.intercept,
            server=tuple(self.server),
            warm=warm,
            packages=self.packages if warm else (),
            nodes=scenario.targets("node"),
            deadline=scenario.deadline or self.deadline,
            hold=scenario.hold or self.hold or (_BUILT_IN_HOLD if learns else None),
            restart=restart,
            resume=tuple(map(_resume_word, self.resume)),
            exact=self.exact,
            cwd=self.cwd,
            allow_loss=dict.fromkeys(map(keys.part_name, (*self.allow_loss, *scenario.allow_loss))),
            allow_unchecked=dict.fromkeys(map(keys.one_of(*CHECKS), unchecked)),
            writable=dict.fromkeys(self.writable),
            saves=scenario.needs_saves and not self.command,
        )

    def _check_own_script(self, scenario: Scenario) -> None:
        if self.runners is not None:
            raise UsageError("--runners is for the built-in workload; use --set num_env_runners=N")
        if self.client is not None:
            raise UsageError("--client is for the built-in workload; a script has its own client")
        if self.intercept:
            parse_address(self.intercept)
        elif scenario.needs_proxy:
            raise UsageError(f"{scenario.name}: a network fault needs --intercept HOST:PORT")
        elif self.server:
            raise UsageError("--server needs --intercept HOST:PORT, the address that it listens on")
        if scenario.targets("server") and not self.server:
            raise UsageError(f"{scenario.name}: only a server that --server starts can be a target")
        if self.cwd is not None and RUN not in self.cwd and not Path(self.cwd).is_dir():
            raise UsageError(f"--cwd {self.cwd}: there is no such folder")
        for program in (*self.command[:1], *self.server[:1]):
            if not shutil.which(program):
                raise UsageError(f"cannot run {program!r}: it is not found, or not executable")

    def _check_built_in(self, scenario: Scenario, resolved: Mapping[str, Any]) -> None:
        if self.intercept:
            parse_address(self.intercept)
        if self.intercept or self.server:
            raise UsageError("--intercept and --server are for your own script; give it after --")
        for option, given in (("cwd", self.cwd), ("resume", self.resume), ("exact", self.exact)):
            if given:
                raise UsageError(f"--{option} is for your own script; give it after --")
        if self.client not in (None, *workload.CLIENTS):
            raise unknown("client", str(self.client), workload.CLIENTS)
        if "num_env_runners" in resolved:
            raise UsageError("for the built-in workload, use --runners to set num_env_runners")
        runners = 2 if self.runners is None else self.runners
        if type(runners) is not int or not 0 <= runners <= _MOST_RUNNERS:
            raise UsageError(f"runners: {runners!r} is not a count from 0 to {_MOST_RUNNERS}")
        for fault in scenario.faults:
            numbered = re.fullmatch(r"runner(\d+)", getattr(fault, "target", ""))
            if numbered and int(numbered[1]) > runners:
                raise UsageError(f"fault '{fault}': there is no {numbered[0]} among {runners}")
