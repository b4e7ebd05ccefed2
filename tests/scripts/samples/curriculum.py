"""A numpy learner that sorts its problems: `curriculum.py FOLDER [NAME...]`.

A resume forgets each name. It always drops its rollout, which is written a row at a time too.
"""

import pickle
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np

path, rng = Path(sys.argv[1], "agent.pkl"), np.random.default_rng()
env, rollout = gymnasium.make("CartPole-v1"), [0] * 32
state = {"weights": np.zeros(4), "updates": 0, "grades": ["new"] * 80, "unlocked": {"walk"}}
if path.exists():
    state.update((x, y) for x, y in pickle.loads(path.read_bytes()).items() if x not in sys.argv)
while True:
    problem = rng.integers(80)
    for row in range(32):
        if row % 4 == 0:
            env.reset()
            time.sleep(0.0005)
        rollout[row] = int(rng.integers(2))
        env.step(rollout[row])
    state["weights"] += np.mean(rollout) + len(state["grades"][problem]) + len(state["unlocked"])
    state["grades"][problem] = str(rng.choice(["easy", "harder"]))
    state["updates"] += 1
    if state["updates"] == 20:
        state["unlocked"].add("run")
    if state["updates"] % 60 == 0:
        path.with_suffix(".tmp").write_bytes(pickle.dumps(state))
        path.with_suffix(".tmp").replace(path)
