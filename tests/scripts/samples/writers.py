"""A numpy learner whose checkpoint has a name like a metric's: python writers.py FOLDER WAY

Between checkpoints, it exports a policy that no restart reads.
"""

import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np

import harness

FOLDER, WAY = Path(sys.argv[1]), sys.argv[2]
CHECKPOINT, DRAFT = FOLDER / "episode.pkl", FOLDER / "episode.new"


def by_rename(data, synced=False):
    with DRAFT.open("wb") as file:
        file.write(data)
        if synced:
            file.flush()
            os.fsync(file.fileno())
    DRAFT.replace(CHECKPOINT)


def with_shards(data, count):
    (folder := FOLDER / f"step-{state[0]:.0f}").mkdir()
    for number in range(count):
        (folder / f"part{number}.bin").write_bytes(data[:100])
        time.sleep(0.003)


WAYS = {
    "few-shards": lambda data: with_shards(data, 1),
    "many-shards": lambda data: with_shards(data, 50),
    "in-place": CHECKPOINT.write_bytes,
    "by-a-descriptor": lambda data: np.frombuffer(data, np.uint8).tofile(CHECKPOINT),
    "renamed": by_rename,
    "synced": lambda data: by_rename(data, synced=True),
    "by-a-program": lambda data: subprocess.run(
        ["dd", f"of={CHECKPOINT}", "status=none"], input=data, check=True
    ),
}

state = pickle.loads(CHECKPOINT.read_bytes()) if CHECKPOINT.exists() else np.zeros(1000)
env = gymnasium.make("CartPole-v1")
while True:
    env.reset()
    env.step(0)
    state += 1
    harness.record_update(weights=state)
    time.sleep(0.02)
    if state[0] % 10 == 4:
        (FOLDER / "model.pkl").write_bytes(pickle.dumps(state))
    if state[0] % 10 == 0:
        WAYS[WAY](pickle.dumps(state))
