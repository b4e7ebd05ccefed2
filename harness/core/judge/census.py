"""The census rule: there must be as many runners at work as there should be.

How many that is, is data. Settings name an algorithm's runners, and each must step. The workers of
a script's own pool have no names that last, so as many must step as in the control.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from harness.core import pools
from harness.core.evidence import Evidence
from harness.core.judge import recovery, usual
from harness.core.roles import Life, Runner, Trainer, first_after


class Census(NamedTuple):
    trainer: Trainer
    #: Each of these must step.
    named: list[Runner]
    #: And so many of these, at one time.
    pool_size: int
    pool: list[Life]

    def whole_after(self, t: float) -> float | None:
        """When all of them had stepped after `t`."""
        times = [runner.steps.after(t) for runner in self.named]
        if self.pool_size:
            times.append(pools.all_stepped_after(self.pool, t, self.pool_size))
        return None if not times or None in times else max(filter(None, times))

    def trained_after(self, t: float) -> float | None:
        """When all of them had stepped after `t`, and any iteration had then finished."""
        stepped = self.whole_after(t)
        if stepped is None or not self.trainer.iterates:
            return stepped
        return first_after(self.trainer.iterations, stepped)


def of(evidence: Evidence, trainer: Trainer, stretches: Sequence[usual.Stretch] = ()) -> Census:
    """`stretches` are the control's at the same point. With none, one worker of a pool will do."""
    named = _named(evidence, trainer)
    if trainer.expected:
        return Census(trainer, named, 0, [])
    pool = pools.lives_of(pools.trainees(evidence))
    size = min(filter(None, (stretch.pool_size for stretch in stretches)), default=1)
    if evidence.control and evidence.control.exited is not None:
        # A worker that was started again may go on alone, after the others have done their share.
        newest = max((life.born for life in pool), default=0.0)
        done = sum(life.how == "left" and not life.hurt and life.ended > newest for life in pool)
        size = min(size, evidence.plan.measured.workers - done)
    return Census(trainer, named, max(size, 1), pool)


def _named(evidence: Evidence, trainer: Trainer) -> list[Runner]:
    runners = [r for r in evidence.runners_of(trainer) if r.pool is None or r.occasional]
    stepped = [r for r in runners if r.pool is None and r.steps.total]
    regular = [r for r in runners if r.expected or (r in stepped and not r.occasional)] or stepped
    needed = []
    for runner in runners:
        if recovery.troubled(evidence, runner):
            # One that left without a step since its trouble gave up; it did not finish.
            rests = runner.left or runner.occasional
            if not (rests and runner.steps.after(runner.troubles[-1])):
                needed.append(runner)
        elif runner in regular and not runner.left:
            needed.append(runner)
    return needed or [r for r in regular if r.left]
