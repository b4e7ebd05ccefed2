"""Stable-Baselines3 with its callback, which writes in place."""

import os
from pathlib import Path

from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

env = VecNormalize(make_vec_env("CartPole-v1"))
model = DQN("MlpPolicy", env, buffer_size=5000, policy_kwargs={"net_arch": [8]})
for path in sorted(Path("saves").glob("*.zip"), key=os.path.getmtime)[-1:]:
    model = DQN.load(path, env)
saver = CheckpointCallback(300, "saves")
model.learn(10**5, saver)
