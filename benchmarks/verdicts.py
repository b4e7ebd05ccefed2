"""How often the verdict is wrong, on scripts whose truth is known: `python benchmarks/verdicts.py`.

It checks each script of `tests/corpus/scripts`, or those whose names hold one of the given words.
With `--explore` it names no fault, and prints whether `explore` finds each bug, and how soon.
With `--record` it stores the histories of those that are right, for the tests to judge again.
It exits 1 unless every verdict and every detail is right. With `--explore`, that is if anything
false is said of a correct script, or over a tenth of the bugs are missed.
"""

from __future__ import annotations

import argparse
import collections
import contextlib
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks import explorations
from tests.corpus import recorded
from tests.corpus.cases import Script, scripts

OUTCOMES = (
    "right",
    "false recovered",
    "false accusation",
    "wrong failure",
    "wrong detail",
    "inconclusive",
)
#: It ends with its parent, whose pipe it watches.
SPIN = "import os, threading\nthreading.Thread(target=lambda: os.read(0, 1) or os._exit(0)).start()\nwhile True: pass"  # noqa: E501


def outcome(script: Script, run: dict) -> str:
    if (verdict := run["verdict"]) in script.truth:
        return "right" if script.is_right(run) else "wrong detail"
    if verdict == "inconclusive":
        return verdict
    if verdict == "recovered":
        return "false recovered"
    return "false accusation" if "recovered" in script.truth else "wrong failure"


def measure(
    chosen: list[Script], out: Path, jobs: int, warm: bool, record: bool
) -> collections.Counter[str]:
    histories = {}

    def check(script: Script) -> str:
        run = script.check(out / script.path.stem, *["--warm"] * warm)
        kind = outcome(script, run)
        print(f"{kind:17} {script.path.name:28} {run['verdict']}: {run['reason']}", flush=True)
        if kind == "right":
            histories[script.path.stem] = run["history"]
        return kind

    with ThreadPoolExecutor(jobs) as pool:
        counts = collections.Counter(pool.map(check, chosen))
    if record:
        recorded.store(histories)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--jobs", type=int, default=4, help="checks at once; they mostly wait")
    parser.add_argument("--busy", type=int, default=0, help="keep this many cores busy meanwhile")
    parser.add_argument("--out", type=Path, help="keep the histories here")
    parser.add_argument("--warm", action="store_true", help="much quicker for scripts with Ray")
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--explore", action="store_true")
    parser.add_argument("--budget", help="of each exploration; 5m, or 15m with Ray")
    options = parser.parse_args()
    named = [s for s in scripts() if any(word in s.path.name for word in options.words or [""])]
    for script in named:
        if script.lack():
            print(f"{'skipped':17} {script.path.name:28} {script.lack()}")
    chosen = [script for script in named if not script.lack()]
    if not chosen:
        parser.error("no script that can run here has one of those words in its name")
    with contextlib.ExitStack() as stack:
        for _ in range(options.busy):
            stack.enter_context(
                subprocess.Popen([sys.executable, "-c", SPIN], stdin=subprocess.PIPE)
            )
        out = options.out or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if options.explore:
            return explorations.measure(chosen, out.absolute(), options.jobs, options.budget)
        counts = measure(chosen, out.absolute(), options.jobs, options.warm, options.record)
    print(f"\n{len(chosen)} scripts:", ", ".join(f"{counts[kind]} {kind}" for kind in OUTCOMES))
    return int(counts["right"] < len(chosen))


if __name__ == "__main__":
    sys.exit(main())
