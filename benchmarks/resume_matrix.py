"""What each framework loses when it has to resume: `python benchmarks/resume_matrix.py`.

It checks each script of `examples/resume`, or those whose rows hold one of the given words, and
prints a table for docs/measurements.md. Exits 1 if a guarded row is not all `recovered`.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.core.plan import Reach
from harness.core.result import Result
from harness.explore.crashes import strips_of
from harness.report.exploration import strip_lines
from harness.run.client.checker import Checker
from harness.run.client.keywords import plan_of
from harness.run.client.sweep import Sweep, crashes_of

EXAMPLES = Path(__file__).absolute().parents[1] / "examples" / "resume"
RLLIB = {"": "rllib_bare", ", Tune": "rllib_tune", ", guarded": "rllib_guarded"}
ROWS = {
    **{f"RLlib {a}{how}": (name, a) for how, name in RLLIB.items() for a in ("PPO", "SAC", "DQN")},
    **{f"Stable-Baselines3 {algorithm}": ("sb3", algorithm) for algorithm in ("PPO", "SAC")},
    "plain torch": ("plain_torch",),
}
COLUMNS = {
    "pre-emption": "preempt:at=50,after=save,grace=30s",
    "kill after a save": "kill:at=50,after=save,target=driver",
    "kill in mid-save": "kill:on=save,at=3,offset=1kB",
    "full disk": "disk-full:at=3,offset=1kB",
}


def cell(result: Result) -> str:
    if result.verdict != "regressed":
        return result.verdict
    how = [words for words in ("from scratch", "an older checkpoint") if words in result.reason]
    return "regressed: " + ", ".join(how or [f"`{part['name']}`" for part in result.lost])


def command_of(row: str) -> list[object]:
    name, *words = ROWS[row]
    return [sys.executable, EXAMPLES / f"{name}.py", "{run}", *words]


def share_survived(row: str, out: Path, jobs: int) -> str:
    """Of the crash points of its saves, by a restart trial for each."""
    plan = plan_of("kill", command=command_of(row), warm=True)
    with contextlib.closing(Checker(out, keeps_all_files=False)) as checker:
        control = checker.control(plan, Reach(saves=4, patience=600), lambda event: None)
        if control.failure:
            return control.failure
        crashes = crashes_of(restarts := checker.restarts(plan, control))
        Sweep(restarts, crashes, lambda _: None).go_on(jobs, lambda: True, checker.interrupt)
    strips = strips_of(crashes, {})
    for line in (line for strip in strips for line in strip_lines(strip)):
        print(line, file=sys.stderr)
    return crashes.lack or f"{sum(s.survived for s in strips)} of {sum(s.tried for s in strips)}"


def measure(rows: list[str], out: Path, jobs: int, hold: str) -> dict[str, list[Result]]:
    def run(row: str, fault: str) -> Result:
        command = command_of(row)
        result = checker.run(plan_of(fault, command=command, restart=2, hold=hold, warm=True))
        print(f"{row}, {fault}: {result.verdict}: {result.reason}", file=sys.stderr, flush=True)
        return result

    with contextlib.closing(Checker(out)) as checker, ThreadPoolExecutor(jobs) as pool:
        cells = {row: [pool.submit(run, row, fault) for fault in COLUMNS.values()] for row in rows}
        return {row: [each.result() for each in cells[row]] for row in rows}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--hold", default="3s")
    parser.add_argument("--out", type=Path, help="keep the histories here")
    parser.add_argument("--only-points", action="store_true", help="measure only the last column")
    options = parser.parse_args()
    rows = [row for row in ROWS if any(word in row for word in options.words or [""])]
    with tempfile.TemporaryDirectory() as home:
        # RLlib writes its logs there.
        os.environ.update(HOME=home, USERPROFILE=home, OMP_NUM_THREADS="1")
        out = (options.out or Path(home)).absolute()
        shares = {row: share_survived(row, out, options.jobs) for row in rows}
        if options.only_points:
            print(*(f"{row}: {share}" for row, share in shares.items()), sep="\n")
            return 0
        results = measure(rows, out, options.jobs, options.hold)
    heads = ["script", *COLUMNS, "crash points survived"]
    print("|", " | ".join(heads), "|\n" + "|---" * len(heads) + "|")
    for row, each in results.items():
        print(f"| {row} |", " | ".join([*map(cell, each), shares[row]]), "|")
    guarded = [result for row in rows if "guarded" in row for result in results[row]]
    return int(any(result.verdict != "recovered" for result in guarded))


if __name__ == "__main__":
    sys.exit(main())
