"""Regression under torchrun, with the model and its optimizer sharded over the ranks by FSDP."""

import sys
import time
from pathlib import Path

import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

torch.distributed.init_process_group("gloo")
mesh = init_device_mesh("cpu", (torch.distributed.get_world_size(),))
model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))
for module in (model[0], model):
    fully_shard(module, mesh=mesh)
optimizer, done = torch.optim.Adam(model.parameters()), 0


def state():
    return dict(zip(("model", "optimizer"), get_state_dict(model, optimizer)))


if "resumes" in sys.argv:
    done = max((int(path.parent.name) for path in Path().glob("*/.metadata")), default=0)
if done:
    dcp.load(saved := state(), checkpoint_id=str(done))
    set_state_dict(
        model, optimizer, model_state_dict=saved["model"], optim_state_dict=saved["optimizer"]
    )
while True:
    inputs = torch.randn(16, 8)
    optimizer.zero_grad()
    (model(inputs) - inputs[:, :2]).square().mean().backward()
    optimizer.step()
    time.sleep(0.02)
    if (done := done + 1) % 60 == 0:
        dcp.save(state(), checkpoint_id=str(done))
