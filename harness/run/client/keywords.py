"""From the arguments of `harness.check`, and of the `training_check` fixture, to a plan."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from harness.core.errors import UsageError, unknown
from harness.core.faults import Fault
from harness.core.options import OPTIONS
from harness.core.plan import Plan
from harness.core.scenarios import STANDARD, Scenario
from harness.run.client.request import Request, read

KEYWORDS = {option.keyword: option for option in OPTIONS.values()}


def plan_of(*faults: str | Fault, scenario: str | None = None, **keywords: Any) -> Plan:
    """None leaves an option to its default."""
    given = {}
    for keyword, value in keywords.items():
        if (option := KEYWORDS.get(keyword)) is None:
            raise TypeError(str(unknown("keyword", keyword, ["scenario", *KEYWORDS])))
        if value is not None:
            given[option.name] = read(option, value, keyword)
    return Request.of(**given).plan(_scenario(faults, scenario))


def _scenario(faults: Sequence[str | Fault], name: str | None) -> Scenario:
    if name is None:
        return Scenario.of(*faults)
    if faults:
        raise UsageError("give faults or a scenario, not both")
    if name not in STANDARD:
        raise unknown("scenario", name, STANDARD)
    return STANDARD[name]
