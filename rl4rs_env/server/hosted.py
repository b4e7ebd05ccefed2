"""The envs of one instance: a single env, one env that steps a batch, or several copies."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

from rl4rs_env.server import fingerprint
from rl4rs_env.server.config import refuse_paths
from rl4rs_env.server.fingerprint import Fingerprint
from rl4rs_env.server.lane import Lane, Outcome
from rl4rs_env.server.messages import Refusal, seed_in, typed
from rl4rs_env.server.monitor import Monitor
from rl4rs_env.vectors import VectorEnv
from rl4rs_env.wire import spaces, values


class Hosted:
    def __init__(self, envs: Sequence[Any], seed: int | None, ignored_config: list[str]) -> None:
        first = envs[0]
        batched = isinstance(first, VectorEnv)
        #: The size of the batch, if one env steps a batch.
        self.rows: int | None = first.num_envs if batched else None
        self.action_space = first.single_action_space if batched else first.action_space
        self.observation_space = (
            first.single_observation_space if batched else first.observation_space
        )
        self.action_description = spaces.describe(self.action_space)
        self.observation_description = spaces.describe(self.observation_space)
        self.size = len(envs)
        self.ignored_config = ignored_config
        self.monitor: Monitor | None = None
        #: Whether a step is sure to take only microseconds. The factory knows.
        self.never_blocks = False
        if seed is not None:
            self.action_space.seed(seed)
        self._lanes = [
            Lane(env, None if seed is None else seed + index) for index, env in enumerate(envs)
        ]

    def play(self, calls: Sequence[Any]) -> list[Any]:
        """Make one call, or None, on each env. If any is malformed, none is made."""
        if len(calls) != len(self._lanes):
            raise Refusal(f"the instance has {len(self._lanes)} envs, but {len(calls)} calls came")
        checked = [call is not None and self.prepare(i, call) for i, call in enumerate(calls)]
        # With several calls, a failure leaves the earlier ones made. The small envs do not fail.
        guard = not self.never_blocks and sum(map(bool, checked)) == 1
        outcomes = [
            lane.watch(make, guard=guard) if make else None
            for lane, make in zip(self._lanes, checked)
        ]
        if self.monitor is not None:
            for index, outcome in enumerate(outcomes):
                if outcome is not None:
                    self.monitor.record(index, *outcome[0][1:])
        return outcomes

    def prepare(self, index: int, call: Any) -> Callable[[], Outcome]:
        """Check a call for one of the envs, and return what makes it."""
        lane = self._lanes[index]
        if not isinstance(call, dict) or str(call.get("call")) not in ("reset", "step"):
            raise Refusal("a call is an object whose 'call' is 'reset' or 'step'")
        if call["call"] == "reset":
            options = typed(call, "options", dict)
            refuse_paths(options, "options")
            self.never_blocks &= not options  # Acrobot, started far enough out, would spin.
            seeds = seed_in(call), seed_in(call, "spare_seed")
            generator, when = typed(call, "generator", dict), typed(call, "fingerprint", str)
            return functools.partial(lane.reset, *seeds, generator, options, when)
        if not lane.started:
            raise Refusal("call reset before the first step")
        try:
            action = values.conform(self.action_space, call.get("action"), self.rows, strict=True)
        except ValueError as error:
            raise Refusal(f"bad action: {error}") from None
        return functools.partial(lane.step, action)

    def fingerprint(self) -> Fingerprint:
        """That of the first env. Its copies run the same code."""
        return fingerprint.take(self._lanes[0].env)

    def close(self) -> None:
        """Each env is closed once, however often this is called."""
        lanes, self._lanes = self._lanes, []
        with contextlib.ExitStack() as stack:
            for lane in lanes:
                stack.callback(lane.env.close)
