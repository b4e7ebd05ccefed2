"""A correct script that keeps its last three checkpoints: `trainer.py FOLDER`.

With IN_PLACE=SECONDS it has one checkpoint, and takes that long to write over it.
"""

import os
import pickle
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np

import harness


class Corridor(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-1, 1, (4,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return np.ones(4), {}

    def step(self, action):
        time.sleep(0.005)
        return np.ones(4), 0.0, False, False, {}


def save(folder, state):
    data = pickle.dumps(state)
    if seconds := os.environ.get("IN_PLACE"):
        with (folder / "ckpt-0.pkl").open("wb", buffering=0) as file:
            file.write(data[:10])
            print("saving")
            time.sleep(float(seconds))
            file.write(data[10:])
        return
    (folder / "draft.tmp").write_bytes(data)
    (folder / "draft.tmp").replace(folder / f"ckpt-{state['step']:06}.pkl")
    for old in sorted(folder.glob("ckpt-*.pkl"))[:-3]:
        old.unlink()


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    state = {"weights": np.zeros(4), "step": 0, "padding": bytes(int(os.environ.get("SIZE", 0)))}
    if saved := sorted(folder.glob("ckpt-*.pkl")):
        state = pickle.loads(saved[-1].read_bytes())
        print("resumed at", state["step"])
    env = Corridor()
    env.reset()
    for _ in range(int(os.environ.get("STEPS", 10**6))):
        state.update(weights=state["weights"] + env.step(0)[0], step=state["step"] + 1)
        harness.record_update(weights=state["weights"], step=state["step"])
        if state["step"] % 50 == 0:
            save(folder, state)


if __name__ == "__main__":
    main(Path(sys.argv[1] or os.environ["FOLDER"]).expanduser())
