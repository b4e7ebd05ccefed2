"""Brings the histories of earlier releases up to date as they are read. No file is changed."""

from __future__ import annotations

import attrs

from harness.core.evidence import Evidence
from harness.core.history import Event, events
from harness.core.timing import timing_of
from harness.frameworks.rllib import timeouts
from harness.migrate import first_rules, first_run


def upgraded(history: list[Event]) -> list[Event]:
    """The first release stored no verdict. Its runs get the one that its rules gave them."""
    run, *rest = history
    assert isinstance(run, events.Run)
    if run.rules > 1 or not run.plan.experiment.faults:
        return history
    # A run that ended has stored its timing. Any other is shown with the one that it would get.
    history = [run, timeouts.allowance(Evidence.of(history)), *rest]
    timing = attrs.asdict(timing_of(Evidence.of(history)))
    verdict = first_rules.verdict_of(first_run.Run(history), timing)
    verdict.t = history[-1].t
    return [*history, verdict]
