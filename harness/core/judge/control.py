"""Whether a fault-free run has passed, and whether it has gone far enough to be compared with."""

from __future__ import annotations

import math

from harness.core import pools
from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import census, startup
from harness.core.judge.table import PASSED, Judgement
from harness.core.plan import Reach
from harness.core.roles import ITERATIONS, STEPS
from harness.core.thresholds import MOMENT, PREPARING, REPEATS, WORKER_START
from harness.core.timing import hold_of, pace_of, pause_of, timing_of


def decide(evidence: Evidence, now: float) -> Judgement | None:
    if reason := _failure(evidence):
        return _unknown(reason)
    trainers = evidence.trainers.values()
    trained = any(census.of(evidence, t).trained_after(t.started) for t in trainers)
    if trained and reaches(evidence, evidence.plan.reach) and _is_whole(evidence):
        done = _iterations(evidence)
        return Judgement(PASSED, "every runner stepped" + f", in {done} iterations" * bool(done))
    if evidence.first_step is None:
        return _without_a_step(evidence, now)
    if evidence.exited is not None:
        return _unknown("the script ended before every runner had stepped in an iteration")
    if reason := _all_dead(evidence, now):
        return _unknown(reason)
    last = max(evidence.first_step, evidence.progress[evidence.counter].last)
    if now > last + (limit := startup.limit_of(evidence)):
        silent = "no step was taken" if evidence.counter == STEPS else "no iteration finished"
        return _unknown(f"{silent} in {limit:.0f} s; if that is usual, raise --deadline")
    since = now - timing_of(evidence).deadline
    if (
        _iterations(evidence) > evidence.plan.reach.iterations
        and evidence.first_step < since < last
        and not any(census.of(evidence, t).whole_after(since) for t in evidence.algorithms)
    ):
        return _unknown("iterations finished, but not with steps from every runner")
    return None


def _without_a_step(evidence: Evidence, now: float) -> Judgement | None:
    if has_only_updates(evidence):
        return _unknown("it makes updates and steps no env, so its updates will count as steps")
    reason = startup.why_given_up(evidence, now)
    return _unknown(reason) if reason else None


def has_only_updates(evidence: Evidence) -> bool:
    """Whether a control trains with no env. One that has an env may learn from data at first."""
    made = evidence.all(events.Updates)
    if evidence.first_step is not None or evidence.plan.measured.progress == "updates" or not made:
        return False
    if evidence.algorithms:
        return False
    has_envs = evidence.runners or any(
        "gymnasium" in e.packages for e in evidence.all(events.Imported)
    )
    lasted = made[-1].t - made[0].t > (PREPARING if has_envs else MOMENT)
    return evidence.exited is not None or (lasted and len(made) >= REPEATS)


def reaches(control: Evidence, reach: Reach) -> bool:
    if control.exited is not None:
        return True
    if control.first_step is None:
        return False
    runners = pools.trainees(control)
    times = (runner.steps.reached(reach.steps) for runner in runners)
    there = min(filter(None, times), default=math.inf)
    if reach.saves:
        ends = [save.ended or 0.0 for save in control.saves_of_training()]
        there = max(there, *ends[reach.saves - 1 : reach.saves] or [math.inf])
    there = min(there, control.first_step + (reach.patience or math.inf))
    there = max(there, control.first_step + reach.seconds)
    # A step that comes after the goal shows that no pause was cut short.
    last = max((runner.steps.last for runner in runners), default=0.0)
    if reach.adds_hold and last >= there:
        # A run that comes back at once is judged when its new worker has lasted for the hold.
        there += hold_of(control, pace_of(control), pause_of(control)) + WORKER_START
    iterated = control.counter != ITERATIONS or _iterations(control) >= reach.iterations
    return last >= there and iterated


def _unknown(reason: str) -> Judgement:
    return Judgement("inconclusive", reason)


def _iterations(evidence: Evidence) -> int:
    return evidence.progress[ITERATIONS].total


def _is_whole(evidence: Evidence) -> bool:
    """Every runner still steps in the last iterations, and no new worker is likely to come."""
    if evidence.exited is not None:
        return True
    if algorithms := evidence.algorithms:
        lately = ((t, t.iterations[-REPEATS:][0]) for t in algorithms if t.iterations)
        return any(census.of(evidence, trainer).trained_after(t) for trainer, t in lately)
    newest = max(runner.joins[0] for runner in evidence.runners.values())
    return evidence.steps.last >= newest + WORKER_START


def _failure(evidence: Evidence) -> str | None:
    if obstacle := evidence.first(events.Obstacle):
        return obstacle.reason
    raised = (f"training raised {t.raised}" for t in evidence.trainers.values() if t.raised)
    drivers = (life for life in evidence.lives("driver") if life.trains and life.summary)
    failures = [
        evidence.crash,
        *evidence.abandoned.values(),
        *raised,
        *(f"the driver raised {life.summary}" for life in drivers),
        *(event.reason for event in evidence.all(events.Corrupted)),
    ]
    return next(filter(None, failures), None) or _lost_runner(evidence)


def _all_dead(evidence: Evidence, now: float) -> str | None:
    """Their driver may wait for them for ever."""
    lives = [runner.lives[-1] for runner in pools.trainees(evidence) if runner.steps.total]
    if not (lives and all(life.died and life.summary for life in lives)):
        return None
    last = max(lives, key=lambda life: life.ended)
    overdue = now > last.ended + timing_of(evidence).deadline
    return f"every runner died, the last of {last.summary}" if overdue else None


def _lost_runner(evidence: Evidence) -> str | None:
    """A script can go on, and even end well, and have lost a runner on the way."""
    runners = pools.trainees(evidence)
    if evidence.exited is None and not reaches(evidence, evidence.plan.reach):
        return None
    newest = max((life.born for life in pools.lives_of(runners)), default=0.0)
    for runner in runners:
        if not runner.troubles or runner.steps.after(runner.troubles[-1]):
            continue
        # Workers die one after another as a script winds up, but they do not raise in the env.
        in_env = runner.raised is not None and runner.steps.after(runner.raised) is None
        since = (runner.raised or 0.0) if in_env else runner.troubles[-1] + MOMENT
        if evidence.exited is None:
            since += timing_of(evidence).window
        # A script may end a worker of its own by a signal, and start another in its place.
        raised = in_env or runner.lives[-1].summary
        planned = runner.pool and (newest > since - MOMENT or not raised)
        peers = (other for other in runners if other.trainer == runner.trainer)
        if not planned and any(other.steps.after(since) for other in peers):
            return f"{runner.name} failed, and was not replaced"
    return None
