"""The verdict that the results of the checks come to: the first row that any leads to."""

from __future__ import annotations

from collections.abc import Mapping

import attrs

from harness.core.judge.check_results import CheckResult

#: From the worst to the best. `inconclusive` stands apart.
VERDICTS = (
    "corrupted",
    "crashed",
    "regressed",
    "stalled",
    "starved",
    "degraded",
    "inconclusive",
    "recovered",
)

#: What a fault-free control gets in place of `recovered`.
PASSED = "passed"

#: Three ways to be inconclusive: nothing can be judged; a fault is missing; time was too short.
NO_BASIS, UNPROVED, TOO_SOON = "no basis", "unproved", "too soon"
#: And a fourth: all went well that could be seen, but a check that was owed could not tell.
UNCHECKED = "unchecked"

ROWS = {
    NO_BASIS: "inconclusive",
    "corrupted": "corrupted",
    "crashed": "crashed",
    UNPROVED: "inconclusive",
    "regressed": "regressed",
    "stalled": "stalled",
    "starved": "starved",
    "degraded": "degraded",
    TOO_SOON: "inconclusive",
    UNCHECKED: "inconclusive",
}


@attrs.frozen
class Judgement:
    verdict: str
    reason: str
    #: By the names of their checks.
    results: Mapping[str, CheckResult] = attrs.Factory(dict)

    @property
    def missing_evidence(self) -> list[str]:
        """The owed checks that could not tell, if nothing else kept the run from `recovered`."""
        rows = {name: result.row for name, result in self.results.items() if result.row}
        return list(rows) if set(rows.values()) == {UNCHECKED} else []


def rank(result: CheckResult) -> int:
    return list(ROWS).index(result.row) if result.row else len(ROWS)


def judgement_of(results: Mapping[str, CheckResult]) -> Judgement:
    """Of two results in one row, the first gives the reason."""
    worst = min(results.values(), key=rank)
    if worst.row is None:
        return Judgement("recovered", results["hold"].reason, results)
    judgement = Judgement(ROWS[worst.row], worst.reason, results)
    if names := judgement.missing_evidence:
        lack = f"{worst.evidence['owed']}, and {names[0]} was not checked: {worst.reason}"
        options = " ".join(f"--allow-unchecked {name}" for name in names)
        return attrs.evolve(judgement, reason=f"{lack}. To do without, give {options}")
    return judgement
