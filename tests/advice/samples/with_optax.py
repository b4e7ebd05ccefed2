"""It pickles its weights, and not its optimizer's state."""

import pickle
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import optax

ADAM, PATH = optax.adam(0.01), Path("agent.pkl")


@jax.jit
def update(weights, moments):
    change, moments = ADAM.update(weights - jnp.arange(50.0, 450), moments)
    return optax.apply_updates(weights, change), moments


weights = jnp.zeros(400)
moments = ADAM.init(weights)
if PATH.exists():
    saved = pickle.loads(PATH.read_bytes())
    weights = saved["weights"]
while True:
    for _ in range(30):
        weights, moments = update(weights, moments)
        time.sleep(0.01)
    Path("draft").write_bytes(pickle.dumps({"weights": weights}))
    Path("draft").replace(PATH)
