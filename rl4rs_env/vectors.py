"""Gymnasium's vector envs as they are from 1.0 on. In 0.29 they are in `gymnasium.experimental`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import gymnasium

if TYPE_CHECKING or not gymnasium.__version__.startswith("0."):
    from gymnasium.vector import VectorEnv
else:
    from gymnasium.experimental.vector import VectorEnv

__all__ = ["VectorEnv"]
