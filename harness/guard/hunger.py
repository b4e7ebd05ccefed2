"""Raises when training gets no samples."""

from __future__ import annotations

import time
from typing import Any

from .errors import NoSamplesError
from .watchdog import ALIVE, Watchdog


class Hunger:
    """How long training has gone without a sample."""

    def __init__(
        self, algorithm: Any, watchdog: Watchdog, longest_gap: float, limit: float
    ) -> None:
        self._algorithm, self._watchdog = algorithm, watchdog
        self._longest_gap, self._limit = longest_gap, limit
        self._steps, self._seconds, self._checked = -1, 0.0, time.monotonic()

    def check(self) -> None:
        now, steps, runners = time.monotonic(), self._sampled(), self._watchdog.runners.values()
        # A script may do other things between iterations, for any length of time.
        gap, self._checked = min(now - self._checked, self._longest_gap), now
        if steps != self._steps:
            self._steps, self._seconds = steps, 0.0
            for runner in runners:
                if runner.state == ALIVE:
                    runner.starts, runner.attempts, runner.trouble = 0, 0, None
        # A runner's first try at starting takes as long as it takes.
        elif not any(runner.state is None and runner.starts <= 1 for runner in runners):
            self._seconds += gap
        if runners and all(runner.lost for runner in runners):
            raise NoSamplesError(f"training has no env runner left{self._troubles()}")
        if self._seconds > self._limit:
            raise NoSamplesError(
                f"training got no samples for {self._seconds:.0f} s{self._troubles()}"
            )

    def _sampled(self) -> int:
        algorithm = self._algorithm
        if not algorithm.config.enable_env_runner_and_connector_v2:
            return int(algorithm._counters["num_env_steps_sampled"])
        key = ("env_runners", "num_env_steps_sampled_lifetime")
        return int(algorithm.metrics.peek(key, default=0))

    def _troubles(self) -> str:
        runners = self._watchdog.runners.items()
        known = "; ".join(f"env runner {i} {r.trouble}" for i, r in runners if r.trouble)
        return f": {known}" if known else "; see the runners' logs, and `sample_timeout_s`"
