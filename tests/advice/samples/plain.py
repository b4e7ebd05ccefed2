"""A numpy learner that saves and resumes well. Each test breaks it in one way."""

# ruff: noqa: PTH105, PTH123

import os
import pickle
import time
from pathlib import Path

import numpy as np

import harness


def save(weights, step):
    state = {"weights": weights, "step": step}
    with open("draft", "wb") as file:
        pickle.dump(state, file)
    os.replace("draft", "agent.pkl")


def load():
    for path in sorted(Path().glob("agent*.pkl"))[-1:]:
        state = pickle.loads(path.read_bytes())
        return state["weights"], state["step"]
    return np.zeros(400), 0


def main():
    weights, done = load()
    for step in range(done + 1, 10**6):
        weights = weights + 1 / step
        harness.record_update(weights=weights)
        time.sleep(0.005)
        if step % 20 == 0:
            save(weights, step)


main()
