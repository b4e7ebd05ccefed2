"""`torch.distributed.checkpoint`, with a folder for each save."""

import os
import time
from pathlib import Path

import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict

net = torch.nn.Linear(400, 2)
adam = torch.optim.Adam(net.parameters())


def state():
    return dict(zip(["net", "adam"], get_state_dict(net, adam)))


for folder in sorted(Path().glob("step-*"), key=os.path.getmtime)[-1:]:
    dcp.load(saved := state(), checkpoint_id=folder)
    set_state_dict(net, adam, model_state_dict=saved["net"], optim_state_dict=saved["adam"])
while True:
    for _ in range(20):
        (net(torch.ones(400)) - 50).square().sum().backward()
        adam.step()
        adam.zero_grad()
        time.sleep(0.01)
    dcp.save(state(), checkpoint_id=f"step-{int(adam.state[net.bias]['step'])}")
