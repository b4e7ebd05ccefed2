"""Whether a fault-free run has passed, and whether it has gone far enough to be compared with."""

from __future__ import annotations

import math

from harness.core import pools
from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import census
from harness.core.judge.table import PASSED, Judgement
from harness.core.plan import Reach
from harness.core.roles import ITERATIONS, STEPS
from harness.core.timing import STARTUP, hold_of, pace_of, pause_of, timing_of

#: Without a fault, the longest wait for an iteration or a step.
_PATIENCE = 900.0
#: For so long, a script may learn from data or write files before its envs begin to step.
_PREPARING = 20.0
#: Nothing says how many workers a script's own pool will have, so late ones are waited for.
_STRAGGLERS = 1.2
#: A run that comes back at once is judged this much after its hold.
_MARGIN = 1.5
#: A control that has come this far beside a healthy run is not made again for the rest.
_NEAR = 0.8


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
    if now > last + _PATIENCE:
        silent = "no step was taken" if evidence.counter == STEPS else "no iteration finished"
        return _unknown(f"{silent} in {_PATIENCE:.0f} s")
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
    seen = f"no env step was seen, and no update; {what_was_seen(evidence)}"
    if evidence.exited is not None:
        return _unknown(f"the script ended, and {seen}")
    saves = [save.began for save in evidence.whole_saves()]
    saves_on = not evidence.trainers and len(saves) > 2 and saves[-1] > saves[0] + _PREPARING
    return _unknown(f"in {now:.0f} s, {seen}") if saves_on or now > STARTUP else None


def what_was_seen(evidence: Evidence) -> str:
    """Of a script that has shown no progress."""
    if saves := evidence.whole_saves():
        return f"it saved {len(saves)} times, last to {saves[-1].paths[0]}"
    return "it has not saved either"


def has_only_updates(evidence: Evidence) -> bool:
    """Whether a control trains with no env. One that has an env may learn from data at first."""
    made = evidence.all(events.Updates)
    if evidence.first_step is not None or evidence.plan.progress == "updates" or not made:
        return False
    if evidence.algorithms:
        return False
    has_envs = evidence.runners or any(
        "gymnasium" in e.packages for e in evidence.all(events.Imported)
    )
    lasted = made[-1].t - made[0].t > (_PREPARING if has_envs else 1.0)
    return evidence.exited is not None or (lasted and len(made) > 2)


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
    if reach.lingers and last >= there:
        there += hold_of(control, pace_of(control), pause_of(control)) + _MARGIN
    iterated = control.counter != ITERATIONS or _iterations(control) >= reach.iterations
    return last >= there and iterated


def needed_for(evidence: Evidence, verdict: str) -> Reach | None:
    """How far a control must go to stand beside this run. None if the one that it has will do."""
    control, end = evidence.control, evidence.end
    if control is None or end is None or evidence.first_step is None or not evidence.firings:
        return None
    if evidence.all(events.Obstacle):
        return None
    steps = max((runner.steps.total for runner in pools.trainees(evidence)), default=0)
    seconds = end.t - evidence.first_step
    patience = 60 + 5 * seconds
    if verdict == "recovered":
        either = Reach(steps=int(_NEAR * steps), patience=_NEAR * seconds, iterations=0)
        return None if reaches(control, either) else Reach(seconds=seconds + _MARGIN)
    if evidence.finished is not None and not evidence.crash:
        # Only a control that goes well past this end shows that it was an early one.
        needed = Reach(steps=math.ceil(1.5 * steps), seconds=1.25 * seconds, patience=patience)
    elif verdict in ("crashed", "degraded") and evidence.plan.pool:
        needed = Reach(steps=steps + 1, seconds=seconds, patience=patience)
    else:
        done = _iterations(evidence, until=_last_healthy(evidence)) + 1
        steps = max(r.steps.between(0, _last_healthy(evidence)) for r in evidence.runners.values())
        needed = Reach(steps=steps + 1, iterations=done, patience=patience)
    return None if reaches(control, needed) else needed.widened()


def _last_healthy(evidence: Evidence) -> float:
    """The last step of the first runner to fall idle. A crash ends them all."""
    return min((r.steps.last for r in pools.trainees(evidence) if r.steps.total), default=0.0)


def _unknown(reason: str) -> Judgement:
    return Judgement("inconclusive", reason)


def _iterations(evidence: Evidence, until: float = math.inf) -> int:
    return evidence.progress[ITERATIONS].between(0, until)


def _is_whole(evidence: Evidence) -> bool:
    """Every runner still steps in the last iterations, and no new worker is likely to come."""
    if evidence.exited is not None:
        return True
    if algorithms := evidence.algorithms:
        lately = ((t, t.iterations[-3:][0]) for t in algorithms if t.iterations)
        return any(census.of(evidence, trainer).trained_after(t) for trainer, t in lately)
    newest = max(runner.joins[0] for runner in evidence.runners.values())
    return evidence.steps.last >= newest + _STRAGGLERS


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
        since = (runner.raised or 0.0) if in_env else runner.troubles[-1] + 1
        if evidence.exited is None:
            since += timing_of(evidence).window
        # A script may end a worker of its own by a signal, and start another in its place.
        planned = runner.pool and (newest > since - 1 or not (in_env or runner.lives[-1].summary))
        peers = (other for other in runners if other.trainer == runner.trainer)
        if not planned and any(other.steps.after(since) for other in peers):
            return f"{runner.name} failed, and was not replaced"
    return None
