"""Envs that the tests' servers import with `--allow-module`."""

import os
import random
import secrets
import sys
import threading
import time

import gymnasium
import numpy as np
from gymnasium import spaces

print("a module's banner must not come before the server's address")

BOX = spaces.Box(-1, 1, (2,))
SPACES = {
    "box": spaces.Box(-np.inf, np.inf, (2, 3)),
    "double": spaces.Box(np.array([-np.inf, 0.1]), np.array([0.3, np.inf]), dtype=np.float64),
    "half": spaces.Box(-2, 2, (3,), np.float16),
    "scalar": spaces.Box(0, 1, ()),
    "image": spaces.Box(0, 255, (24, 24, 3), np.uint8),
    "long": spaces.Box(-(2**62), 2**62, (2,), np.int64),
    "flags": spaces.Box(0, 1, (3,), np.bool_),
    "discrete": spaces.Discrete(5, start=-2),
    "multi-discrete": spaces.MultiDiscrete([[2, 3], [4, 5]], np.int32, start=[[0, 1], [-1, 0]]),
    "multi-binary": spaces.MultiBinary([2, 2]),
    "text": spaces.Text(5, min_length=2, charset="abé"),
    "tuple": spaces.Tuple([BOX, spaces.Discrete(3)]),
    "dict": spaces.Dict([("z", BOX), ("a", spaces.Dict(deep=spaces.MultiBinary(3)))]),
    "awkward-keys": spaces.Dict(name=BOX, keys=spaces.Discrete(2)),
    "sequence": spaces.Sequence(BOX),
    "stacked": spaces.Sequence(spaces.Dict(x=BOX), stack=True),
    "graph": spaces.Graph(BOX, spaces.Discrete(3)),
    **({"one-of": spaces.OneOf([BOX, spaces.Discrete(3)])} if hasattr(spaces, "OneOf") else {}),
}
ODD_NUMBERS = [np.nan, np.inf, -np.inf, -0.0, 0.1]


class Echo(gymnasium.Env):
    """Observes the action that it was given."""

    def __init__(self, space):
        self.observation_space = self.action_space = SPACES[space]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.observation_space.sample(), {}

    def step(self, action):
        return action, 0.0, False, False, {}


class Counter(gymnasium.Env):
    """Observes its steps so far, and a draw from the source of randomness that it was given."""

    observation_space = spaces.Box(0, np.inf, (2,), np.float64)
    action_space = spaces.Discrete(8)
    ENDS, RAISES, EXITS, BLOCKS, RELEASES, CRASHES = range(2, 8)
    entered, gate = threading.Semaphore(0), threading.Semaphore(0)

    def __init__(self, source="gymnasium", data_file=None):
        assert data_file is None
        self._source, self._own = source, random.Random()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self._own.seed(seed)
        self._steps = (options or {}).get("start", 0)
        return self._observe(), {"options": options}

    def step(self, action):
        self._steps += 1
        if action == self.RAISES:
            raise RuntimeError("as asked")
        if action == self.EXITS:
            sys.exit(1)
        if action == self.CRASHES:
            os._exit(0)
        if action == self.BLOCKS:
            self.entered.release()
            assert self.gate.acquire(timeout=120)
        if action == self.RELEASES:
            self.gate.release()
        info = {"differs": secrets.token_hex(4), "array": np.arange(2), "object": object()}
        if action == 1:
            info["blocked"] = self.entered.acquire(timeout=60)
        return self._observe(), 1.0, action == self.ENDS, False, info

    def _observe(self):
        sources = {"gymnasium": self.np_random, "own": self._own, "os": random.SystemRandom()}
        return np.array([self._steps, sources[self._source].random()])


class Odd(gymnasium.Env):
    action_space = spaces.Discrete(1)

    def __init__(self, dtype, copies):
        self._seen = np.array(ODD_NUMBERS * copies, dtype)
        self.observation_space = spaces.Box(-np.inf, np.inf, self._seen.shape, dtype)

    def reset(self, *, seed=None, options=None):
        return self._seen, {}

    def step(self, action):
        return self._seen, -np.inf, False, False, {}


class Hangs(gymnasium.Env):
    """Observes how many threads of the server are inside a call of its kind."""

    observation_space = action_space = spaces.Discrete(100)
    SPINS, SLEEPS, WAITS = range(3)
    inside = set()  # noqa: RUF012

    def __init__(self):
        self._closed = threading.Event()

    def reset(self, *, seed=None, options=None):
        return sum(thread.is_alive() for thread in list(self.inside)), {}

    def step(self, action):
        self.inside.add(threading.current_thread())
        if action == self.WAITS:  # As for a simulator that only `close` would end.
            self._closed.wait(120)
        limit = time.monotonic() + 120
        while action != self.WAITS and time.monotonic() < limit:
            if action == self.SLEEPS:
                time.sleep(0.05)
        return 0, 0.0, False, False, {}

    def close(self):
        self._closed.set()


class Mirror(gymnasium.Env):
    """Tells what it was given, in words that any encoding leaves alone."""

    metadata = {"render_modes": ["ansi", "human"], "render_fps": 1}  # noqa: RUF012
    observation_space = action_space = spaces.Discrete(1)

    def __init__(self, **config):
        self._config = config

    def reset(self, *, seed=None, options=None):
        return 0, {"config": repr(self._config), "options": repr(options)}


for each in (Echo, Counter, Odd, Hangs, Mirror):
    if f"{each.__name__}-v0" not in gymnasium.registry:
        gymnasium.register(f"{each.__name__}-v0", each)
