"""Tianshou's DQN, with `save_checkpoint_fn` and `resume_from_log`. It resumes with --resume."""

import os
import pickle
import sys
from pathlib import Path

# To compile would take most of each start.
os.environ["NUMBA_DISABLE_JIT"] = "1"

import gymnasium
import torch
from tianshou.algorithm.modelfree.dqn import DQN, DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils import TensorboardLogger
from tianshou.utils.net.common import Net
from torch.utils.tensorboard import SummaryWriter

FOLDER = Path("log")


def make_algorithm():
    network = Net(state_shape=4, action_shape=2, hidden_sizes=[32])
    policy = DiscreteQLearningPolicy(model=network, action_space=gymnasium.spaces.Discrete(2))
    return DQN(policy=policy, optim=AdamOptimizerFactory(lr=1e-3), target_update_freq=70)


def train(algorithm, buffer, save, save_best, logger, resume):
    def make_envs():
        return DummyVectorEnv([lambda: gymnasium.make("CartPole-v1")])

    def explore_less(epoch, env_step):
        algorithm.policy.set_eps_training(max(0.1, 1 - env_step / 20_000))

    settings = OffPolicyTrainerParams(
        training_collector=Collector(algorithm, make_envs(), buffer, exploration_noise=True),
        test_collector=Collector(algorithm, make_envs()),
        max_epochs=1_000_000,
        epoch_num_steps=400,
        collection_step_num_env_steps=8,
        update_step_num_gradient_steps_per_sample=0.25,
        batch_size=16,
        training_fn=explore_less,
        save_checkpoint_fn=save,
        save_best_fn=save_best,
        logger=logger,
        resume_from_log=resume,
        show_progress=False,
    )
    algorithm.run_training(settings)


def main():
    algorithm, buffer = make_algorithm(), VectorReplayBuffer(20_000, 1)
    if resume := "--resume" in sys.argv and (FOLDER / "checkpoint.pth").exists():
        algorithm.load_state_dict(torch.load(FOLDER / "checkpoint.pth"))
        buffer = pickle.loads((FOLDER / "buffer.pkl").read_bytes())

    def save(epoch, env_step, update_step):
        torch.save(algorithm.state_dict(), FOLDER / "checkpoint.pth")
        with (FOLDER / "buffer.pkl").open("wb") as file:
            pickle.dump(buffer, file)
        return str(FOLDER / "checkpoint.pth")

    def save_best(algorithm):
        torch.save(algorithm.policy.state_dict(), FOLDER / "best_policy.pth")

    logger = TensorboardLogger(SummaryWriter(str(FOLDER)), save_interval=1)
    train(algorithm, buffer, save, save_best, logger, resume)


if __name__ == "__main__":
    main()
