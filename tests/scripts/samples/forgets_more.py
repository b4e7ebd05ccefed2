"""A numpy learner whose state is harder to see: `forgets_more.py FOLDER [NAME...]`.

A resume leaves out each thing that is named. It seeds itself by the clock. With `threads`, a thread
runs beside it; with `short`, it soon ends; and with `folders`, each save has a folder of its own.
With `one_seed`, all its episodes are the same.
With `large`, a snapshot takes long.
"""

import itertools
import pickle
import sys
import threading
import time
from pathlib import Path

import gymnasium
import numpy as np


class Course(gymnasium.Env):
    """Each episode is a little harder than the last."""

    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, level):
        self.level = level

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.left = self.level + bool(seed is None), 7
        self.np_random.random()
        return 0, {}

    def step(self, action):
        time.sleep(0.002)
        self.left -= 1
        return 0, float(self.level), not self.left, False, {}


def episode(env):
    env.reset()
    return sum(env.step(0)[1] for _ in range(7)), env.level


def rows(first):
    while True:
        for row in range(first, 997):  # noqa: UP028
            yield row
        first = 0


def write(path, content):
    path.with_suffix(".tmp").write_bytes(pickle.dumps(content))
    path.with_suffix(".tmp").replace(path)


def main(folder, words):
    path = max(folder.glob("save-*"), default=folder) / "agent.pkl"
    seed = 0 if "short" in words else time.time_ns() // 10**9
    state = {"weights": np.zeros(4), "row": 0, "baseline": None, "episodes": 0, "level": 0}
    state.update(rng=np.random.default_rng(seed), env_rng=None)
    if path.exists() or path.parent != folder:
        state.update({k: v for k, v in pickle.loads(path.read_bytes()).items() if k not in words})
    weights, row, baseline, episodes, level, rng, env_rng = state.values()
    warm_until = 20 + episodes * ("warm_until" in words)
    data, env, limit = rows(row), Course(level), 150 if "short" in words else 10**7
    env.reset(seed=1)
    env.np_random = env_rng or env.np_random
    del state, env_rng
    if "episodes" in words:
        data = itertools.count(row)
    ballast = {n: [np.ones(n + 99) for _ in range(16)] for n in range(120 * ("large" in words))}
    if "threads" in words:
        threading.Thread(target=time.sleep, args=[10**4], daemon=True).start()
    while episodes < limit:
        if "one_seed" in words:
            env.reset(seed=1)
        reward, level = episode(env)
        row = next(data) + 1
        baseline = reward if baseline is None else 0.99 * baseline + 0.01 * reward
        is_warm = episodes >= warm_until or "episodes" in words
        size = (reward - baseline + row + rng.random()) * (1 if is_warm else 0.1)
        weights, episodes = weights + size * np.arange(1, 5), episodes + 1
        if episodes % 30 == 0:
            kept = (weights, row, baseline, episodes, level, rng, env.np_random)
            names = ("weights", "row", "baseline", "episodes", "level", "rng", "env_rng")
            if "folders" in words:
                path = folder / f"save-{episodes:09}" / "agent.pkl"
                path.parent.mkdir(exist_ok=True)
            write(path, dict(zip(names, kept)))
    print("weights", weights.tobytes().hex(), *ballast)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
