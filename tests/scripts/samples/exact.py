"""A numpy learner that brings back even its generator: `exact.py FOLDER [WORD...]`.

Each word but `tries` gets one thing wrong at a resume. With `tries`, it steps before it loads.
"""

import collections
import pickle
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np


class Ring(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(5)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        time.sleep(0.001)
        return action, float(action), False, False, {}


path, words, env = Path(sys.argv[1], "agent.pkl"), sys.argv[2:], Ring()
weights, rng, episode, patience, batch, visits = np.zeros(3), np.random.default_rng(0), 0, 0, [], {}
rates, power, mask = {"size": 0.1}, 1, np.ones(3)
recent = collections.deque(maxlen=4)
schedule, bonus = rates, collections.defaultdict(lambda: 1.0)
if "tries" in words:
    env.reset(seed=1)
    env.step(0)
if path.exists():
    weights, rng, episode, patience, batch, visits, rates, (saved, rows) = pickle.loads(
        path.read_bytes()
    )
    bonus.update({} if "bonus" in words else saved)
    schedule = dict(rates) if "copy" in words else rates
    visits = {str(key): visits[key] for key in visits} if "keys" in words else visits
    patience, batch = patience * ("patience" not in words), batch * ("batch" not in words)
    episode += "episode" in words
    weights = weights.astype("float16" if "half" in words else float)
    mask = mask if "mask" in words else np.array([1.0, 0.5, 0.5])
    power = 2 if "power" in words else 1
    recent = collections.deque(rows, None if "limit" in words else 4)
    recent = list(recent) if "list" in words else recent
while True:
    env.reset()
    for _ in range(5):
        place, reward, *_ = env.step(int(rng.integers(5)))
        visits[place], bonus[place] = visits.get(place, 0) + 1, 0.999 * bonus[place]
        batch.append(reward * bonus[place] + 1 / visits[place] ** power)
    episode += 1
    if len(batch) == 35:
        recent.append(sum(batch))
        weights += rates["size"] * np.mean(recent) / (100 + episode) * np.arange(1, 4) * mask
        mask = np.array([1.0, 0.5, 0.5]) if episode == 21 else mask
        batch, patience = [], (patience + 1) % 3
        weights *= 1 if patience else 0.99
        schedule["size"] *= 0.999
    if episode % 40 == 0:
        state = weights, rng, episode, patience, batch, visits, rates, (dict(bonus), recent)
        path.with_suffix(".tmp").write_bytes(pickle.dumps(state))
        path.with_suffix(".tmp").replace(path)
