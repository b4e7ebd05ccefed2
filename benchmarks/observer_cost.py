"""What being observed costs PPO on CartPole: `python benchmarks/observer_cost.py`.

The same script trains bare and under `check`, both at once, so that they meet the same noise of the
machine. It learns for one epoch only, so that its time goes into stepping, where the observer is.
Processor time is that of the whole process tree, the supervisor included. Exits 1 if the median
loss of steps per processor second is 3% or more.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

TARGET = 0.03
BATCH = 2000


def processor_seconds() -> float:
    own = psutil.Process()
    root = own.parent() if "RL_HARNESS_RUN" in os.environ else own
    total = 0.0
    for process in (root, *root.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += sum(process.cpu_times()[:2])
    return total


def train(out: Path, length: float) -> None:
    import ray
    from ray.rllib.algorithms.ppo import PPOConfig

    ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=100 * 2**20)
    config = PPOConfig().environment("CartPole-v1").env_runners(num_env_runners=2).debugging(seed=0)
    algorithm = config.training(train_batch_size=BATCH, num_epochs=1).build_algo()
    algorithm.train()
    out.touch()
    limit = time.monotonic() + 300
    while len(list(out.parent.glob("*.json"))) < 2 and time.monotonic() < limit:
        algorithm.train()
    used, start, iterations = processor_seconds(), time.perf_counter(), 0
    while time.perf_counter() < start + length:
        algorithm.train()
        iterations += 1
    seconds = time.perf_counter() - start, processor_seconds() - used
    out.write_text(json.dumps([iterations * BATCH / each for each in seconds]), encoding="utf-8")
    algorithm.stop()


def compare(folder: Path, pairs: int, length: float) -> int:
    from harness.core.scenarios import Scenario
    from harness.run.client.checker import Checker
    from harness.run.client.controls import first_reach
    from harness.run.client.request import Request
    from harness.run.supervisor import launch

    # With this file at home, the bare run does not ask the clouds' metadata services either.
    (folder / "ray_bootstrap_config.yaml").write_text("{}", encoding="utf-8")
    os.environ.update(HOME=str(folder), USERPROFILE=str(folder), OMP_NUM_THREADS="1")
    (shared := folder / "speeds").mkdir()
    outs = {observed: shared / f"{observed}.json" for observed in (False, True)}
    command = [sys.executable, __file__, f"--seconds={length}", "--train"]
    # A fault that is counted for at every step, and never due.
    request = Request.of(command=[*command, str(outs[True])], deadline=3600, writable=[str(shared)])
    plan = request.plan(Scenario.of("kill:at=1000000000"))
    environment = launch.changed(os.environ, launch.FIXED_CHANGES)

    def speeds() -> list[list[float]]:
        for out in outs.values():
            out.unlink(missing_ok=True)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([*command, outs[False]], env=environment, **quiet):
            result = checker.run(plan)
        if result.steps < 2 * BATCH:
            sys.exit(f"the observer did not see the steps:\n{result}")
        return [json.loads(out.read_bytes()) for out in outs.values()]

    losses = []
    print("steps per second: bare, observed | per processor second: bare, observed")
    with contextlib.closing(Checker(folder / "runs")) as checker:
        # The control comes first, and has no partner to wait for.
        outs[False].touch()
        checker.control(plan, first_reach(plan), lambda event: None)
        for _ in range(pairs):
            columns = list(zip(*speeds()))
            losses.append([1 - observed / bare for bare, observed in columns])
            print(" | ".join(f"{a:7.0f} {b:7.0f}" for a, b in columns), flush=True)
    wall, processor = map(statistics.median, zip(*losses))
    print(f"median loss: {wall:.1%} per second, {processor:.1%} per processor second")
    print(f"load average: {psutil.getloadavg()[0]:.1f} on {os.cpu_count()} processors")
    return int(processor >= TARGET)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=40)
    parser.add_argument("--train", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.train:
        train(options.train, options.seconds)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            sys.exit(compare(Path(scratch), options.pairs, options.seconds))
