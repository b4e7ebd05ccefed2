"""Does what is started again die again and again?"""

from __future__ import annotations

from harness.core.judge import recovery
from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult, failed, not_applicable, passed
from harness.core.thresholds import CHANCE, REPEATS, TICK


def check(case: Case) -> CheckResult:
    groups: dict[tuple[str, str], list[recovery.Setback]] = {}
    for setback in case.relapses:
        life = setback.life
        kind = (life.role, life.work) if life else ("trainer", case.trainer.name)
        groups.setdefault(kind, []).append(setback)
    for (role, _), setbacks in groups.items():
        if not case.held and _is_loop(case, setbacks):
            life = setbacks[-1].life
            how = "raised" if life is None else "died" if life.died else "ended"
            last = f", last of {life.summary}" if life and life.summary else ""
            who = life.name if life else "training"
            reason = f"{who} is in a loop: it was restarted and {how} {len(setbacks)} times{last}"
            # With no worker that lasts, training as a whole dies at each restart.
            steady = any(life.alive and life.born < setbacks[0].t for life in case.lives)
            partial = role in ("runner", "helper") and (steady or case.trainer.expected)
            return failed("degraded" if partial else "crashed", reason, times=len(setbacks))
    lives = (*case.lives, *case.evidence.others.values())
    if not (case.status.setbacks or any(life.born > case.evidence.struck for life in lives)):
        return not_applicable("nothing was restarted")
    return passed("nothing that was restarted went on dying")


def _is_loop(case: Case, setbacks: list[recovery.Setback]) -> bool:
    """Workers that end together are one turn of it."""
    turns = [recovery.faults_over(case.evidence)]
    for setback in setbacks:
        if len(turns) == 1 or setback.life is None or setback.life.born > turns[-1] - TICK:
            turns.append(setback.t)
    longest = max(b - a for a, b in zip(turns, turns[1:]))
    goes_on = case.back is None or case.stop - setbacks[-1].t <= CHANCE * longest
    return len(turns) >= REPEATS and goes_on
