"""A bandit that is compiled into its update, with optax. Orbax saves it in the background."""

import time
from pathlib import Path

import jax
import jax.numpy as jnp
import optax
import orbax.checkpoint as ocp

ADAM = optax.adam(0.01)
PAYOFFS = jnp.linspace(0, 1, 8)


@jax.jit
def update(state):
    key, draw = jax.random.split(state["key"])
    arms = jax.random.categorical(draw, state["logits"], shape=(32,))

    def loss(logits):
        return -(jax.nn.log_softmax(logits)[arms] * (PAYOFFS[arms] - 0.5)).mean()

    change, moments = ADAM.update(jax.grad(loss)(state["logits"]), state["moments"])
    return {"key": key, "logits": optax.apply_updates(state["logits"], change), "moments": moments}


def main(resumes=True):
    state = {
        "key": jax.random.PRNGKey(0),
        "logits": jnp.zeros(8),
        "moments": ADAM.init(jnp.zeros(8)),
    }
    manager = ocp.CheckpointManager(Path("checkpoints").absolute())
    done = manager.latest_step() or 0
    if done and resumes:
        state = manager.restore(done, args=ocp.args.StandardRestore(state))
    while True:
        state, done = update(state), done + 1
        time.sleep(0.02)
        if done % 60 == 0:
            manager.save(done, args=ocp.args.StandardSave(state))
