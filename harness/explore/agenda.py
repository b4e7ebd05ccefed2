"""An exploration's trials as it goes: which may start, and why any was not made."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping

from harness.core.result import Result
from harness.explore.trials import Trial


class Agenda:
    def __init__(
        self, trials: list[Trial], only: Collection[str], lack: Callable[[Trial], str | None]
    ) -> None:
        """`lack` says why this host cannot make a trial."""
        asked = {t.name for t in trials if not only or set(t.groups) & set(only)}
        self._lacks = {t.name: t.lack or lack(t) for t in trials if t.name in asked}
        #: Results are by a trial's place in this list.
        self.trials = [t for t in trials if t.name in asked and not self._lacks[t.name]]

    def may_start(self, number: int, results: Mapping[int, Result]) -> bool:
        trial, made = self.trials[number], {result.name: result for result in results.values()}
        return trial.follows is None or (trial.follows in made and not self._ruled_out(trial, made))

    def left_out(self, results: Mapping[int, Result]) -> list[str]:
        """The trials that apply, and were not made."""
        made = {result.name: result for result in results.values()}
        unmade = (trial for trial in self.trials if trial.name not in made)
        return [trial.name for trial in unmade if not self._ruled_out(trial, made)]

    def not_tried(self, results: Mapping[int, Result], left_out: str) -> dict[str, str]:
        """`left_out` is the reason for those that could have been made."""
        made = {result.name: result for result in results.values()}
        unmade = (trial for trial in self.trials if trial.name not in made)
        reasons = {trial.name: self._ruled_out(trial, made) or left_out for trial in unmade}
        return {**{name: lack for name, lack in self._lacks.items() if lack}, **reasons}

    def _ruled_out(self, trial: Trial, made: Mapping[str, Result]) -> str | None:
        """By the trial that it follows."""
        first = made.get(trial.follows or "")
        if self._lacks.get(trial.follows or "") or (first and not first.came_back):
            return f"{trial.follows} was not recovered, so no fault could follow it"
        if first and trial.role == "save" and any("unread" in check for check in first.checks):
            return f"{trial.follows} showed no load to strike in"
        if first and trial.confirms:
            suspected = (check["name"] for check in first.checks if "suspected" in check)
            if trial.confirms not in suspected:
                return f"{trial.follows} showed no sign of {trial.confirms}"
        return None
