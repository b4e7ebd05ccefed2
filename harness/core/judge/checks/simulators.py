"""Has each env a simulator again? One that has none may be making its steps up."""

from __future__ import annotations

import itertools
import math

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult, failed, not_applicable, passed
from harness.core.judge.usual import Stretch
from harness.core.roles import Life


def check(case: Case) -> CheckResult:
    evidence = case.evidence
    lives, lost = evidence.lives("simulator"), _lost(evidence)
    if reason := _unreplaced(case, lives, lost) or _too_few(case, lives, lost):
        return failed("degraded", reason)
    if not lives:
        return not_applicable("no env was seen to start a program")
    return passed("no simulator was lost for good")


def _lost(evidence: Evidence) -> dict[Life, float]:
    """Those that a fault has ended, or frozen for good, and when."""
    lost: dict[Life, float] = {}
    for firing in evidence.firings:
        if getattr(evidence.faults[firing.fault], "target", "") != "simulator" or firing.lasting:
            continue
        # The latest, as a process's id can come again.
        for life in reversed(evidence.lives("simulator")):
            if life.pid == firing.pids[0] and life.born <= firing.t:
                lost.setdefault(life, firing.begun or firing.t)
                break
    return lost


def _unreplaced(case: Case, lives: list[Life], lost: dict[Life, float]) -> str | None:
    """A replacement runs the same program, for the same env or for a new one."""
    evidence, replacements = case.evidence, list(lives)
    envs = {evidence.others[began.life]: began.env for began in evidence.all(events.Began)}
    for life, t in lost.items():
        others = {envs[one] for one in lives if one.born <= t} - {envs[life], None}
        later = (one for one in replacements if one.born > t and envs[one] not in others)
        if replacement := next((one for one in later if one.work == life.work), None):
            replacements.remove(replacement)
        elif case.went_on_after(t) and not _is_being_replaced(case, life, lost):
            return f"the simulator {life.work} was lost, and steps went on without a new one"
    return None


def _is_being_replaced(case: Case, life: Life, lost: dict[Life, float]) -> bool:
    """A fault that fires for ever has always just struck one."""
    return case.evidence.endless() and len(lost) > 1 and life is list(lost)[-1]


def _too_few(case: Case, lives: list[Life], lost: dict[Life, float]) -> str | None:
    """One may be lost to another fault, or its replacement may not have lasted."""
    if case.finished or not case.usual or case.evidence.endless():
        return None
    usually = min(map(_mean, case.usual))
    if not lost:
        # A script that starts again does not have those that its control had heaped up.
        usually = min(usually, _most(lives, {}, 0.0, case.evidence.struck))
    there = _most(lives, lost, case.since, case.stop)
    return f"{there} of the control's {usually} simulators run" if there < usually else None


def _mean(stretch: Stretch) -> int:
    """How many ran at a time."""
    start, stop, lives = stretch.start, stretch.stop, stretch.control.lives("simulator")
    seconds = sum(max(0.0, min(life.ended, stop) - max(life.born, start)) for life in lives)
    return round(seconds / max(stop - start, 1e-3))


def _most(lives: list[Life], lost: dict[Life, float], start: float, stop: float) -> int:
    """The most that ran at a time."""
    spans = [(life.born, min(life.ended, lost.get(life, math.inf))) for life in lives]
    spans = [(born, end) for born, end in spans if born <= stop and end > start]
    changes = sorted(change for born, end in spans for change in ((born, 1), (end, -1)))
    return max(itertools.accumulate(step for _, step in changes), default=0)
