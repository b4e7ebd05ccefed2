"""The PPO of rsl_rl, with a dated folder for each start. It resumes with --checkpoint FILE."""

import argparse
import time

import torch
from rsl_rl.env import VecEnv
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict

ITERATIONS = 1_000_000


class Points(VecEnv):
    """Points on a plane, which are rewarded for going to its middle."""

    num_envs, num_actions, max_episode_length, device = 8, 2, 40, "cpu"

    def __init__(self):
        self.cfg = {}
        self.places = torch.randn(self.num_envs, 2)
        self.episode_length_buf = torch.zeros(self.num_envs, dtype=torch.long)

    def get_observations(self):
        return TensorDict({"policy": self.places}, [self.num_envs])

    def step(self, actions):
        places = self.places + 0.1 * actions.clamp(-1, 1)
        lengths = self.episode_length_buf + 1
        over = lengths >= self.max_episode_length
        self.places = torch.where(over[:, None], torch.randn_like(places), places)
        self.episode_length_buf = lengths * ~over
        return self.get_observations(), -places.norm(dim=1), over, {"time_outs": over}


def main(kind):
    parser = argparse.ArgumentParser()
    parser.add_argument("--checkpoint")
    model = {"class_name": "MLPModel", "hidden_dims": [16], "obs_normalization": True}
    settings = {
        "algorithm": {"class_name": "PPO", "num_learning_epochs": 2, "num_mini_batches": 2},
        "actor": {**model, "distribution_cfg": {"class_name": "GaussianDistribution"}},
        "critic": model,
        "obs_groups": {"actor": ["policy"], "critic": ["policy"]},
        "num_steps_per_env": 16,
        "save_interval": 30,
    }
    runner = kind(Points(), settings, time.strftime("logs/%Y-%m-%d_%H-%M-%S"))
    if checkpoint := parser.parse_args().checkpoint:
        runner.load(checkpoint)
    runner.learn(ITERATIONS)


if __name__ == "__main__":
    main(OnPolicyRunner)
