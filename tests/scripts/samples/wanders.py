"""A numpy learner whose weights go nowhere: `wanders.py FOLDER [forgets]`."""

import itertools
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np

path, weights = Path(sys.argv[1], "weights.npy"), np.zeros(4)
if path.exists() and "forgets" not in sys.argv:
    weights = np.load(path)
env = gymnasium.make("Pendulum-v1").unwrapped
observation, _ = env.reset()
for step in itertools.count(1):
    time.sleep(0.002)
    observation, *_ = env.step([observation @ weights[:3]])
    weights = 0.5 * weights + np.random.default_rng().normal(size=4)
    if step % 80 == 0:
        np.save(draft := path.with_name("draft.npy"), weights)
        draft.replace(path)
