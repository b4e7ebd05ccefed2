"""Envs whose state outlives an episode. Action 1 ends an episode."""

import dataclasses
import itertools
import time

import gymnasium
from gymnasium import spaces
from gymnasium.utils import EzPickle


class Forgetful(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(10**6), spaces.Discrete(4)
    ENDS, ILLEGAL, BREAKS = 1, 2, 3

    def __init__(self, delay=0):
        self._delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._moves = []
        self.begin()
        return 0, {}

    def step(self, action):
        if action == self.ILLEGAL:
            raise ValueError("illegal move")
        self._moves.append(action)
        if action == self.BREAKS:
            raise ValueError("half a move")
        if self._delay:
            time.sleep(self._delay)
        seen = 1000 * int(self.np_random.integers(100)) + len(self._moves)
        return seen, float(self.reward()), action == self.ENDS, False, {}

    def begin(self):
        pass

    def reward(self):
        return 0


class Resets(Forgetful):
    count = 0

    def begin(self):
        self.count += 1

    def reward(self):
        return self.count


class Levels(Resets):
    """Its memory does not show until the sixth episode."""

    def reward(self):
        return self.count // 6


class Curriculum(Forgetful, EzPickle):
    """It goes by the player's steps, and its own pickle holds only its arguments."""

    @dataclasses.dataclass
    class Progress:
        def __post_init__(self):
            self.steps = 0

    def __init__(self):
        Forgetful.__init__(self)
        EzPickle.__init__(self)
        self._progress = self.Progress()

    def reward(self):
        self._progress.steps += 1
        return self._progress.steps // 11


class Cursor(Forgetful):
    """It reads its data through a generator."""

    def __init__(self):
        super().__init__()
        self._rows = (row // 5 for row in itertools.count())

    def begin(self):
        self._row = next(self._rows)

    def reward(self):
        return self._row


class Closure(Forgetful):
    def __init__(self):
        super().__init__()
        seen = []
        self.begin, self.reward = lambda: seen.append(0), lambda: len(seen) // 6


class Clock(Resets):
    def begin(self):
        super().begin()
        self._began = time.perf_counter_ns()


for each in (Forgetful, Resets, Levels, Curriculum, Cursor, Closure, Clock):
    if f"{each.__name__}-v0" not in gymnasium.registry:
        gymnasium.register(f"{each.__name__}-v0", each)
