"""A numpy learner that does not tell of its updates: `forgets.py FOLDER [NAME...]`.

A resume leaves out each thing that is named. All but `scores` shape its updates.
"""

import collections
import pickle
import signal
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np


class Agent:
    __slots__ = ("epsilon", "memory", "scores", "weights")

    @property
    def expensive(self):
        raise SystemExit("a snapshot ran the script's own code")


class Clock(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def step(self, action):
        time.sleep(0.002)
        return 0, 0.0, False, False, {}


def schedule(count):
    def rate():
        nonlocal count
        count += 1
        return 1 / count, count

    return rate


def main(path, forgotten):
    state = {"weights": np.zeros(4), "epsilon": 1.0, "memory": collections.deque(), "scores": []}
    state.update(count=0, step=0, rng=np.random.default_rng(0))
    if path.exists():
        saved = pickle.loads(path.read_bytes())
        state.update({name: saved[name] for name in saved if name not in forgotten})
    agent, env, rate, rng = Agent(), Clock(), schedule(state.pop("count")), state.pop("rng")
    for name in Agent.__slots__:
        setattr(agent, name, state.pop(name))
    for step in range(state.pop("step"), 10**9):
        env.step(0)
        size, count = rate()
        agent.memory.append(rng.random())
        target = agent.epsilon + sum(agent.memory) / len(agent.memory) + 1 / (1 + step)
        agent.weights = agent.weights + 0.01 * (size + target) * np.arange(1, 5)
        agent.epsilon *= 0.999
        agent.scores.append(target)
        if (leaves := bool(notices)) or step % 200 == 199:
            kept = {name: getattr(agent, name) for name in Agent.__slots__}
            kept.update(count=count, step=step + 1, rng=rng)
            path.with_suffix(".tmp").write_bytes(pickle.dumps(kept))
            path.with_suffix(".tmp").replace(path)
            if leaves:
                sys.exit(143)


notices = []
signal.signal(signal.SIGTERM, lambda *_: notices.append(True))
main(Path(sys.argv[1], "agent.pkl"), sys.argv[2:])
