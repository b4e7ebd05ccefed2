"""CartPoles whose state outlives an episode, for `env_load.py`."""

import itertools

import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv


class Levels(CartPoleEnv):
    """Gravity grows with every fiftieth reset, so most episodes do not show the count."""

    resets = 0

    def reset(self, *, seed=None, options=None):
        self.resets += 1
        self.gravity = 9.8 + 0.1 * (self.resets // 50)
        return super().reset(seed=seed, options=options)


class Curriculum(CartPoleEnv):
    """The push depends on the player's actions in all episodes so far."""

    pushes = 0

    def step(self, action):
        self.pushes += int(action)
        self.force_mag = 10 + self.pushes // 500 % 5
        return super().step(action)


class Cursor(CartPoleEnv):
    """Each episode takes its pole from a generator."""

    def __init__(self):
        super().__init__()
        self.poles = (0.5 + row % 97 / 1000 for row in itertools.count())

    def reset(self, *, seed=None, options=None):
        self.length = next(self.poles)
        return super().reset(seed=seed, options=options)


IDS = []
for kind in (Levels, Curriculum, Cursor):
    IDS.append(f"{kind.__name__}CartPole-v0")
    gymnasium.register(IDS[-1], kind, max_episode_steps=500)
