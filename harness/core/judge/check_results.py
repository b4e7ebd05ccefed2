"""A check's answer."""

from __future__ import annotations

from typing import Any

import attrs

PASSED, FAILED, WARNING, NOT_CHECKED = "passed", "failed", "warning", "not checked"
NOT_APPLICABLE = "not applicable"


@attrs.frozen
class CheckResult:
    status: str
    reason: str
    #: The row of the verdict table that it leads to, if any.
    row: str | None = None
    #: Whether it holds however the run goes on. Other results are about the time looked at.
    final: bool = False
    evidence: dict[str, Any] = attrs.Factory(dict)
    #: Whether what was not checked is beside what the faults put at risk, so that it is never owed.
    excused: bool = False


def passed(reason: str, *, final: bool = False, **evidence: Any) -> CheckResult:
    return CheckResult(PASSED, reason, None, final, evidence)


def failed(verdict: str, reason: str, *, final: bool = False, **evidence: Any) -> CheckResult:
    return CheckResult(FAILED, reason, verdict, final, evidence)


def warning(reason: str, *, final: bool = False, **evidence: Any) -> CheckResult:
    return CheckResult(WARNING, reason, None, final, evidence)


def not_checked(
    reason: str,
    row: str | None = None,
    *,
    final: bool = False,
    excused: bool = False,
    **evidence: Any,
) -> CheckResult:
    """With a `row`, what could not be seen is needed for a verdict."""
    return CheckResult(NOT_CHECKED, reason, row, final, evidence, excused)


def not_applicable(reason: str) -> CheckResult:
    """The run has nothing of the kind that the check looks at."""
    return CheckResult(NOT_APPLICABLE, reason, final=True)
