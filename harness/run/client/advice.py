"""Looks for the smallest change that makes a run recover, by making each change and running."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.core.history import events
from harness.core.plan import Plan
from harness.core.result import Result
from harness.frameworks.rllib import remedies
from harness.run import stored


class _Search:
    def __init__(self, plan: Plan, run: Callable[[Plan], Result]) -> None:
        self._plan, self._run = plan, run
        self.tried: list[tuple[dict[str, Any], bool, Result]] = []

    def mends(self, change: dict[str, Any], guard: bool = False) -> bool:
        if not (change or guard):
            return False
        if not self.result_of(change, guard):
            plan = self._plan
            changed = plan.changed(
                name=f"advice for {plan.name}",
                overrides={**plan.workload.overrides, **change},
                settings={**plan.workload.settings, **change},
                guard=plan.workload.guard or guard,
            )
            self.tried.append((change, guard, self._run(changed)))
        result = self.result_of(change, guard)
        return result is not None and result.verdict == "recovered"

    def result_of(self, change: dict[str, Any], guard: bool) -> Result | None:
        return next((tried[2] for tried in self.tried if tried[:2] == (change, guard)), None)

    def pared(self, change: dict[str, Any], guard: bool) -> dict[str, Any]:
        """What is left when each setting that it recovers without has been taken out."""
        for name in reversed(list(change)):
            without = {other: value for other, value in change.items() if other != name}
            if self.mends(without, guard):
                change = without
        return change

    def smallest(self, result: Result) -> tuple[dict[str, Any], bool] | None:
        for change in remedies.single_changes(result):
            if self.mends(change):
                return change, False
        whole = remedies.whole_change(result)
        for guard in (False, True):
            worth_trying = not guard or (
                remedies.guard_may_help(result) and not self._plan.workload.guard
            )
            if worth_trying and self.mends(whole, guard):
                return self.pared(whole, guard), guard
        return None


def advised(plan: Plan, result: Result, run: Callable[[Plan], Result]) -> Result:
    """The result with advice, which is stored in its history too."""
    if result.verdict in ("recovered", "inconclusive"):
        return result
    search = _Search(plan, run)
    change, guard = found if (found := search.smallest(result)) else ({}, False)
    after = search.result_of(change, guard)
    advice = {
        "set": change,
        "guard": guard,
        "snippet": remedies.snippet(change, guard, result.ray) if after else None,
        "recovery_seconds": after.recovery_seconds if after else None,
        "instead": None if after else remedies.what_helps(result),
        "tried": [
            {"set": tried, "guard": guarded, "verdict": outcome.verdict, "history": outcome.history}
            for tried, guarded, outcome in search.tried
        ],
    }
    history = stored.History(Path(result.history).parent)
    history.append(events.Advice(advice))
    return history.result()
