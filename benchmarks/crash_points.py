"""What crash points cost: `python benchmarks/crash_points.py [peer|files|disk]`.

peer   the time for each crash point, against ckpt-chaos (`pip install ckpt-chaos`), on one finite
       script that both can run. Exits 1 unless it is at least 10 times as fast.
files  a save of 2,000 small files, observed and not. Exits 1 if it takes over twice as long.
disk   the disk in use while a 500 MB checkpoint is tried. Exits 1 if a trial takes over three.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import pickle
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

UPDATES, EVERY = 600, 40
SHARDS, MEGABYTES = 2000, 500


def train(folder: Path, kind: str) -> None:
    """It writes each of its files in place, and resumes from the newest folder."""
    import gymnasium
    import numpy as np

    import harness

    files = {"peer": 3, "files": SHARDS, "disk": 1}[kind]
    padding = bytes(MEGABYTES * 10**6 if kind == "disk" else 2000)
    weights, first = np.zeros(4), 0
    for newest in sorted(folder.glob("step-*"))[-1:]:
        for number in range(files):
            weights, first, _ = pickle.loads((newest / f"part{number}.bin").read_bytes())
    env = gymnasium.make("CartPole-v1")
    for update in range(first + 1, UPDATES + 1):
        env.reset(seed=update)
        weights = weights + env.step(0)[0]
        harness.record_update(weights=weights)
        time.sleep(0.02)
        if update % EVERY == 0:
            start, data = time.perf_counter(), pickle.dumps((weights, update, padding))
            (place := folder / ("step-0" if kind == "disk" else f"step-{update:04}")).mkdir(
                parents=True, exist_ok=True
            )
            for number in range(files):
                (place / f"part{number}.bin").write_bytes(data)
            print("save took", time.perf_counter() - start, flush=True)
    (folder / "final.bin").write_bytes(weights.tobytes())


def command(folder: object, kind: str) -> list[str]:
    return [sys.executable, str(Path(__file__).absolute()), kind, "--folder", str(folder)]


@contextlib.contextmanager
def restarts_of(out: Path, kind: str) -> Iterator[object]:
    """A control, and the trials that can be made from it."""

    from harness.core.plan import Reach
    from harness.run.client.checker import Checker
    from harness.run.client.keywords import plan_of

    plan = plan_of("kill", command=command("{run}", kind), warm=kind == "peer")
    plan = plan.changed(packages=("gymnasium", "numpy"))
    with contextlib.closing(Checker(out, keeps_all_files=False)) as checker:
        control = checker.control(plan, Reach(saves=4, patience=600), lambda event: None)
        if control.failure:
            sys.exit(control.failure)
        yield checker.restarts(plan, control)


def sweep(restarts):
    from harness.run.client.sweep import Sweep, crashes_of

    crashes = crashes_of(restarts)
    Sweep(restarts, crashes, lambda tried: None).go_on(1, lambda: True, lambda: None)
    return crashes


def against_the_peer(out: Path) -> bool:
    """Each side's time includes its fault-free run."""
    start = time.monotonic()
    with restarts_of(out / "ours", "peer") as restarts:
        crashes = sweep(restarts)
    ours = (time.monotonic() - start) / len(crashes.tried)
    failing = sum(bool(each.failure) for each in crashes.tried)
    print(f"rl-harness: {len(crashes.tried)} points, {failing} failing, {ours:.2f} s each")
    start, report = time.monotonic(), out / "peer.xml"
    options = ["--jobs=1", "--max-points=6", f"--work={out / 'peer'}", f"--junit={report}"]
    peer = [Path(sys.executable).with_name("ckpt-chaos"), "run", "--result-file={out}/final.bin"]
    subprocess.run([*peer, *options, "--", *command("{out}", "peer")], check=False, cwd=out)
    count = report.read_text("utf-8").count("<testcase")
    theirs = (time.monotonic() - start) / count
    print(f"ckpt-chaos: {count} points, {theirs:.2f} s each: {theirs / ours:.1f} times as long")
    return theirs >= 10 * ours


def many_files(out: Path) -> bool:
    def median_in(log: str) -> float:
        return statistics.median(map(float, re.findall(r"save took (\S+)", log)[:4]))

    with restarts_of(out / "observed", "files") as restarts:
        observed = median_in((restarts.control.folder / "output.log").read_text("utf-8"))
    with subprocess.Popen(command(out / "plain", "files"), stdout=subprocess.PIPE) as script:
        plain = median_in(b"".join(script.stdout.readline() for _ in range(4)).decode())
        script.kill()
    print(f"{plain:.3f} s, and {observed:.3f} s observed: {observed / plain:.1f} times as long")
    return observed <= 2 * plain


def disk_use(out: Path) -> bool:
    peaks, over = {"all": 0, "trial": 0}, threading.Event()

    def size_of(folder: Path) -> int:
        sizes = {}
        for top, _, names in os.walk(folder):
            for name in names:
                with contextlib.suppress(OSError):
                    status = Path(top, name).lstat()
                    sizes[status.st_ino] = status.st_size
        return sum(sizes.values())

    def watch() -> None:
        while not over.wait(0.05):
            peaks["all"] = max(peaks["all"], size_of(out))
            peaks["trial"] = max([peaks["trial"], *map(size_of, out.glob("*/restarts"))])

    threading.Thread(target=watch, daemon=True).start()
    with restarts_of(out, "disk") as restarts:
        crashes = sweep(restarts)
    over.set()
    counts = {name: round(peak / MEGABYTES / 10**6, 1) for name, peak in peaks.items()}
    print(f"{crashes.trials} trials; checkpoints on the disk at most: {json.dumps(counts)}")
    return crashes.trials > 0 and counts["trial"] <= 3


if __name__ == "__main__":
    measures = {"peer": against_the_peer, "files": many_files, "disk": disk_use}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=measures)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.folder:
        train(given.folder, given.kind)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            sys.exit(int(not measures[given.kind](Path(scratch))))
