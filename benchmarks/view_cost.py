"""What the private view costs: `python benchmarks/view_cost.py`.

It times a process that does nothing, in turns with and without a view that is built and taken down
around it. Then a process in a view saves 500 MB, in turns through an overlay and straight to the
same disk. Exits 1 if the view adds 0.3 s to a run, or 5% to a save.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.files import kept
from harness.files.protection import PRIVATE_VIEW, Protection, on_this_host

MOST_SECONDS, MOST_RATIO = 0.3, 1.05


def run(command: list[str], root: Path, in_a_view: bool) -> float:
    """The seconds that it takes, in a new process, as a view cannot be left."""
    start = time.perf_counter()
    if (child := os.fork()) == 0:
        folder, scratch = (Path(tempfile.mkdtemp(dir=root)) for _ in range(2))
        protection = Protection(folder, scratch, [], None) if in_a_view else None
        if protection:
            protection.watch(lambda why, _: print(why), lambda change, _: protection.decide(change))
        options = protection.start_options(root) if protection else {"cwd": root}
        status = subprocess.call([word.format(run=folder) for word in command], **options)
        if protection:
            protection.close(share_caches=False)
        os._exit(status)
    if os.waitpid(child, 0)[1]:
        sys.exit("a run failed")
    return time.perf_counter() - start


def save_in_turns(own: Path, pairs: int, megabytes: int) -> None:
    data = os.urandom(10**6)

    def timed(path: Path) -> float:
        start = time.perf_counter()
        with path.with_suffix(".tmp").open("wb") as file:
            for _ in range(megabytes):
                file.write(data)
        path.with_suffix(".tmp").replace(path)
        seconds = time.perf_counter() - start
        path.unlink()
        return seconds

    ratios, places = [], [Path("model.pt").absolute(), own / "model.pt"]
    for pair in range(pairs):
        seconds = {place: timed(place) for place in (places[::-1] if pair % 2 else places)}
        ratios.append(seconds[places[0]] / seconds[places[1]])
    (own / "ratios.json").write_text(json.dumps(ratios))


def measure(root: Path, pairs: int, megabytes: int) -> int:
    times = [[run(["true"], root, in_a_view) for in_a_view in (True, False)] for _ in range(pairs)]
    added = statistics.median(viewed - plain for viewed, plain in times)
    print(f"the view adds {added:.3f} s to a run")
    options = [f"--pairs={pairs}", f"--megabytes={megabytes}", "--own={run}"]
    run([sys.executable, str(Path(__file__).absolute()), *options], root, in_a_view=True)
    ratios = json.loads(next(root.glob("*/ratios.json")).read_text())
    ratio, spread = statistics.median(ratios), f"{min(ratios):.2f} to {max(ratios):.2f}"
    print(f"a save of {megabytes} MB takes {ratio:.3f} times as long ({spread})")
    return int(added > MOST_SECONDS or ratio > MOST_RATIO)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=25)
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--own", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.own:
        sys.exit(save_in_turns(given.own, given.pairs, given.megabytes))
    if (found := on_this_host())[0] != PRIVATE_VIEW:
        sys.exit(f"this host has no private view: {found[1]}")
    scratch = Path(tempfile.mkdtemp())
    try:
        sys.exit(measure(scratch, given.pairs, given.megabytes))
    finally:
        kept.remove_folder(scratch)
