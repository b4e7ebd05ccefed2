"""Pins what a script seeds itself with, so that two restart trials make the same updates."""

from __future__ import annotations

import os
import time
from typing import Any

from ..imports import when_imported


def pin_generators(seed: int) -> None:
    when_imported("random", lambda random: _pin_python(random, seed))
    when_imported("numpy.random", lambda random: random.seed(seed))
    when_imported("torch", lambda torch: torch.default_generator.manual_seed(seed))


def _pin_python(random: Any, seed: int) -> None:
    """numpy and Gymnasium draw their seeds from `random._urandom`."""
    source, seed_it = random.Random(seed), random.Random.seed

    def seed_from_the_source(own: Any, a: Any = None, version: int = 2) -> None:
        seed_it(own, source.getrandbits(64) if a is None else a, version)

    random._urandom, random.Random.seed = source.randbytes, seed_from_the_source
    random.seed(seed)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: random.seed(seed))


class PinnedClock:
    """The time of day and `os.urandom` give the same at each start.

    Scripts also name new folders by those, so they are pinned only if trials differ without.
    """

    def __init__(self, at: float) -> None:
        self._at, self._real = at, time.time
        #: None until training begins. Up to then, each reading adds a microsecond.
        self._behind: float | None = None
        time.time, time.time_ns = self._read, lambda: int(self._read() * 1e9)
        when_imported("random", lambda random: setattr(os, "urandom", random._urandom))

    def let_run(self) -> None:
        self._behind = self._real() - self._at

    def _read(self) -> float:
        if self._behind is None:
            self._at += 1e-6
            return self._at
        return self._real() - self._behind
