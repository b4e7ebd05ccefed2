"""REINFORCE with Flax, in which one compiled `scan` holds the env's steps and several updates."""

import time
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from common import atomic
from flax import serialization
from flax.training.train_state import TrainState

ENVS = 16


class Policy(nn.Module):
    @nn.compact
    def __call__(self, places):
        return nn.Dense(2)(nn.tanh(nn.Dense(16)(places)))


def step(places, actions):
    """A walk on a line, which pays for staying near 1."""
    places = jnp.clip(places + 0.1 * (2 * actions[:, None] - 1), -2, 2)
    return places, -jnp.abs(places[:, 0] - 1)


def update(carried, _):
    state, places, key = carried

    def act(places, key):
        actions = jax.random.categorical(key, state.apply_fn(state.params, places))
        moved, rewards = step(places, actions)
        return moved, (places, actions, rewards)

    key, draws = jax.random.split(key)
    places, (seen, actions, rewards) = jax.lax.scan(act, places, jax.random.split(draws, 32))

    def loss(params):
        logits = state.apply_fn(params, seen)
        surprise = optax.softmax_cross_entropy_with_integer_labels(logits, actions)
        return (surprise * (rewards - rewards.mean())).mean()

    state = state.apply_gradients(grads=jax.grad(loss)(state.params))
    return (state, places, key), rewards.mean()


@jax.jit
def train(carried):
    print("traced", flush=True)
    return jax.lax.scan(update, carried, length=4)


def main(resumes="everything"):
    key, places, path = jax.random.PRNGKey(0), jnp.zeros((ENVS, 1)), Path("state.msgpack")
    params = Policy().init(key, places)
    state = TrainState.create(apply_fn=Policy().apply, params=params, tx=optax.adam(1e-3))
    carried = state, places, key
    if path.exists() and resumes:
        carried = serialization.from_bytes(carried, path.read_bytes())
        if resumes == "weights":
            carried = carried[0].replace(opt_state=state.opt_state), *carried[1:]
    while True:
        carried, _ = train(carried)
        time.sleep(0.02)
        if carried[0].step % 240 == 0:
            with atomic(path) as file:
                file.write(serialization.to_bytes(carried))
