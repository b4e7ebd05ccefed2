"""A numpy learner whose env, in a worker, gets harder: `forgets_in_a_worker.py FOLDER [level]`."""

import multiprocessing
import pickle
import sys
from pathlib import Path

import numpy as np
from forgets_more import Course, episode, write

import harness


def serve(pipe, level):
    env = Course(level)
    while pipe.recv():
        pipe.send(episode(env))


def main(path, forgets):
    weights, level = pickle.loads(path.read_bytes()) if path.exists() else (np.zeros(4), 0)
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs, level * (not forgets)), daemon=True).start()
    while True:
        for _ in range(30):
            ours.send(True)
            reward, level = ours.recv()
            weights = weights + reward * np.arange(1, 5)
            harness.record_update(weights=weights)
        write(path, (weights, level))


if __name__ == "__main__":
    main(Path(sys.argv[1], "agent.pkl"), sys.argv[2:])
