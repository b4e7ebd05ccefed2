"""Does each restart leave something behind? That takes a fault that fires several times."""

from __future__ import annotations

from collections.abc import Iterator

from harness.core.evidence import Evidence
from harness.core.history.events import Fired, Holdings, Launched
from harness.core.judge.case import Case
from harness.core.judge.check_results import (
    CheckResult,
    not_applicable,
    not_checked,
    passed,
    warning,
)
from harness.core.judge.table import TOO_SOON
from harness.core.thresholds import CHANCE, LEAKED_DESCRIPTORS, LEAKED_MEGABYTES, REPEATS

FIRINGS = REPEATS
#: What is watched, what it is called, and the least that a restart must add for it to count.
_WATCHED = {
    "processes": ("processes", 1),
    "descriptors": ("open descriptors", LEAKED_DESCRIPTORS),
    "memory": ("MB of memory", LEAKED_MEGABYTES),
    "files": ("checkpoint files", 1),
}


def check(case: Case) -> CheckResult:
    evidence, control = case.evidence, case.evidence.control
    firings = len(_strikes(evidence))
    usual = control.all(Holdings) if control else []
    now = [each for each in evidence.all(Holdings) if each.t > (case.back or case.stop)][-REPEATS:]
    measured = len(usual) > 1 and bool(now) and bool(firings)
    grown = "; ".join(_grown(case, usual, now, max(1, firings - 1))) if measured else ""
    if firings < FIRINGS:
        # A command that was started again has kept nothing.
        reason = f"that takes a fault with times={FIRINGS} or more"
        if grown and not evidence.all(Launched)[1:]:
            return not_checked(f"there are {grown}; to be sure, {reason}", suspected=grown)
        return not_applicable(reason)
    if not measured:
        soon = len(usual) > 1 and not (case.finished or case.status.overdue or evidence.endless())
        reason = "training was not whole for long enough to measure it"
        return not_checked(reason, TOO_SOON if soon else None)
    if grown:
        return warning(f"after {firings} firings there are {grown}")
    return passed("the restarts left no processes, descriptors, memory or checkpoints behind")


def _strikes(evidence: Evidence) -> list[Fired]:
    return [each for each in evidence.firings if evidence.faults[each.fault].family != "network"]


def _grown(case: Case, usual: list[Holdings], now: list[Holdings], restarts: int) -> Iterator[str]:
    # The first restart may cost much, and the others nothing.
    first, second = [*(firing.t for firing in _strikes(case.evidence)), 0.0][:2]
    once = [count for count in case.evidence.all(Holdings) if first < count.t < second][-1:]
    for field, (name, least) in _WATCHED.items():
        levels = [getattr(count, field) for count in usual]
        # What the control gains in its second half, this run has had as long to gain.
        rise = max(levels) - max(levels[: (len(levels) + 1) // 2])
        normal = max(levels) + CHANCE * rise * max(1.0, case.stop / usual[-1].t)
        normal = max([normal, *(getattr(count, field) for count in once)])
        level = min(getattr(count, field) for count in now)
        if level - normal >= restarts * least:
            yield f"{level} {name}, where the control has {max(levels)}"
