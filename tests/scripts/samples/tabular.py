"""Q-learning in a dict, with a checkpoint for each save: `tabular.py FOLDER [WORD]`.

With `table`, a resume leaves the table empty. With `as-text`, it takes 9.pkl to be after 10.pkl.
"""

import pickle
import random
import sys
import time
from pathlib import Path

import gymnasium


class Ring(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        time.sleep(0.001)
        return action, float(action), False, False, {}


folder, env, table, epoch, returns = Path(sys.argv[1]), Ring(), {}, 8, []
order = str if "as-text" in sys.argv else lambda path: int(path.stem)
if newest := max(folder.glob("*.pkl"), key=order, default=None):
    saved, epoch = pickle.loads(newest.read_bytes())
    table.update({} if "table" in sys.argv else saved)
while True:
    for _ in range(20):
        env.reset()
        for _ in range(10):
            best = max(table, key=table.get, default=0)
            action = random.randrange(3) if random.random() < 0.1 else best
            reward = env.step(action)[1]
            table[action] = table.get(action, 0.0) + reward
        returns.append(reward)
    epoch += 1
    (draft := folder / "draft").write_bytes(pickle.dumps((table, epoch)))
    draft.replace(folder / f"{epoch}.pkl")
