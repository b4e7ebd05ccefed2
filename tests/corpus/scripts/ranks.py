"""Data-parallel regression under torchrun, with no env, saved by torch.distributed.checkpoint."""

import sys
import time
from pathlib import Path

import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict

torch.distributed.init_process_group("gloo")
rank = torch.distributed.get_rank()
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 2))
optimizer, done = torch.optim.Adam(model.parameters()), 0
new = optimizer.state_dict()


def state():
    return dict(zip(("model", "optimizer"), get_state_dict(model, optimizer)))


if done := max((int(path.parent.name) for path in Path().glob("*/.metadata")), default=0):
    dcp.load(saved := state(), checkpoint_id=str(done))
    set_state_dict(
        model, optimizer, model_state_dict=saved["model"], optim_state_dict=saved["optimizer"]
    )
    if rank == 1 and "forgets" in sys.argv:
        optimizer.load_state_dict(new)
while True:
    inputs = torch.randn(16, 8)
    optimizer.zero_grad()
    (model(inputs) - inputs[:, :2]).square().mean().backward()
    optimizer.step()
    time.sleep(0.02)
    if (done := done + 1) % 60 == 0:
        dcp.save(state(), checkpoint_id=str(done))
