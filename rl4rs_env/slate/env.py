"""A batch of users, each shown pages of nine items, one slot a step."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector.utils import batch_space

from rl4rs_env.slate import raw
from rl4rs_env.slate.catalogue import LOCATIONS, SLOTS_PER_LOCATION, VECTOR_SIZE, Catalogue
from rl4rs_env.vectors import VectorEnv

Array = np.ndarray[Any, Any]

PAGE = len(LOCATIONS) * SLOTS_PER_LOCATION
FEATURES = 256
_BOUND = 10.0

# The parts of an observation.
_TASTE = slice(0, VECTOR_SIZE)
_SHOWN = slice(VECTOR_SIZE, 2 * VECTOR_SIZE)
_SLOT = slice(_SHOWN.stop, _SHOWN.stop + PAGE)
_PROGRESS = _SLOT.stop
_PROFILE = slice(_PROGRESS + 1, FEATURES)

#: How far a page moves a user's taste away from what it showed.
_BOREDOM = 0.5


class SlateEnv(VectorEnv[Any, Any, Any]):
    """All users' episodes end on the same step, and only `reset` starts the next."""

    def __init__(
        self,
        catalogue: Catalogue,
        *,
        batch_size: int,
        max_steps: int,
        masked: bool,
        embedding_size: int | None = None,
        one_hot: bool = False,
        raw_state: bool = False,
    ) -> None:
        self.num_envs = batch_size
        self._items, self._max_steps, self._masked = catalogue, max_steps, masked
        count = len(catalogue.prices)
        features = spaces.Box(-_BOUND, _BOUND, (FEATURES,), np.float32)
        mask = spaces.Box(0, 1, (count,), np.int8)
        self._raw_state, self._one_hot = raw_state, one_hot
        parts: dict[str, spaces.Space[Any]] = {"action_mask": mask} if masked else {}
        parts.update(raw.feature_spaces(PAGE, VECTOR_SIZE) if raw_state else {"obs": features})
        self.single_observation_space = spaces.Dict(parts) if masked or raw_state else features
        self.single_action_space = spaces.Discrete(count)

        # The same model in every instance and process: only users are drawn from the env's seed.
        random = np.random.RandomState(256)
        spread = catalogue.vectors[1:].std(axis=0) + 1e-6
        self._vectors = (catalogue.vectors - catalogue.vectors[1:].mean(axis=0)) / spread
        self._profile = random.normal(0, 0.2, (VECTOR_SIZE, FEATURES - _PROFILE.start))
        self._appeal = random.normal(-1, 1, count) - 0.8 * _relative_log_prices(catalogue)
        self._embeddings: Array | None = None
        if one_hot:
            self.single_action_space = spaces.Box(-1, 1, (count,), np.float32)
        elif embedding_size is not None:
            self.single_action_space = spaces.Box(-1, 1, (embedding_size,), np.float32)
            points = self._vectors @ random.standard_normal((VECTOR_SIZE, embedding_size))
            self._embeddings = points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)

        self.observation_space = batch_space(self.single_observation_space, batch_size)
        self.action_space = batch_space(self.single_action_space, batch_size)
        self._offered = [catalogue.locations == location for location in LOCATIONS]
        self._users = np.arange(batch_size)
        self._steps = max_steps

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if not np.all((options or {}).get("reset_mask", True)):
            raise ValueError("reset_mask must choose every user, as all share one episode's clock")
        super().reset(seed=seed)
        self._steps = 0
        self._taste = self.np_random.standard_normal((self.num_envs, VECTOR_SIZE), np.float32)
        self._features = np.zeros((self.num_envs, FEATURES), np.float32)
        self._features[:, _PROFILE] = np.tanh(self._taste @ self._profile)
        self._history = np.zeros((self.num_envs, 0), int)
        if self._raw_state:
            best_first = np.argsort(-self._taste @ self._vectors[1:].T, axis=1, kind="stable")
            self._liked = best_first[:, : raw.HISTORY] + 1
        self._turn_page()
        return self._observe(), {}

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        if self._steps >= self._max_steps:
            raise ResetNeeded("the episode is over: call reset")
        items = self._choose(np.asarray(actions))
        self._broken |= ~self._allowed[self._users, items]
        self._unused[self._users, items] = False
        self._unused[self._items.exclusive[items]] &= ~self._items.exclusive
        vectors = self._vectors[items]
        liking = (self._taste * vectors).sum(axis=1) / np.sqrt(VECTOR_SIZE) + self._appeal[items]
        self._earned += self._items.prices[items] * (1 + np.tanh(liking / 2)) / 2
        self._shown += vectors / PAGE
        self._steps += 1
        if self._raw_state:
            self._history = np.column_stack([self._history, items])

        over = self._steps == self._max_steps
        rewards = np.zeros(self.num_envs)
        if over or self._steps % PAGE == 0:
            rewards = np.where(self._broken, 0.0, self._earned)
            self._taste -= _BOREDOM * self._shown
            self._turn_page()
        ended = np.full(self.num_envs, over)
        return self._observe(), rewards, ended, np.zeros(self.num_envs, bool), {}

    def _choose(self, actions: Array) -> Array:
        if self._one_hot:
            nearness = np.nan_to_num(actions)
        elif self._embeddings is None:
            return actions
        else:
            # The embeddings have length 1, so the nearest has the largest product.
            nearness = np.clip(np.nan_to_num(actions), -1, 1) @ self._embeddings.T
        nearest: Array = np.where(self._allowed, nearness, -np.inf).argmax(axis=1)
        return nearest

    def _turn_page(self) -> None:
        self._unused = np.ones((self.num_envs, len(self._items.prices)), bool)
        self._broken = np.zeros(self.num_envs, bool)
        self._earned = np.zeros(self.num_envs)
        self._shown = np.zeros((self.num_envs, VECTOR_SIZE), np.float32)

    def _observe(self) -> Any:
        slot = self._steps % PAGE
        self._allowed: Array = self._unused & self._offered[slot // SLOTS_PER_LOCATION]
        mask = {"action_mask": self._allowed.astype(np.int8)} if self._masked else {}
        if self._raw_state:
            vectors = self._items.vectors
            return {**mask, **raw.features(vectors, self._taste, self._liked, self._history, PAGE)}
        features = self._features.copy()
        features[:, _TASTE] = self._taste.clip(-_BOUND, _BOUND)
        features[:, _SHOWN] = self._shown.clip(-_BOUND, _BOUND)
        features[:, _SLOT.start + slot] = 1
        features[:, _PROGRESS] = self._steps / self._max_steps
        return {**mask, "obs": features} if mask else features


def _relative_log_prices(catalogue: Catalogue) -> Array:
    """How dear each item is beside the others of its location."""
    logs: Array = np.log1p(catalogue.prices)
    for location in LOCATIONS:
        here = catalogue.locations == location
        logs[here] -= np.median(logs[here])
    return logs
