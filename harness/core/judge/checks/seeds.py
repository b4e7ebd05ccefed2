"""Does a restarted runner use a seed again, and so play episodes that were already played?"""

from __future__ import annotations

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult, not_applicable, passed, warning
from harness.core.units import show_some


def check(case: Case) -> CheckResult:
    evidence = case.evidence
    meant = {event.seed for event in evidence.all(events.Seeded) if event.again}
    repeats = [x for x in _repeats(evidence) if x.t > evidence.struck and x.seed not in meant]
    repeats = [each for each in repeats if not _is_before_its_load(each, evidence)]
    compared = evidence.last(events.Compared)
    names = show_some(compared.env_generators) if compared and compared.env_generators else ""
    if repeats and not (evidence.control and _repeats(evidence.control)):
        runner, seed = repeats[0].runner, repeats[0].seed
        reason = f"{runner} started again with seed {seed}, so it may repeat earlier episodes"
        reason += f", from {names}" * bool(names)
        return warning(f"{reason}: give each start a seed of its own", final=True, seed=seed)
    if names and not evidence.all(events.Seeded):
        reason = f"its env draws the same random numbers as at its first start, from {names}"
        return warning(f"{reason}: give each start a seed of its own", final=True)
    if not any(event.t > evidence.struck for event in evidence.all(events.Seeded)):
        return not_applicable("no runner was seen to seed an env after the fault")
    return passed("no restarted runner gave its env an earlier seed", final=True)


def _is_before_its_load(seeded: events.Seeded, evidence: Evidence) -> bool:
    """Such steps only try the env, or collect data that is meant to be the same."""
    pids = {x.pid for x in evidence.runners[seeded.runner].lives if x.born <= seeded.t <= x.ended}
    first_load = next((load for load in evidence.all(events.Loading) if load.pid in pids), None)
    return first_load is not None and first_load.t > seeded.t


def _repeats(run: Evidence) -> list[events.Seeded]:
    """Of a seed that a life had which is now over."""
    free: dict[tuple[int, int | None], float] = {}
    found = []
    for event in run.all(events.Seeded):
        runner = run.runners[event.runner]
        if runner.occasional or event.again:
            continue
        key = event.seed, event.generator
        if free.get(key, event.t) < event.t:
            found.append(event)
        ends = (life.ended for life in runner.lives if life.born <= event.t <= life.ended)
        free[key] = min([free.get(key, float("inf")), *ends])
    return found
