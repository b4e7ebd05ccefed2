"""Behaviour cloning in which `torch.compile` holds the whole update, the optimizer's step too."""

import time
from pathlib import Path

import torch
from common import atomic


def main(resumes="everything"):
    torch.manual_seed(0)
    states = torch.randn(4096, 4)
    actions = (states[:, 2] > 0).long()
    policy = torch.nn.Linear(4, 2)
    optimizer, done = torch.optim.Adam(policy.parameters()), 0
    if Path("policy.pt").exists() and resumes:
        saved = torch.load("policy.pt")
        policy.load_state_dict(saved["policy"])
        done = saved["done"]
        if resumes == "everything":
            optimizer.load_state_dict(saved["optimizer"])

    # This backend traces as the default one does, and needs no C++ compiler.
    @torch.compile(backend="aot_eager")
    def update(states, actions):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(policy(states), actions).backward()
        optimizer.step()

    while True:
        rows = slice(done % 128 * 32, done % 128 * 32 + 32)
        update(states[rows], actions[rows])
        time.sleep(0.01)
        if (done := done + 1) % 100 == 0:
            state = {"policy": policy.state_dict(), "optimizer": optimizer.state_dict()}
            with atomic("policy.pt") as file:
                torch.save({**state, "done": done}, file)
