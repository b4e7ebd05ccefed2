"""A torch learner that saves and resumes well. Each test breaks it in one way."""

import time
from pathlib import Path

import torch

PATH = Path("agent.pt")


def save(net, adam, update):
    state = {"net": net.state_dict(), "adam": adam.state_dict(), "update": update}
    torch.save(state, "draft")
    Path("draft").replace(PATH)


def resume(net, adam):
    if not PATH.exists():
        return 0
    state = torch.load(PATH)
    net.load_state_dict(state["net"])
    adam.load_state_dict(state["adam"])
    return state["update"]


def main():
    torch.manual_seed(0)
    net = torch.nn.Linear(40, 2)
    adam = torch.optim.Adam(net.parameters())
    done = resume(net, adam)
    for update in range(done + 1, 10**6):
        loss = (net(torch.ones(40)) - 50).square().sum()
        adam.zero_grad()
        loss.backward()
        adam.step()
        time.sleep(0.005)
        if update % 20 == 0:
            save(net, adam, update)


main()
