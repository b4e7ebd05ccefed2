"""d3rlpy's discrete CQL, offline, with `load_learnable`. It resumes with --checkpoint FILE."""

import argparse

import d3rlpy
import numpy as np
import tqdm

tqdm.tqdm.monitor_interval = 0  # One thread is enough.
STEPS = {"n_steps": 10_000_000, "n_steps_per_epoch": 250, "show_progress": False}


def make_dataset():
    random = np.random.default_rng(0)
    observations = random.normal(size=(1000, 4)).astype(np.float32)
    actions = random.integers(2, size=1000)
    rewards = (actions == (observations[:, 0] > 0)).astype(np.float32)
    return d3rlpy.dataset.MDPDataset(observations, actions, rewards, np.arange(1000) % 50 == 49)


def make_learner():
    encoder = d3rlpy.models.VectorEncoderFactory([16])
    return d3rlpy.algos.DiscreteCQLConfig(
        batch_size=16, encoder_factory=encoder, target_update_interval=170
    ).create()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--checkpoint")
    checkpoint = parser.parse_args().checkpoint
    learner = d3rlpy.load_learnable(checkpoint) if checkpoint else make_learner()
    learner.fit(make_dataset(), **STEPS)
