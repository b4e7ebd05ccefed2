"""How much faster warm runs are than cold ones that are made one at a time.

    python benchmarks/warm_runs.py [--cells 10]

The same cells are run warm as they are by default, each starting while others wait; warm, one at a
time; and cold, one at a time. Each is one whole command, which pays for its own control and its
preloading. CPU time is that of the whole machine, which should be otherwise idle.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil


def busy_seconds():
    times = psutil.cpu_times()
    return times.user + times.nice + times.system + times.irq + times.softirq


def measure(folder, *options):
    command = [sys.executable, "-m", "harness", "check", *options, "--json", "r.json"]
    wall, cpu = time.monotonic(), busy_seconds()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    wall, cpu = time.monotonic() - wall, busy_seconds() - cpu
    runs = json.loads((folder / "r.json").read_bytes())["runs"]
    verdicts = [run["verdict"] for run in runs]
    took = f"{wall:6.1f} s wall {cpu:6.1f} s CPU"
    print(f"{' '.join(options):16} {took}   {verdicts.count('recovered')} recovered", flush=True)
    return wall, cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cells", type=int, default=10)
    cells = parser.parse_args().cells
    scenarios = (
        f"[tool.rl-harness.scenarios.cell-{number}]\n"
        f"faults = '{('kill', 'access-violation')[number % 2]}:at={1 + number},after=iteration'\n"
        for number in range(cells)
    )
    with tempfile.TemporaryDirectory() as name:
        Path(name, "pyproject.toml").write_text("".join(scenarios), "utf-8")
        # Untimed, so that neither side pays for reading Ray and torch from the disk.
        first = [sys.executable, "-m", "harness", "check", "--scenario", "cell-0"]
        subprocess.run(first, cwd=name, check=True, capture_output=True)
        usual = measure(Path(name), "--warm")
        alone, cold = (measure(Path(name), mode, "--jobs", "1") for mode in ("--warm", "--cold"))
    for how, warm in (("overlapped", usual), ("one at a time", alone)):
        wall, cpu = cold[0] / warm[0], cold[1] / warm[1]
        print(f"warm, {how}: {wall:.1f} times as fast in wall time, {cpu:.1f} in CPU time")


if __name__ == "__main__":
    main()
