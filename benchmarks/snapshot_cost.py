"""What snapshots and restart trials cost: `python benchmarks/snapshot_cost.py [--against COMMIT]`.

It gives the share of a small DQN's time that goes to snapshots, and the time of one
snapshot of a large learner. With `--against`, it also times a whole check that has a loss to prove,
here and at that commit. It needs torch.
"""

from __future__ import annotations

import argparse
import collections
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np
import torch

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from benchmarks import releases  # noqa: E402
from harness.observer import link  # noqa: E402
from harness.observer.state import keeping, snapshots  # noqa: E402


def share_of_training(seconds: float) -> float:
    spent, clock = 0.0, time.perf_counter

    def timed(hook) -> None:
        nonlocal spent
        # The first reading of the clock is slower than the others, and its cost is not the hook's.
        _, before, start = clock(), clock(), clock()
        hook()
        spent += (clock() - start) - (start - before)

    env, memory = gymnasium.make("CartPole-v1"), collections.deque(maxlen=50_000)
    net = torch.nn.Sequential(torch.nn.Linear(4, 64), torch.nn.ReLU(), torch.nn.Linear(64, 2))
    optimizer, (observation, _) = torch.optim.Adam(net.parameters()), env.reset()
    began, step = clock(), 0
    while clock() < began + seconds:
        action = int(net(torch.from_numpy(observation)).argmax())
        timed(snapshots.before_step)
        after, reward, *ends, _ = env.step(action)
        memory.append((observation, reward))
        observation, step = env.reset()[0] if any(ends) else after, step + 1
        if step % 4 == 0:
            seen, rewards = map(np.array, zip(*random.choices(memory, k=32)))
            optimizer.zero_grad()
            error = net(torch.from_numpy(seen))[:, 0] - torch.from_numpy(rewards)
            error.square().mean().backward()
            timed(snapshots.before_update)
            optimizer.step()
        if step % 5000 == 0:
            snapshots.before_save()
    return spent / (clock() - began)


def seconds_for_a_large_one() -> float:
    """Of 100 million parameters, and a million transitions both in a list and in arrays."""
    layers = (torch.nn.TransformerEncoderLayer(768, 12, 3072) for _ in range(15))
    agent = argparse.Namespace(model=torch.nn.Sequential(*layers), arrays=np.ones((10**6, 32)))
    agent.memory = [(row, 1.0) for row in range(10**6)]
    agent.optimizer = torch.optim.Adam(agent.model.parameters())
    times = []
    for _ in range(9):
        snapshots.forget()
        start = time.thread_time()
        snapshots.before_update()
        times.append(time.thread_time() - start)
    return statistics.median(times)


def seconds_for_a_check(source: Path) -> float:
    script = ROOT / "tests/scripts/samples/forgets.py"
    options = ["--fault", "kill:target=driver,at=100,after=save", "--restart", "1"]
    command = [sys.executable, "-m", "harness", "check", *options, "--", sys.executable, script]
    with tempfile.TemporaryDirectory() as folder:
        start, env = time.monotonic(), releases.environment_for(source)
        subprocess.run([*command, "{run}", "epsilon", "scores"], cwd=folder, env=env, check=False)
        return time.monotonic() - start


def against(commit: str, pairs: int) -> list[float]:
    with releases.source_at(commit) as release:
        return [seconds_for_a_check(ROOT) / seconds_for_a_check(release) for _ in range(pairs)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="of the DQN's training")
    parser.add_argument("--against", metavar="COMMIT")
    parser.add_argument("--pairs", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    # There is no supervisor here, so a message is only encoded.
    link.tell = lambda kind, **fields: {"size": len(json.dumps(fields))}
    link.driver, keeping.keep_if_asked = os.getpid, lambda: None
    snapshots._settings.update({"updates": True, "in workers": False})
    print(f"snapshots take {share_of_training(options.seconds):.2%} of a small DQN's time")
    print(f"one of a large learner takes {seconds_for_a_large_one() * 1e3:.1f} ms")
    if options.against:
        ratios = ", ".join(f"{each:.2f}" for each in against(options.against, options.pairs))
        print(f"a check with its proof takes {ratios} times as long as at {options.against}")
