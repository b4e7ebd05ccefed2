"""Orbax's manager saves it, and nothing resumes it."""

import time
from pathlib import Path

import jax
import jax.numpy as jnp
import optax
import orbax.checkpoint as ocp

ADAM = optax.adam(0.01)
FOLDER = Path("checkpoints").absolute()


@jax.jit
def update(state):
    change, moments = ADAM.update(state["weights"] - jnp.arange(50.0, 450), state["moments"])
    return {"weights": optax.apply_updates(state["weights"], change), "moments": moments}


state = {"weights": jnp.zeros(400), "moments": ADAM.init(jnp.zeros(400))}
saver = ocp.CheckpointManager(FOLDER)
for step in range(1, 10**6):
    state = update(state)
    time.sleep(0.02)
    if step % 60 == 0:
        saver.save(step, args=ocp.args.StandardSave(state))
