"""Trains with the snippet that advice quotes from: python snippet_user.py FRAMEWORK FILE FOLDER"""

import os
import pickle
import shutil
import signal
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np

import harness

FRAMEWORK, SNIPPET, FOLDER = sys.argv[1:]
names = {"os": os, "pickle": pickle, "signal": signal, "time": time, "Path": Path}
names.update(np=np, shutil=shutil, sys=sys)


def given(**more):
    names.update(more)
    exec(Path(SNIPPET).read_text("utf-8"), names)
    return names["save"], names["resume"]


def play(env):
    observation, _ = env.reset()
    env.step(0)
    time.sleep(0.02)
    return observation


def with_numpy():
    state, env = {"weights": np.zeros(4), "step": 0}, gymnasium.make("CartPole-v1")
    save, resume = given()
    resume(state, f"{FOLDER}/state.pkl")
    while True:
        state.update(weights=state["weights"] + abs(play(env)), step=state["step"] + 1)
        harness.record_update(**state)
        if state["step"] % 10 == 0:
            save(state, f"{FOLDER}/state.pkl")
        names["exit_if_pre_empted"](lambda: save(state, f"{FOLDER}/state.pkl"))


def with_torch():
    import torch

    model, log_alpha = torch.nn.Linear(4, 2), torch.zeros(1, requires_grad=True)
    optimizer = torch.optim.Adam([*model.parameters(), log_alpha])
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 5)
    save, resume = given(**locals())
    resume(f"{FOLDER}/agent.pt")
    env = gymnasium.make("CartPole-v1")
    while True:
        for _ in range(10):
            (model(torch.tensor(play(env))).sum() + log_alpha.sum()).backward()
            optimizer.step()
            scheduler.step()
        save(f"{FOLDER}/agent.pt")


def with_gymnasium():
    env = gymnasium.wrappers.NormalizeObservation(gymnasium.make("CartPole-v1"))
    (save, resume), path, state = given(), Path(FOLDER, "state.pkl"), {}
    if path.exists():
        resume(pickle.loads(path.read_bytes()), env)
    while True:
        for _ in range(10):
            play(env)
        save(state, env)
        path.with_suffix(".tmp").write_bytes(pickle.dumps(state))
        path.with_suffix(".tmp").replace(path)


def with_sb3():
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    save, resume = given(VecNormalize=VecNormalize)
    env, small = VecNormalize(make_vec_env("CartPole-v1")), {"net_arch": [8]}
    model = resume(DQN("MlpPolicy", env, buffer_size=5000, policy_kwargs=small), FOLDER)

    def save_regularly(*_):
        if model.num_timesteps % 200 == 0:
            save(model, FOLDER)
        return True

    names["train"](model, 10**6, save_regularly)


globals()[f"with_{FRAMEWORK}"]()
