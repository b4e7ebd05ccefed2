"""One trainer at one moment after the faults: all that a check is given."""

from __future__ import annotations

import math

import attrs

from harness.core import pools
from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import census, recovery, usual
from harness.core.judge.census import Census
from harness.core.judge.phases import Phase, Status, status_at
from harness.core.roles import Life, Runner, Trainer, first_after
from harness.core.thresholds import CHANCE, MOMENT, REPEATS, STRETCH_OF_HOLD
from harness.core.timing import Timing


@attrs.frozen(kw_only=True)
class Case:
    evidence: Evidence
    trainer: Trainer
    timing: Timing
    census: Census
    status: Status
    #: The final window, in which training must make progress.
    start: float
    stop: float
    #: The length of the shorter stretch, at its end, that is compared with the control.
    length: float
    #: The control's stretches at the same point. None for the built-in workload.
    usual: list[usual.Stretch]

    @classmethod
    def of(cls, evidence: Evidence, trainer: Trainer, now: float, timing: Timing) -> Case:
        stop = trainer.finished or evidence.exited or now
        # In whole seconds, so that the control's stretches are worked out only once.
        length = math.ceil(max(STRETCH_OF_HOLD * timing.settle, CHANCE * timing.period))
        stretches = usual.stretches_at(evidence, stop, length, timing.pause)
        needed = census.of(evidence, trainer, stretches)
        return cls(
            evidence=evidence,
            trainer=trainer,
            timing=timing,
            census=needed,
            status=status_at(evidence, needed, now, timing),
            start=max(stop - timing.window, recovery.last_firing(evidence)),
            stop=stop,
            length=length,
            usual=stretches,
        )

    @property
    def back(self) -> float | None:
        return self.status.back

    @property
    def held(self) -> bool:
        return self.status.phase is Phase.HELD

    @property
    def over(self) -> bool:
        return self.status.over

    @property
    def finished(self) -> bool:
        """Whether the script, or this trainer, came to an end."""
        return self.evidence.exited is not None or self.trainer.finished is not None

    @property
    def progresses(self) -> bool:
        """Whether the trainer's counter went up in the final window."""
        if self.trainer.iterates:
            return first_after(self.trainer.iterations, self.start) is not None
        return any(runner.steps.after(self.start) for runner in self.trainees)

    @property
    def recent(self) -> float:
        """The start of the stretch that is compared with the control."""
        since = self.back if self.held and self.back else recovery.last_firing(self.evidence)
        return max(self.stop - self.length, since)

    @property
    def since(self) -> float:
        """From when every check counts who is at work, and what they do.

        That is the recent stretch. If a run must be judged without a recovery that has held,
        it is the whole final window, which leaves room for a machine that is slow to run them all.
        """
        settled = self.held and recovery.spent(self.evidence)
        must_judge = self.finished or (self.over and not settled)
        return min(self.start, self.recent) if must_judge else self.recent

    def went_on_after(self, t: float) -> bool:
        """Whether steps followed, other than the last ones of a script that was winding up."""
        return self.evidence.steps.after(t + MOMENT * self.finished) is not None

    @property
    def stepping_since(self) -> float:
        """The first step after the faults and the setbacks."""
        since = max(
            [recovery.faults_over(self.evidence), *(setback.t for setback in self.status.setbacks)]
        )
        return max(since, self.evidence.steps.after(since) or self.stop)

    @property
    def trainees(self) -> list[Runner]:
        return [r for r in pools.trainees(self.evidence) if r.trainer == self.trainer.name]

    @property
    def lives(self) -> list[Life]:
        return pools.lives_of(self.trainees)

    @property
    def relapses(self) -> list[recovery.Setback]:
        """The setbacks after the faults, to what had been started since the first fault."""
        over, struck = recovery.faults_over(self.evidence), self.evidence.struck
        set_up = first_after(self.trainer.set_ups, struck) or math.inf
        later = (each for each in self.status.setbacks if each.t > over)
        return [x for x in later if (x.life.born >= struck if x.life else x.t > set_up)]

    @property
    def loops(self) -> bool:
        """Whether the fault and its relapses make a pattern."""
        return 1 + len(self.relapses) >= REPEATS

    @property
    def on_detour(self) -> bool:
        """Whether steps come from other code than the control's training does."""
        plan = self.evidence.plan
        return any(
            runner.on_detour or runner.pool not in (None, plan.measured.pool)
            for runner in self.trainees
            if runner.steps.after(self.start)
        )

    @property
    def span(self) -> str:
        return f"in the last {max(0.0, self.stop - self.start):.0f} s"

    @property
    def hint(self) -> str:
        """To follow a reason: what else may explain that training is not back."""
        if self.evidence.lasting():
            return "; the fault still lasted"
        delay = self.timing.restart_delay
        if self.evidence.all(events.Raised) and self.timing.deadline < delay:
            return f"; the deadline is shorter than the {delay:.0f} s restart delay"
        return ""
