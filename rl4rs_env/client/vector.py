"""`RemoteVectorEnv`: many envs on a server, stepped in one request."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from rl4rs_env.client.env import BACKOFF, PATIENCE, TIMEOUT, plain_seed
from rl4rs_env.client.journal import Order, Outcome, Reset, Step
from rl4rs_env.client.link import Address, Link
from rl4rs_env.client.session import Session
from rl4rs_env.vectors import VectorEnv

Array = np.ndarray[Any, Any]


class RemoteVectorEnv(VectorEnv[Any, Any, Any]):
    """`num_envs` envs with the promises and options of `RemoteEnv`.

    A slate env steps them as one batch; of any other env the server makes copies. As usual in
    Gymnasium, the step after an episode's end resets that env. `num_envs` defaults to
    `config["batch_size"]`, or else 1. `reset` takes Gymnasium's `options["reset_mask"]`.
    """

    def __init__(
        self,
        url: str,
        env_id: str,
        num_envs: int | None = None,
        config: Mapping[str, Any] | None = None,
        *,
        token: str | None = None,
        timeout: float = TIMEOUT,
        patience: float = PATIENCE,
        backoff: float = BACKOFF,
        binary: bool = True,
    ) -> None:
        count: Any = (config or {}).get("batch_size", 1) if num_envs is None else num_envs
        if not isinstance(count, numbers.Integral) or int(count) < 1:
            raise ValueError(f"num_envs must be a whole number from 1, not {count!r}")
        self.num_envs = int(count)
        link = Link(Address.parse(url, token), timeout, patience, backoff)
        self._session = Session(link, env_id, config, self.num_envs, binary)
        self.single_observation_space, self.single_action_space, rows = self._session.layout
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        modes = getattr(gymnasium.vector, "AutoresetMode", None)  # From Gymnasium 1.1.
        self.metadata = {"autoreset_mode": modes.NEXT_STEP} if modes else {}
        self._one_batch = rows is not None
        self._ended: Array = np.zeros(self.num_envs, bool)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Any = None
    ) -> tuple[Any, dict[str, Any]]:
        seeds = self._seeds(seed)
        mask, options = self._mask_in(options)
        super().reset(seed=seeds[0])
        chosen = [True] if self._one_batch else mask
        ended = self._ended & ~mask
        orders = [Reset(each, options) if wanted else None for each, wanted in zip(seeds, chosen)]
        observations, *_, infos = self._play(orders)
        self._ended = ended
        return observations, infos

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        if self._one_batch:
            return self._play([Reset() if self._ended.all() else Step(actions)])
        each = list(iterate(self.action_space, actions))
        if len(each) != self.num_envs:
            raise ValueError(f"expected {self.num_envs} actions, not {len(each)}")
        return self._play([Reset() if end else Step(a) for end, a in zip(self._ended, each)])

    def close_extras(self, **kwargs: Any) -> None:
        self._session.close()

    def __del__(self) -> None:
        """Gymnasium would close here, but a finaliser is no place to wait for a network."""

    def _mask_in(self, options: Any) -> tuple[Array, Any]:
        """Which envs to reset, and their options. An env that steps a batch gets the mask too."""
        if options is None or "reset_mask" not in options:
            return np.ones(self.num_envs, bool), options
        mask = np.asarray(options["reset_mask"])
        if mask.dtype != bool or mask.shape != (self.num_envs,) or not mask.any():
            raise ValueError(
                f"reset_mask must be {self.num_envs} booleans, at least one of them true, "
                f"not {mask!r}"
            )
        rest = {key: value for key, value in options.items() if key != "reset_mask"}
        return mask, {**rest, "reset_mask": mask} if self._one_batch else rest

    def _seeds(self, seed: Any) -> list[int | None]:
        if isinstance(seed, (Sequence, np.ndarray)):
            if self._one_batch or len(seed) != self.num_envs:
                wanted = "one seed" if self._one_batch else f"one seed, or {self.num_envs}"
                raise ValueError(f"this env takes {wanted}, not {len(seed)}")
            return [plain_seed(each) for each in seed]
        first = plain_seed(seed)
        lanes = range(1 if self._one_batch else self.num_envs)
        return [None if first is None else first + lane for lane in lanes]

    def _play(self, orders: Sequence[Order]) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        outcomes = self._session.play(orders)
        if self._one_batch:
            observations, *columns = outcomes[0].result
            columns = columns or [np.zeros(self.num_envs, kind) for kind in (float, bool, bool)]
            infos = outcomes[0].info
        else:
            observations, columns = self._stack(outcomes)
            infos = [outcome.info for outcome in outcomes]
        rewards, terminated, truncated = columns
        self._ended = terminated | truncated
        return observations, rewards, terminated, truncated, self._merge(infos)

    def _stack(self, outcomes: list[Outcome]) -> tuple[Any, list[Array]]:
        space = self.single_observation_space
        seen = [outcome.result[0] for outcome in outcomes]
        empty: Any = create_empty_array(space, self.num_envs)
        observations = concatenate(space, seen, empty)
        rows = [outcome.result[1:] or (0.0, False, False) for outcome in outcomes]
        return observations, [np.array(c, kind) for c, kind in zip(zip(*rows), (float, bool, bool))]

    def _merge(self, infos: Any) -> dict[str, Any]:
        if not isinstance(infos, list):
            return dict(infos)
        merged: dict[str, Any] = {}
        for row, info in enumerate(infos):
            if info:
                merged = self._add_info(merged, info, row)
        return merged
