"""A numpy learner that saves with a chosen writer: python saving.py FOLDER WRITER [in-place]"""

import json
import os
import pickle
import shutil
import signal
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import gymnasium
import numpy as np

import harness

FOLDER, WRITER, *WORDS = sys.argv[1:]
CHECKPOINT = Path(FOLDER, "checkpoint")


def write(path, state):
    if WRITER == "numpy":
        with path.open("wb") as file:
            np.save(file, state)
    elif WRITER == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("state", state.tobytes())
    elif WRITER == "json":
        path.write_text(json.dumps(state.tolist()), "utf-8")
    elif WRITER == "torch":
        __import__("torch").save(state.tolist(), path)
    elif WRITER == "safetensors":
        __import__("safetensors.numpy").numpy.save_file({"state": state}, path)
    else:
        path.write_bytes(pickle.dumps(state))


def second_try(state):
    place = Path(FOLDER, f"{state[0]:.0f}", "checkpoint")
    try:
        write(place, state)
    except FileNotFoundError:
        place.parent.mkdir()
        write(place, state)


def by_descriptor(state):
    descriptor, name = tempfile.mkstemp(dir=FOLDER)
    with os.fdopen(descriptor, "wb") as file:
        pickle.dump(state, file)
    Path(name).replace(CHECKPOINT)


def by_renames(state, names=("checkpoint",)):
    for name in names:
        write(Path(FOLDER, f"{name}.tmp"), state)
    for name in names:
        Path(FOLDER, f"{name}.tmp").replace(Path(FOLDER, name))


def numbered(state):
    write(Path(FOLDER, f"checkpoint-{state[0]:.0f}"), state)
    Path(FOLDER, f"checkpoint-{state[0] - 20:.0f}").unlink(missing_ok=True)


def by_copy(state):
    write(Path(FOLDER, "newest"), state)
    shutil.copyfile(Path(FOLDER, "newest"), CHECKPOINT)


WAYS = {
    "second-try": second_try,
    "in-place": lambda state: write(CHECKPOINT, state),
    "descriptor": by_descriptor,
    "two-renames": lambda state: by_renames(state, ("checkpoint", "optimizer")),
    "numbered": numbered,
    "copies": by_copy,
}


def save(state):
    Path(FOLDER, "returns.npy").write_bytes(b"a metric, and no part of the save")
    next((WAYS[word] for word in WORDS if word in WAYS), by_renames)(state)
    if "two-files" in WORDS:
        Path(FOLDER, "extra.bin").write_bytes(b"x" * 500)


def main():
    tempfile.gettempdir()  # It tries the folder out with a file, which is no save.
    if "settings" in WORDS:
        Path(FOLDER, "arguments.pkl").write_bytes(pickle.dumps(WORDS))
    resumes = CHECKPOINT.exists() and WRITER == "pickle"
    state = pickle.loads(CHECKPOINT.read_bytes()) if resumes else np.zeros(1000)
    env, notices = gymnasium.make("CartPole-v1"), []
    notice = getattr(signal, "SIGUSR1" if "usr1" in WORDS else "SIGBREAK", signal.SIGTERM)
    if {"saves-on-notice", "deaf"} & set(WORDS):
        signal.signal(notice, lambda *_: notices.extend([1] * ("deaf" not in WORDS)))
    if "saves-in-handler" in WORDS:
        signal.signal(notice, lambda *_: (save(state), sys.exit(0)))
    while not notices:
        env.reset()
        env.step(0)
        state += 1
        harness.record_update(weights=state, updates=int(state[0]))
        time.sleep(0.02)
        if notices or state[0] % 10 == 0:
            try:
                save(state)
            except OSError as error:
                if "tolerant" not in WORDS:
                    raise
                print("could not save:", error)


main()
