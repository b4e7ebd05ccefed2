"""One env of an instance, and what its client needs to know to build another like it.

A reset tells the client how to repeat it. An env that draws on Gymnasium's generator goes on with
it, just as it would locally, and the client gets the generator's state. Of any other env's
randomness we can save nothing, so it is given the client's `spare_seed`.

Now and then a reset also gives a fingerprint, which a rebuilt env must give again.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from rl4rs_env import wire
from rl4rs_env.server import fingerprint, snapshot

#: What a replay must repeat bit for bit, and the rest.
Outcome = tuple[tuple[Any, ...], dict[str, Any]]

#: Fingerprints may take this share of an env's time, where a call counts as at least `_A_CALL`.
_SHARE, _A_CALL = 0.05, 20e-6
#: Seconds. A snapshot this cheap is taken before every call, however quick the env.
_CHEAP = 100e-6


class Harmless(Exception):
    """The env raised this one's `__cause__`, and is just as it was before the call."""


class Lane:
    def __init__(self, env: Any, first_seed: int | None) -> None:
        self.env = env
        self.started = False
        self._first_seed = first_seed
        #: The latest seed that the env was given.
        self._seed: int | None = None
        #: Seconds: of the latest call, and of calls until the next fingerprint is due.
        self._latest = self._owed = 0.0
        self._snapshot_cost = 0.0

    def watch(self, call: Callable[[], Outcome], *, guard: bool) -> Outcome:
        """Make a call. With `guard`, find out whether a failure harmed it."""
        before = None
        if guard and self._snapshot_cost <= max(_CHEAP, _SHARE * self._latest):
            before = snapshot.take(self.env)
            self._snapshot_cost = math.inf if before.contents is None else before.cost
        start = time.perf_counter()
        try:
            return call()
        except Exception as error:
            if before and before.matches(snapshot.take(self.env)):
                raise Harmless from error
            raise
        finally:
            self._latest = time.perf_counter() - start
            self._owed -= max(self._latest, _A_CALL)

    def step(self, action: Any) -> Outcome:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return (observation, reward, terminated, truncated), {"info": info}

    def reset(
        self, seed: int | None, spare_seed: int | None, generator: Any, options: Any, when: Any
    ) -> Outcome:
        if generator is not None:
            # The seed first, for whatever the env made of it and has kept.
            self.env.reset(seed=seed, options=options)
            self.env.unwrapped.np_random.bit_generator.state = generator
        elif seed is None and self._first_seed is not None:
            seed = self._first_seed
        elif seed is None and spare_seed is not None:
            generator = self._generator_in_use()
            seed = self._seed if generator else spare_seed
        observation, info = self.env.reset(seed=None if generator else seed, options=options)
        self.started, self._first_seed, self._seed = True, None, seed
        extras = {"info": info, "start": {"seed": seed, "generator": generator}}
        if when == wire.NOW or (when == wire.IF_DUE and self._owed <= 0):
            extras["fingerprint"], cost, *_ = fingerprint.take(self.env)
            self._owed, self._snapshot_cost = cost / _SHARE, 0.0
        return (observation,), extras

    def _generator_in_use(self) -> Any:
        """The state of Gymnasium's generator, if the env has drawn on it since it was seeded."""
        source = getattr(self.env.unwrapped._np_random, "bit_generator", None)
        if self._seed is None or not isinstance(source, np.random.PCG64):
            return None
        state = source.state
        return None if state == np.random.PCG64(self._seed).state else state
