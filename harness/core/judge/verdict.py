"""Asks every check, and says when their answer can no longer change.

The supervisor calls `decide` as the run goes, and ends the run at the first answer. `judge` asks
the same of a finished history, at the moment that it ended.
"""

from __future__ import annotations

import attrs

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import check_results, control, figures, obligations, recovery, table
from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult
from harness.core.judge.checks import CHECKS, basis, folder
from harness.core.judge.table import Judgement
from harness.core.roles import SCRIPT, Trainer
from harness.core.timing import timing_of

_GRAVITY = (
    check_results.FAILED,
    check_results.WARNING,
    check_results.NOT_CHECKED,
    check_results.PASSED,
    check_results.NOT_APPLICABLE,
)


def decide(evidence: Evidence, now: float) -> Judgement | None:
    """The verdict, or None while it could still change."""
    if not evidence.faults:
        return control.decide(evidence, now)
    timing = timing_of(evidence)
    if evidence.all(events.Obstacle) or not evidence.firings:
        lack = basis.lacking(evidence, now, timing)
        return _cut_short({"basis": lack, "folder": folder.of(evidence)}) if lack else None
    trainers = recovery.judged(evidence) or [Trainer(SCRIPT, now)]
    cases = [Case.of(evidence, trainer, now, timing) for trainer in trainers]
    answers = [{name: check(case) for name, check in CHECKS.items()} for case in cases]
    found = _joined(answers)
    worst = min(found.values(), key=table.rank)
    if worst.final and worst.row:
        return _cut_short(found)
    if not all(map(_is_settled, cases, answers)):
        return None
    owing = [
        {name: obligations.applied(case, name, result) for name, result in answer.items()}
        for case, answer in zip(cases, answers)
    ]
    return table.judgement_of(_joined(owing))


def judge(evidence: Evidence) -> Judgement | None:
    """None if the run was interrupted, or a later control asks for more than it showed."""
    return decide(evidence, evidence.end.t) if evidence.end else None


def as_event(evidence: Evidence, judgement: Judgement) -> events.Verdict:
    checks = [
        {"name": name, "status": result.status, "reason": result.reason, **result.evidence}
        for name, result in judgement.results.items()
    ]
    cost = figures.of(evidence, judgement.verdict)
    cost["missing_evidence"] = judgement.missing_evidence
    return events.Verdict(judgement.verdict, judgement.reason, checks, cost)


def _is_settled(case: Case, answer: dict[str, CheckResult]) -> bool:
    rows = {result.row for result in answer.values()} - {None}
    if rows == {table.TOO_SOON}:
        return case.status.overdue or (case.over and case.finished)
    # A script that has turned to other code may be evaluating on its way out.
    return case.over or (case.held and not rows and not case.on_detour)


def _joined(answers: list[dict[str, CheckResult]]) -> dict[str, CheckResult]:
    """Of each check, its gravest result about any trainer."""
    return {name: min((answer[name] for answer in answers), key=_gravity) for name in CHECKS}


def _gravity(result: CheckResult) -> tuple[int, int]:
    return table.rank(result), _GRAVITY.index(result.status)


def _cut_short(found: dict[str, CheckResult]) -> Judgement:
    """What needs training to go on was not seen, either way."""
    unseen = check_results.not_checked("the run ended before this could be seen")
    kept = {name: result for name, result in found.items() if result.final}
    judgement = table.judgement_of({name: kept.get(name, unseen) for name in CHECKS})
    shared = found.get("folder")
    if judgement.verdict == "inconclusive" and shared and shared.status == check_results.WARNING:
        return attrs.evolve(judgement, reason=f"{judgement.reason}; {shared.reason}")
    return judgement
