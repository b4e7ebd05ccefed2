"""A script that has shown no progress yet: what it is doing, and how long to wait for it.

One that loads data or compiles can take minutes, and is busy in the same way as one that trains
unseen. So it is given up early only when it loads nothing, and waiting could show nothing either.
"""

from __future__ import annotations

import collections

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.roles import SAVES
from harness.core.thresholds import (
    BRIEFLY,
    CHANCE,
    LOADING_MEGABYTES,
    LONG_START,
    PATIENCE,
    REPEATS,
)

_LOADING, _CONNECTED = "loading data", "talking to another program"
_COMPUTING, _IDLE = "computing", "nearly idle"


def limit_of(evidence: Evidence) -> float:
    """The longest wait for a step with no fault. Beside a control, a start is known to end."""
    plan, control = evidence.plan, evidence.control
    known = CHANCE * (control.first_step or 0.0) if control else 0.0
    return max(PATIENCE, known, plan.reach.startup or plan.experiment.deadline or 0.0)


def why_given_up(evidence: Evidence, now: float) -> str | None:
    """For a control with no step. None while it is worth waiting for."""
    ended = evidence.exited is not None
    if not (ended or now > limit_of(evidence) or _waits_in_vain(evidence, now)):
        return None
    seen = f"no env step was seen, and no update; {what_was_seen(evidence, now)}"
    if ended:
        return f"the script ended, and {seen}"
    return (
        f"in {now:.0f} s, {seen}. If it trains, call harness.record_update(**state) after each "
        "update. If it only needs longer to start, raise --deadline"
    )


def what_was_seen(evidence: Evidence, now: float) -> str:
    seen = []
    if evidence.exited is None and (doing := _doing(evidence, now)):
        seen.append(f"is {doing}")
        if _has_no_library(evidence):
            seen.append("has imported no library whose envs or updates can be seen")
    if saves := evidence.whole_saves():
        times = evidence.progress[SAVES].total
        seen.append(f"has saved {times} times, last to {saves[-1].paths[0]}")
    else:
        seen.append("has not saved")
    return "; ".join(f"it {each}" for each in seen)


def _waits_in_vain(evidence: Evidence, now: float) -> bool:
    asked = evidence.plan.reach.startup or 0.0
    if now < asked or evidence.trainers or evidence.updates:
        return False
    if _doing(evidence, now) not in (_COMPUTING, _IDLE):
        return False
    # Data is prepared in new files. It is a checkpoint that is written over and over.
    paths = collections.Counter(tuple(save.paths) for save in evidence.whole_saves())
    rewrites = any(count >= REPEATS for count in paths.values())
    return rewrites or (_has_no_library(evidence) and not _lately(evidence, now)[-1].may_import)


def _has_no_library(evidence: Evidence) -> bool:
    """That is known only of one cold Python. A shell, say, may have another to start."""
    alone = all(each.processes == 1 for each in evidence.all(events.Starting)[-1:])
    return alone and not (evidence.plan.workload.warm or evidence.all(events.Library))


def _lately(evidence: Evidence, now: float) -> list[events.Starting]:
    """The polls that cover the last `LONG_START`. None if the run is younger."""
    polls = evidence.all(events.Starting)
    older = sum(each.t <= now - LONG_START for each in polls)
    return polls[older - 1 :] if older else []


def _doing(evidence: Evidence, now: float) -> str | None:
    if not (polls := _lately(evidence, now)):
        return None
    first, last = polls[0], polls[-1]
    grown = max(max(each.memory for each in polls) - first.memory, last.read - first.read)
    if grown >= LOADING_MEGABYTES:
        return _LOADING
    if any(each.connected for each in polls):
        return _CONNECTED
    return _COMPUTING if last.cpu - first.cpu > BRIEFLY * LONG_START else _IDLE
