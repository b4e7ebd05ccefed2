"""A check's answer."""

from __future__ import annotations

from typing import Any

import attrs

PASSED, FAILED, WARNING, NOT_CHECKED = "passed", "failed", "warning", "not checked"
NOT_APPLICABLE = "not applicable"


@attrs.frozen
class Finding:
    status: str
    reason: str
    #: The row of the verdict table that it leads to, if any.
    row: str | None = None
    #: Whether it holds however the run goes on. Other findings are about the time looked at.
    final: bool = False
    evidence: dict[str, Any] = attrs.Factory(dict)
    #: Whether what was not checked is beside what the faults put at risk, so that it is never owed.
    excused: bool = False


def passed(reason: str, *, final: bool = False, **evidence: Any) -> Finding:
    return Finding(PASSED, reason, None, final, evidence)


def failed(verdict: str, reason: str, *, final: bool = False, **evidence: Any) -> Finding:
    return Finding(FAILED, reason, verdict, final, evidence)


def warning(reason: str, *, final: bool = False, **evidence: Any) -> Finding:
    return Finding(WARNING, reason, None, final, evidence)


def not_checked(
    reason: str,
    row: str | None = None,
    *,
    final: bool = False,
    excused: bool = False,
    **evidence: Any,
) -> Finding:
    """With a `row`, what could not be seen is needed for a verdict."""
    return Finding(NOT_CHECKED, reason, row, final, evidence, excused)


def not_applicable(reason: str) -> Finding:
    """The run has nothing of the kind that the check looks at."""
    return Finding(NOT_APPLICABLE, reason, final=True)
