"""What being observed costs PPO on CartPole: `python benchmarks/observer_cost.py`.

The same script trains bare and under `check`. The two take turns, an iteration each, so that they
meet the same noise of the machine. It learns for one epoch only, so that its time goes into
stepping, where the observer is. Processor time is that of the whole process tree, the supervisor
included. Exits 1 if an observed iteration takes 3% more of it, or worse.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

TARGET = 0.03
BATCH = 1000
SIDES = ("bare", "observed")
#: The longest that one side waits for the other.
PATIENCE = 300


def processes() -> list[psutil.Process]:
    own = psutil.Process()
    root = own.parent() if "RL_HARNESS_RUN" in os.environ else own
    return [root, *root.children(recursive=True)]


def clocks(tree: list[psutil.Process]) -> tuple[float, float]:
    """The time, and the processor time."""
    return time.perf_counter(), sum(sum(each.cpu_times()[:2]) for each in tree)


def train(folder: Path, side: str, turns: int) -> None:
    import ray
    from ray.rllib.algorithms.ppo import PPOConfig

    ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=100 * 2**20)
    config = PPOConfig().environment("CartPole-v1").env_runners(num_env_runners=2).debugging(seed=0)
    algorithm = config.training(train_batch_size=BATCH, num_epochs=1).build_algo()
    algorithm.train()
    algorithm.train()
    costs, tree = [], processes()
    for _ in range(turns if (folder / "paired").exists() else 0):
        limit = time.monotonic() + PATIENCE
        while not (folder / side).exists() and time.monotonic() < limit:
            time.sleep(0.05)
        before = clocks(tree)
        algorithm.train()
        costs.append([after - each for after, each in zip(clocks(tree), before)])
        (folder / side).rename(folder / SIDES[side == "bare"])
    # The other side's last turn is not to meet this one's shutdown.
    time.sleep(5)
    (folder / f"{side}.json").write_text(json.dumps(costs), encoding="utf-8")
    algorithm.stop()


def compare(home: Path, turns: int) -> int:
    from harness.core.scenarios import Scenario
    from harness.run.client.checker import Checker
    from harness.run.client.controls import first_reach
    from harness.run.client.request import Request
    from harness.run.supervisor import launch

    # With this file at home, the bare run does not ask the clouds' metadata services either.
    (home / "ray_bootstrap_config.yaml").write_text("{}", encoding="utf-8")
    os.environ.update(HOME=str(home), USERPROFILE=str(home), OMP_NUM_THREADS="1")
    (folder := home / "turns").mkdir()
    command = [sys.executable, __file__, f"--turns={turns}", f"--folder={folder}", "--side"]
    request = Request.of(command=[*command, "observed"], deadline=3600, writable=[str(folder)])
    # A fault that is counted for at every step, and never due.
    plan = request.plan(Scenario.of("kill:at=1000000000"))
    environment = launch.changed(os.environ, launch.FIXED_CHANGES)
    with contextlib.closing(Checker(home / "runs")) as checker:
        checker.control(plan, first_reach(plan), lambda event: None)
        for name in ("paired", "bare"):
            (folder / name).touch()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([*command, "bare"], env=environment, **quiet):
            result = checker.run(plan)
    if result.steps < turns * BATCH:
        sys.exit(f"the observer did not see the steps:\n{result}")
    bare, observed = (json.loads((folder / f"{side}.json").read_bytes()) for side in SIDES)
    for place, clock in enumerate(("time", "processor time")):
        # In the first turns, one side may still be starting.
        more = [math.log(x[place] / y[place]) for x, y in zip(observed[2:], bare[2:])]
        mean, error = math.expm1(statistics.mean(more)), statistics.stdev(more) / len(more) ** 0.5
        print(f"an observed iteration takes {mean:.1%} more {clock}, give or take {error:.1%}")
    return int(mean >= TARGET)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=80)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        train(options.folder, options.side, options.turns)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            sys.exit(compare(Path(scratch), options.turns))
