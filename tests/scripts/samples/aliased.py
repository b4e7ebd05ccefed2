"""A numpy learner whose weights have a second name: `aliased.py FOLDER [WORD]`.

A load makes a new array, so that name keeps the first weights. With `acts`, the script uses it.
With `updates`, those go to that array, by a third name.
"""

import sys
import time
from pathlib import Path

import gymnasium
import numpy as np

path, env = Path(sys.argv[1], "agent.npz"), gymnasium.make("CartPole-v1")
first = np.ones(4)
agent = {"weights": first, "episode": 0}
optimizer = {"array": first} if "updates" in sys.argv else {}
if path.exists():
    with np.load(path) as saved:
        agent = {"weights": saved["weights"], "episode": int(saved["episode"])}
while True:
    env.reset(seed=agent["episode"])
    for _ in range(5):
        env.step(0)
        time.sleep(0.002)
        acting = first if "acts" in sys.argv else agent["weights"]
        optimizer.get("array", agent["weights"])[:] += 0.01 / acting * np.arange(1, 5)
        del acting
    agent["episode"] += 1
    if agent["episode"] % 40 == 0:
        np.savez(path.with_name("draft.npz"), **agent)
        path.with_name("draft.npz").replace(path)
