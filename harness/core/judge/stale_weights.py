"""Does a restarted runner act with older weights than its predecessor had?"""

from __future__ import annotations

from collections.abc import Iterator

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import restarts
from harness.core.judge.findings import Finding, failed


def finding(evidence: Evidence) -> Finding | None:
    """A restart of training takes every runner back, and a script may recycle its runners so."""
    control = evidence.control
    if control is None or restarts.of(evidence) or any(_gone_back(control)):
        return None
    joins = [each for each in evidence.all(events.Joined) if each.t > evidence.struck]
    looks = [
        look
        for before, look in _gone_back(evidence)
        if any(each.runner == look.runner and before.t < each.t < look.t for each in joins)
    ]
    if not looks:
        return None
    reason = f"{looks[0].runner} was restarted, and acted with older weights than it had before"
    return failed("degraded", reason, problem="stale-weights")


def _gone_back(run: Evidence) -> Iterator[tuple[events.Acting, events.Acting]]:
    """Each two looks in a row at a runner of which the second shows older weights."""
    looks = run.all(events.Acting)
    first_seen = {look.weights: look.t for look in reversed(looks)}
    sent_since = {look.runner: look.t for look in looks if not look.new}
    latest: dict[str, events.Acting] = {}
    for look in looks:
        if (before := latest.get(look.runner)) and look.weights != before.weights:
            is_older = first_seen[look.weights] < first_seen[before.weights]
            # Weights that are copied in place look new for good, so it must get others later.
            is_unsent = look.new and not before.new and sent_since[look.runner] > look.t
            if is_older or is_unsent:
                yield before, look
        latest[look.runner] = look
