"""RLlib's PPO learns to recommend slates through the env server, and beats a random policy.

    rl-harness serve --restart &
    python examples/slate_ppo.py http://127.0.0.1:5000

It needs the `rllib` extra with Ray 2.61, so Python 3.10 or later. Actions are vectors that the env
maps to the nearest allowed item, so RLlib's stock model will do. Exits 1 unless PPO earns clearly
more than chance on fresh users.
"""

import argparse
import os
import sys

import gymnasium
import numpy as np

from rl4rs_env import RemoteVectorEnv

USERS, JUDGES = 128, 2048


def slate_env(num_envs, url, **_):
    return RemoteVectorEnv(url, "SlateRecEnv-v0", num_envs, {"support_conti_env": True})


def training_env(**arguments):
    """Prices run to hundreds, and PPO's value function learns best near 1."""
    return gymnasium.wrappers.vector.TransformReward(slate_env(**arguments), lambda r: r / 100)


def earnings(url, policy):
    """The mean over one page for each of the same users, and its standard error."""
    env = slate_env(JUDGES, url)
    observations, _ = env.reset(seed=12345)
    earned, ended = np.zeros(JUDGES), np.zeros(JUDGES, bool)
    while not ended.all():
        observations, rewards, ended, _, _ = env.step(policy(observations))
        earned += rewards
    env.close()
    return earned.mean(), earned.std() / np.sqrt(JUDGES)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("url")
    parser.add_argument("--iterations", type=int, default=30)
    options = parser.parse_args()
    # Ray reads these as it is imported: no usage statistics, and no search for a public address.
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    import ray
    import torch
    from ray.rllib.algorithms.ppo import PPOConfig

    if ray.__version__.startswith("2.51."):
        sys.exit("RLlib 2.51 cannot train on a vector env's own entry point. Ray 2.61 can.")
    ray.init(address="local", num_cpus=0, include_dashboard=False)
    torch.set_num_threads(1)
    gymnasium.register("RemoteSlate-v0", vector_entry_point=training_env)
    algorithm = (
        PPOConfig()
        .environment("RemoteSlate-v0", env_config={"url": options.url})
        .env_runners(
            num_env_runners=0,
            num_envs_per_env_runner=USERS,
            gym_env_vectorize_mode=gymnasium.VectorizeMode.VECTOR_ENTRY_POINT,
        )
        .training(train_batch_size_per_learner=USERS * 18, minibatch_size=256, num_epochs=3)
        .training(lr=3e-3, gamma=1.0, vf_clip_param=100)
        .rl_module(model_config={"fcnet_hiddens": [64]})
        .debugging(seed=0, log_level="ERROR")
        .build_algo()
    )
    for number in range(1, options.iterations + 1):
        mean = algorithm.train()["env_runners"]["episode_return_mean"]
        print(f"iteration {number}: {100 * mean:.1f} a page", flush=True)

    def trained(observations):
        output = algorithm.get_module().forward_inference({"obs": torch.from_numpy(observations)})
        means, _ = output["action_dist_inputs"].chunk(2, dim=1)
        return means.detach().numpy()

    random = np.random.default_rng(0)
    chance, chance_error = earnings(options.url, lambda _: random.uniform(-1, 1, (JUDGES, 32)))
    learnt, learnt_error = earnings(options.url, trained)
    algorithm.stop()
    print(f"random {chance:.1f} +- {chance_error:.1f}, PPO {learnt:.1f} +- {learnt_error:.1f}")
    return int(learnt - chance < 5 * np.hypot(chance_error, learnt_error))


if __name__ == "__main__":
    sys.exit(main())
