"""The PPO of rl_games, with its adaptive rate. It resumes with --checkpoint FILE."""

import argparse

import gymnasium
from rl_games.common import env_configurations, vecenv
from rl_games.common.ivecenv import IVecEnv
from rl_games.torch_runner import Runner

PLAIN = {"name": "default"}
NETWORK = {
    "name": "actor_critic",
    "separate": False,
    "mlp": {"units": [16], "activation": "elu", "initializer": PLAIN},
    "space": {
        "continuous": {
            "mu_activation": "None",
            "sigma_activation": "None",
            "mu_init": PLAIN,
            "sigma_init": {"name": "const_initializer", "val": 0},
            "fixed_sigma": True,
        }
    },
}
TRAINING = {
    "name": "pendulum",
    "env_name": "pendulums",
    "device": "cpu",
    "torch_compile": False,
    "num_actors": 2,
    "horizon_length": 32,
    "minibatch_size": 32,
    "mini_epochs": 2,
    "learning_rate": 1e-4,
    "lr_schedule": "adaptive",
    "kl_threshold": 0.008,
    "gamma": 0.99,
    "tau": 0.95,
    "e_clip": 0.2,
    "clip_value": True,
    "critic_coef": 1,
    "entropy_coef": 0,
    "bounds_loss_coef": 0,
    "grad_norm": 1,
    "normalize_advantage": True,
    "normalize_input": True,
    "normalize_value": True,
    "reward_shaper": {"scale_value": 0.1},
    "save_frequency": 20,
    "print_stats": False,
}


class Pendulums(IVecEnv):
    """In this process, as the library's own vector of Gymnasium envs needs Ray."""

    def __init__(self, name, count, **settings):
        self.envs = gymnasium.make_vec(
            "Pendulum-v1", count, "sync", vector_kwargs={"autoreset_mode": "SameStep"}
        )

    def get_env_info(self):
        return {
            "observation_space": self.envs.single_observation_space,
            "action_space": self.envs.single_action_space,
        }

    def reset(self):
        return self.envs.reset()[0]

    def step(self, actions):
        observations, rewards, terminated, truncated, _ = self.envs.step(actions)
        return observations, rewards, terminated | truncated, {}


def make_runner():
    vecenv.register("PENDULUMS", Pendulums)
    env_configurations.register("pendulums", {"vecenv_type": "PENDULUMS"})
    kinds = {"algo": {"name": "a2c_continuous"}, "model": {"name": "continuous_a2c_logstd"}}
    runner = Runner()
    runner.load({"params": {**kinds, "network": NETWORK, "config": TRAINING, "torch_threads": 1}})
    return runner


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--checkpoint")
    make_runner().run({"train": True, "checkpoint": parser.parse_args().checkpoint})
