"""Puts an algorithm's runners in the guard's care."""

from __future__ import annotations

import math
import time
from typing import Any

from .hunger import Hunger
from .watchdog import TICK, Watchdog

#: By default, training may go without a sample for this many times the patience, or a minute.
_CHANCES, _LEAST_HUNGER = 4, 60.0


def attach(algorithm: Any, patience: float | None, give_up_after: float | None) -> None:
    """RLlib calls `restore_env_runners` before each training step and each evaluation."""
    if "restore_env_runners" in vars(algorithm) or not algorithm.config.is_online:
        return
    restore, config = algorithm.restore_env_runners, algorithm.config
    groups = (
        (algorithm.env_runner_group, "env runner", config.sample_timeout_s),
        (algorithm.eval_env_runner_group, "evaluation runner", config.evaluation_sample_timeout_s),
    )
    watchdogs = {
        group: Watchdog(group, title, patience or _default_patience(config, timeout))
        for group, title, timeout in groups
        if group is not None
    }
    if (main := watchdogs.get(algorithm.env_runner_group)) is None:
        return
    # With no timeout on samples, no runner counts as blocked; but training can still starve.
    usual = patience or _default_patience(config, config.sample_timeout_s or 60)
    hunger = Hunger(algorithm, main, usual, give_up_after or max(_CHANCES * usual, _LEAST_HUNGER))

    def guarded(env_runner_group: Any) -> Any:
        watchdog = watchdogs.get(env_runner_group)
        while True:
            if watchdog:
                watchdog.mend()
            restored = restore(env_runner_group)
            if watchdog is not main:
                return restored
            hunger.check()
            # Rather than let empty iterations use up a run that is to stop after so many.
            if env_runner_group.num_healthy_remote_workers() or not main.runners:
                return restored
            time.sleep(TICK)

    algorithm.restore_env_runners = guarded


def _default_patience(config: Any, sample_timeout: float | None) -> float:
    """A runner that has raised sleeps through the restart delay before it exits."""
    delay = config.delay_between_env_runner_restarts_s if config.restart_failed_env_runners else 0
    return float((sample_timeout or math.inf) + config.env_runner_health_probe_timeout_s + delay)
