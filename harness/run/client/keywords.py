"""From the arguments of `harness.check`, and of the `training_check` fixture, to a plan."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from harness.core.errors import UsageError, unknown
from harness.core.faults import Fault, keys
from harness.core.plan import Plan
from harness.core.scenarios import STANDARD, Scenario
from harness.run.client.config import split_command
from harness.run.client.request import Request


def plan_of(
    *faults: str | Fault,
    scenario: str | None = None,
    settings: Mapping[str, Any] | None = None,
    command: str | Sequence[Any] = (),
    server: str | Sequence[Any] = (),
    deadline: str | float | None = None,
    hold: str | float | None = None,
    restart: int = 0,
    cwd: str | os.PathLike[str] | None = None,
    allow_loss: str | Sequence[str] = (),
    profile: str | None = None,
    runners: int | None = None,
    client: str | None = None,
    intercept: str | None = None,
    warm: bool | None = None,
    guard: bool = False,
    allow_unchecked: str | Sequence[str] = (),
    writable: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    resume: str | Sequence[Any] = (),
    exact: bool = False,
) -> Plan:
    asked = Request(
        command=_words(command),
        server=_words(server),
        overrides=settings or {},
        deadline=None if deadline is None else keys.seconds(deadline),
        hold=None if hold is None else keys.seconds(hold),
        restart=restart,
        resume=_words(resume),
        exact=exact,
        cwd=None if cwd is None else os.fspath(cwd),
        allow_loss=_one_or_more(allow_loss),
        allow_unchecked=_one_or_more(allow_unchecked),
        writable=_one_or_more(writable),
        profile=profile,
        runners=runners,
        client=client,
        intercept=intercept,
        warm=warm,
        guard=guard,
    )
    return asked.plan(_scenario(faults, scenario))


def _words(command: str | Sequence[Any]) -> list[str]:
    return split_command(command) if isinstance(command, str) else [str(word) for word in command]


def _one_or_more(value: Any) -> list[str]:
    values = [value] if isinstance(value, (str, os.PathLike)) else value
    return [os.fspath(each) if isinstance(each, os.PathLike) else each for each in values]


def _scenario(faults: Sequence[str | Fault], name: str | None) -> Scenario:
    if name is None:
        return Scenario.of(*faults)
    if faults:
        raise UsageError("give faults or a scenario, not both")
    if name not in STANDARD:
        raise unknown("scenario", name, STANDARD)
    return STANDARD[name]
