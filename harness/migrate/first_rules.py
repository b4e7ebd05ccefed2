"""The verdict and the figures of a history that holds none. These rules are never to change.

Such a run ended at the first moment at which its verdict was certain, so nothing here waits.
They use nothing of today's judge, so that no change to it can change a released verdict.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterable, Mapping

from harness.core.history import events
from harness.migrate.first_run import Run, Runner, Trainer

_Answer = tuple[str, str]
#: Seconds, by their names in an `end` event.
_Timing = Mapping[str, float]
_UNKNOWN = "inconclusive"
_ORDER = ("stalled", "starved", "degraded", _UNKNOWN, "recovered")
_SERVICES = ("raylet", "gcs", "agent", "node")


def verdict_of(run: Run, timing: _Timing) -> events.Verdict:
    verdict, reason = _UNKNOWN, "the run was interrupted"
    for end in run.all(events.End):
        verdict, reason = _decide(run, end.t, timing)
    runners = run.runners.values()
    cost = {
        "recovery_seconds": _recovery_seconds(run) if verdict == "recovered" else None,
        "restarts": sum(death < r.joins[-1].t for r in runners for death in r.deaths),
        "steps_lost": _steps_lost(run, verdict) if run.firings else 0,
    }
    return events.Verdict(verdict, reason, figures=cost)


def _decide(run: Run, now: float, timing: _Timing) -> _Answer:
    for obstacle in run.all(events.Obstacle):
        return _UNKNOWN, obstacle.reason
    if not run.firings:
        return _UNKNOWN, _why_unfired(run, timing)
    for corrupted in run.all(events.Corrupted):
        return "corrupted", corrupted.reason
    if run.crash:
        return "crashed", run.crash
    if not run.trainers:
        return _UNKNOWN, "no env step was seen"
    trainers = _judged(run)
    if raised := next((t.raised for t in trainers if t.raised), None):
        return "crashed", f"training raised {raised}, and did not start again"
    if unfired := [fault for i, fault in enumerate(run.faults) if not run.firings_of(i)]:
        return _UNKNOWN, f"{', '.join(map(str, unfired))} never fired"
    answers = (_after_faults(run, trainer, now, timing) for trainer in trainers)
    return min(answers, key=lambda answer: _ORDER.index(answer[0]))


def _why_unfired(run: Run, timing: _Timing) -> str:
    if run.crash:
        return f"no fault had fired when {run.crash}"
    if not run.steps:
        return "no env step was seen"
    if run.exited is not None:
        return f"the script ended before any fault fired, after {run.steps} steps"
    return f"no fault fired in {timing['deadline']:.0f} s, and {run.steps} steps"


def _after_faults(run: Run, trainer: Trainer, now: float, timing: _Timing) -> _Answer:
    exited, lasting = run.exited is not None, run.lasting
    finished = exited or trainer.stopped is not None
    stop = trainer.stopped or run.exited or now
    back = _round_after(run, trainer, _last_setback(run, trainer))
    calm = run.endless or not lasting
    if back is not None and calm:
        limit = 0.0 if _spent(run) else _limit(run, timing)
        if _round_after(run, trainer, max(back + timing["settle"], limit)):
            return "recovered", "every runner stepped again, and training went on"
    trouble = _in_window(run, trainer, stop, timing)
    if back is not None and ((calm and exited) or (finished and not lasting)):
        if any(getattr(fault, "target", None) in _SERVICES for fault in run.faults):
            return _UNKNOWN, "the script ended before the loss of one of Ray's services could show"
        for runner in _required(run, trainer):
            if runner.raised is not None and _first_after(runner.steps, runner.raised) is None:
                return "degraded", f"{runner.name} raised, and took no step after that"
        return trouble or ("recovered", "every runner stepped again, and training ran to its end")
    if lasting:
        return trouble or (_UNKNOWN, "the run ended while a fault still lasted")
    return trouble or (_UNKNOWN, "every runner stepped, but the run ended before that had held")


def _in_window(run: Run, trainer: Trainer, stop: float, timing: _Timing) -> _Answer | None:
    start = max(stop - timing["window"], _last_firing(run))
    span, hint = f"in the last {max(0.0, stop - start):.0f} s", _hint(run, timing)
    runners = _required(run, trainer)
    if _first_after(trainer.iterations, start) is None:
        hurt = any(runner.deaths for runner in runners)
        if stop - start < 1.5 * timing["pace"] and not (hurt and run.exited is not None):
            return _UNKNOWN, f"too little time was left after the fault for an iteration ({span})"
        return "stalled", f"no iteration finished {span}{hint}"
    idle = [runner.name for runner in runners if _first_after(runner.steps, start) is None]
    others = [r for r in run.runners_of(trainer) if r in runners or not r.occasional]
    if not any(_first_after(runner.steps, start) for runner in others):
        if any(join.pool for runner in runners for join in runner.joins[-1:]):
            return "stalled", f"no worker took a step {span}{hint}"
        return "starved", f"iterations finished {span}, with no steps{hint}"
    waiting = [r.name for r in runners if r.occasional and [r.joins[-1].t] > r.troubles[-1:]]
    if idle and idle == waiting:
        return _UNKNOWN, f"{', '.join(idle)} started again, but was given no work by the deadline"
    if idle:
        return "degraded", f"{', '.join(idle)} took no step {span}{hint}"
    for runner in runners if run.exited is not None else ():
        for died in runner.deaths[-1:]:
            if not _first_after(runner.steps, died) and any(
                _first_after(r.steps, died + 1) for r in others
            ):
                return "degraded", f"{runner.name} died, and training ended without it"
    return None


def _hint(run: Run, timing: _Timing) -> str:
    if run.lasting:
        return "; the fault still lasted"
    if run.all(events.Raised) and timing["deadline"] < timing["restart_delay"]:
        return f"; the deadline is shorter than the {timing['restart_delay']:.0f} s restart delay"
    return ""


def _required(run: Run, trainer: Trainer) -> list[Runner]:
    """Each replacement worker cancels out one idle worker."""
    needed = _by_name(run, trainer)
    spares = sum(runner.spare and bool(runner.steps) for runner in needed)
    pool = [runner for runner in needed if not runner.occasional]
    relieved = sorted(pool, key=lambda runner: (runner.spare, runner.last_step))[:spares]
    return [runner for runner in needed if runner not in relieved]


def _whole_after(run: Run, trainer: Trainer, t: float) -> float | None:
    times = [_first_after(runner.steps, t) for runner in _required(run, trainer)]
    return None if not times or None in times else max(filter(None, times))


def _round_after(run: Run, trainer: Trainer, t: float) -> float | None:
    stepped = _whole_after(run, trainer, t)
    return None if stepped is None else _first_after(trainer.iterations, stepped)


def _last_setback(run: Run, trainer: Trainer) -> float:
    runners = run.runners_of(trainer)
    deaths = [t for runner in runners for t in runner.deaths]
    if run.exited is not None or trainer.stopped is not None:
        deaths = [t for t in deaths if any(t < runner.last_step for runner in runners)]
    endings = [] if run.endless else [event.t for event in run.all(events.Ended)]
    return max([_last_firing(run), *endings, *deaths])


def _recovery_seconds(run: Run) -> float | None:
    times = (_whole_after(run, t, _last_setback(run, t)) for t in _judged(run))
    back = max(filter(None, times), default=None)
    return None if back is None else round(back - run.firings[0].t, 1)


def _steps_lost(run: Run, verdict: str) -> int:
    lost = sum(applied.unseen for applied in run.all(events.Applied)[-1:])
    for runner in run.runners.values():
        iterations = [0.0, *run.trainers[runner.trainer].iterations]
        for_good = [t for t in runner.troubles[-1:] if _first_after(runner.steps, t) is None]
        ends = [math.inf] * (verdict in ("crashed", "stalled"))
        counted = 0.0
        for loss in sorted([*runner.deaths, *for_good, *ends]):
            stepped = [t for t in runner.steps if t <= loss]
            since = iterations[bisect.bisect(iterations, stepped[-1]) - 1] if stepped else loss
            since = max(since, iterations[-1]) if loss == math.inf else since
            lost += sum(runner.steps[t] for t in stepped if t > max(since, counted))
            counted = loss
    return lost


def _judged(run: Run) -> list[Trainer]:
    first, last = run.firings[0].t, run.firings[-1].t
    trainers = list(run.trainers.values())
    present = [t for t in trainers if t.started < last and (t.stopped or last) >= first]
    touched = [t for t in trainers if t.raised or any(_troubled(run, r) for r in run.runners_of(t))]
    chosen = [t for t in trainers if t in touched or (t in present and t.stopped is None)]
    return chosen or present or trainers


def _by_name(run: Run, trainer: Trainer) -> list[Runner]:
    runners = run.runners_of(trainer)
    regular = [r for r in runners if r.expected or (r.steps and not r.occasional)]
    regular = regular or [r for r in runners if r.steps]

    def is_needed(r: Runner) -> bool:
        if _troubled(run, r):
            return not ((r.left or r.occasional) and r.last_step > r.troubles[-1])
        return r in regular and not r.left

    return list(filter(is_needed, runners)) or [r for r in regular if r.left]


def _troubled(run: Run, runner: Runner) -> bool:
    return any(t >= run.firings[0].t for t in runner.troubles[-1:])


def _last_firing(run: Run) -> float:
    places = (0 if fault.times == "always" else -1 for fault in run.faults)
    return max(run.firings_of(index)[place].t for index, place in enumerate(places))


def _spent(run: Run) -> bool:
    for index, fault in enumerate(run.faults):
        victims = [firing.runner for firing in run.firings_of(index)]
        counts = [len(victims)]
        if getattr(fault, "target", None) == "all-runners":
            runners = [runner for runner in run.runners.values() if not runner.occasional]
            counts += [victims.count(runner.name) for runner in runners if not runner.left]
            counts += [0] * (len(runners) < run.plan.measured.workers)
        if fault.times == "always" or min(counts) < fault.times:
            return False
    return True


def _limit(run: Run, timing: _Timing) -> float:
    durations = (getattr(fault, "duration", None) or 0.0 for fault in run.faults)
    course = max((d for d in durations if d != math.inf), default=0.0)
    return _last_firing(run) + course * (run.plan.experiment.deadline is None) + timing["deadline"]


def _first_after(times: Iterable[float], start: float) -> float | None:
    return next((t for t in times if t > start), None)
