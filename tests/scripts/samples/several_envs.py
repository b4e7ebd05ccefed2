"""An actor thread that steps a vector env, and is replaced: several_envs.py follows|stale"""

import copy
import sys
import threading
import time

import gymnasium
import torch

torch.set_num_threads(1)
policy = torch.nn.Linear(4, 2)
optimizer = torch.optim.SGD(policy.parameters(), lr=0.001)


def act(follows):
    envs, own = gymnasium.make_vec("CartPole-v1", 4, "sync"), copy.deepcopy(policy)
    observations, _ = envs.reset()
    while True:
        if follows:
            own.load_state_dict(policy.state_dict())
        time.sleep(0.02)
        actions = own(torch.as_tensor(observations)).argmax(-1)
        observations, *_ = envs.step(actions.numpy())


def started(follows):
    (actor := threading.Thread(target=act, args=[follows], daemon=True)).start()
    return actor


actor = started(follows=True)
while True:
    if not actor.is_alive():
        actor = started(follows=sys.argv[1] == "follows")
    optimizer.zero_grad()
    policy(torch.rand(4)).sum().backward()
    optimizer.step()
    time.sleep(0.02)
