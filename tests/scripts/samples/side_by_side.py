"""A numpy learner with momentum and several envs: `side_by_side.py FOLDER [NAME...]`.

A resume forgets each name. It always drops the episodes under way, which grow ever longer, and
with them a recurrent state, a rollout and the task that was drawn for it.
"""

import pickle
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np


class Corridor(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return 0, {}

    def step(self, action):
        self.place += 1
        return 0, 1 / self.place, self.place > action, False, {}


path, rng = Path(sys.argv[1], "agent.pkl"), np.random.default_rng()
envs, hidden, rollout = [Corridor() for _ in range(4)], np.zeros(4), np.zeros((8, 4))
state = {"weights": np.zeros(4), "updates": 0, "velocity": np.zeros(4), "rate": 0.01}
state["patience"], task = 0, 0
if path.exists():
    state.update((x, y) for x, y in pickle.loads(path.read_bytes()).items() if x not in sys.argv)
for env in envs:
    env.reset()
while True:
    for row in range(8):
        time.sleep(0.001)
        for number, env in enumerate(envs):
            _, reward, done, *_ = env.step(10**6 * (state["updates"] > 0))
            hidden[number] = 0.5 * hidden[number] * (not done) + rng.normal()
            rollout[row, number] = reward + hidden[number] + np.sin(task) / 4
            if done:
                env.reset()
    state["velocity"] = 0.5 * state["velocity"] + rollout.mean(axis=0)
    state["weights"] += 0.1 + state["rate"] * state["velocity"]
    state["rate"], state["updates"] = 0.01 * rng.lognormal(), state["updates"] + 1
    state["patience"], task = (state["patience"] + 1) % 7, int(rng.integers(1, 50))
    state["weights"] *= 1.0 if state["patience"] else 0.99
    if state["updates"] % 30 == 0:
        path.with_suffix(".tmp").write_bytes(pickle.dumps(state))
        path.with_suffix(".tmp").replace(path)
