"""Does a restarted runner act with older weights than its predecessor had?"""

from __future__ import annotations

from collections.abc import Iterator

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import restarts
from harness.core.judge.check_results import CheckResult, failed


def result(evidence: Evidence) -> CheckResult | None:
    """A restart of training takes every runner back, and a script may recycle its runners so."""
    control = evidence.control
    if control is None or restarts.of(evidence) or any(_gone_back(control)):
        return None
    joins = [each for each in evidence.all(events.Joined) if each.t > evidence.struck]
    snapshots = [
        snapshot
        for before, snapshot in _gone_back(evidence)
        if any(each.runner == snapshot.runner and before.t < each.t < snapshot.t for each in joins)
    ]
    if not snapshots:
        return None
    reason = f"{snapshots[0].runner} was restarted, and acted with older weights than it had before"
    return failed("degraded", reason, problem="stale-weights")


def _gone_back(run: Evidence) -> Iterator[tuple[events.Acting, events.Acting]]:
    """Each two snapshots in a row of a runner, of which the second shows older weights."""
    snapshots = run.all(events.Acting)
    first_seen = {snapshot.weights: snapshot.t for snapshot in reversed(snapshots)}
    sent_since = {snapshot.runner: snapshot.t for snapshot in snapshots if not snapshot.new}
    latest: dict[str, events.Acting] = {}
    for snapshot in snapshots:
        if (before := latest.get(snapshot.runner)) and snapshot.weights != before.weights:
            is_older = first_seen[snapshot.weights] < first_seen[before.weights]
            # Weights that are copied in place seem new for good, so it must get others later.
            is_unsent = snapshot.new and not before.new and sent_since[snapshot.runner] > snapshot.t
            if is_older or is_unsent:
                yield before, snapshot
        latest[snapshot.runner] = snapshot
