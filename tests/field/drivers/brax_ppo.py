"""Brax's PPO, with `save_checkpoint_path`. It resumes with --checkpoint FOLDER."""

import argparse
import functools
from pathlib import Path

import jax
import jax.numpy as jnp
from brax.envs.base import Env, State
from brax.training.agents.ppo import networks, train

SAVES, STEPS_PER_SAVE = 100_000, 160_000


class Point(Env):
    """A point on a plane, which is rewarded for going to its middle."""

    observation_size, action_size, backend = 2, 2, "none"

    def reset(self, rng):
        return State(None, jax.random.normal(rng, (2,)), jnp.zeros(()), jnp.zeros(()))

    def step(self, state, action):
        place = state.obs + 0.1 * action
        return state.replace(obs=place, reward=-jnp.linalg.norm(place))


if __name__ == "__main__":
    jax.config.update("jax_compilation_cache_dir", str(Path.home() / ".cache" / "jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    parser = argparse.ArgumentParser()
    parser.add_argument("--checkpoint", type=lambda path: Path(path).absolute())
    train.train(
        Point(),
        num_timesteps=SAVES * STEPS_PER_SAVE,
        num_evals=SAVES + 1,
        run_evals=False,
        episode_length=40,
        num_envs=8,
        batch_size=8,
        num_minibatches=1,
        normalize_observations=True,
        network_factory=functools.partial(
            networks.make_ppo_networks, policy_hidden_layer_sizes=[8], value_hidden_layer_sizes=[8]
        ),
        save_checkpoint_path=Path("checkpoints").absolute(),
        restore_checkpoint_path=parser.parse_args().checkpoint,
    )
