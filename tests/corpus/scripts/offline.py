"""Behaviour cloning on a fixed data set, with no env. It resumes only when it is told to."""

import argparse
import time

import torch
from common import atomic


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--checkpoint")
    checkpoint = parser.parse_args().checkpoint
    torch.manual_seed(0)
    states = torch.randn(4096, 4)
    actions = (states[:, 2] > 0).long()
    policy = torch.nn.Linear(4, 2)
    optimizer, done = torch.optim.Adam(policy.parameters()), 0
    if checkpoint:
        saved = torch.load(checkpoint)
        policy.load_state_dict(saved["policy"])
        optimizer.load_state_dict(saved["optimizer"])
        done = saved["done"]
    while True:
        rows = slice(done % 128 * 32, done % 128 * 32 + 32)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(policy(states[rows]), actions[rows]).backward()
        optimizer.step()
        time.sleep(0.01)
        if (done := done + 1) % 100 == 0:
            state = {
                "policy": policy.state_dict(),
                "optimizer": optimizer.state_dict(),
                "done": done,
            }
            with atomic(f"policy-{done}.pt") as file:
                torch.save(state, file)
