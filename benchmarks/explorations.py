"""What `verdicts.py --explore` measures: whether each bug is found, and nothing false of its twin.

A bug is found by a run that has the bug's own verdict, losses and warnings, if the same run of its
twin has not. The exploration is then interrupted. A twin is always explored to the end. It is
correct only where its pair differs, so `tests/corpus/flaws.toml` lists what else is true of it.
"""

from __future__ import annotations

import ast
import functools
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tests.corpus.cases import Script, problems_in


class Outcome(NamedTuple):
    #: The seconds until the first finding of any kind, and until the one that shows the bug.
    first: float | None
    found: float | None
    #: What was said of the twin: truly, and falsely.
    true: int
    false: int


def measure(chosen: list[Script], out: Path, jobs: int, budget: str | None) -> int:
    twins = {s.path.stem.removesuffix("_ok"): s for s in chosen if s.path.stem.endswith("_ok")}
    #: Many bugs are changes to one and the same correct script.
    families: dict[str, list[tuple[Script, Script]]] = {}
    for bug in chosen:
        if twin := twins.get(bug.path.stem.removesuffix("_bug")):
            families.setdefault(_code_of(twin), []).append((bug, twin))
    with ThreadPoolExecutor(jobs) as pool:
        each = pool.map(functools.partial(_family, out=out, budget=budget), families.values())
        outcomes = [outcome for family in each for outcome in family]
    found = [outcome.found for outcome in outcomes if outcome.found]
    print(f"\n{len(found)} of {len(outcomes)} bugs were found")
    firsts = [outcome.first for outcome in outcomes if outcome.first]
    for what, times in (("the first finding", firsts), ("the bug", found)):
        if times:
            print(f"to {what}: median {statistics.median(times):.0f} s, most {max(times):.0f} s")
    true, false = sum(o.true for o in outcomes), sum(o.false for o in outcomes)
    print(f"of {len(families)} distinct twins, {true} problems were true, and {false} false")
    return int(bool(false) or 10 * len(found) < 9 * len(outcomes))


def _code_of(script: Script) -> str:
    if script.path.suffix != ".py":
        return script.path.name
    return str([*map(ast.dump, ast.parse(script.path.read_bytes()).body[1:]), script.arguments])


def _family(pairs: list[tuple[Script, Script]], out: Path, budget: str | None) -> list[Outcome]:
    twin = pairs[0][1]
    options = ("--budget", budget or ("15m" if "ray" in twin.needs else "5m"))
    runs = {run["name"]: run for run in twin.explore(out / twin.path.stem, *options)}
    said = [(run, problem) for run in runs.values() for problem in problems_in(run)]
    false = [(run, problem) for run, problem in said if not twin.has_flaw(run["name"], problem)]
    for run, problem in false:
        _say("FALSE", twin, f"{run['name']}: {problem}: {run['reason']}")
    unsure = [name for name, run in runs.items() if run["verdict"] == "inconclusive"]
    counts = f"{len(runs)} runs, {len(said) - len(false)} true problems"
    _say("twin", twin, counts + f"; inconclusive: {', '.join(unsure)}" * bool(unsure))
    times = [_times(bug, runs, out / bug.path.stem, options) for bug, _ in pairs]
    head = Outcome(*times[0], len(said) - len(false), len(false))
    return [head, *(Outcome(*pair, 0, 0) for pair in times[1:])]


def _times(
    bug: Script, twins: dict[str, dict], out: Path, options: tuple[str, ...]
) -> tuple[float | None, float | None]:
    def shows(run: dict) -> bool:
        twin = twins.get(run["name"])
        return bool(problems_in(run)) and bug.is_right(run) and not (twin and bug.is_right(twin))

    runs = bug.explore(out, *options, until=shows)
    first = next((run["ended"] for run in runs if problems_in(run)), None)
    if run := next(filter(shows, runs), None):
        _say("found", bug, f"by {run['name']}, in {run['ended']:.0f} s: {run['verdict']}")
    else:
        _say("MISSED", bug, f"in {len(runs)} runs")
    return first, run and run["ended"]


def _say(outcome: str, script: Script, text: str) -> None:
    print(f"{outcome:7} {script.path.name:28} {text}", flush=True)
