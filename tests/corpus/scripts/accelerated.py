"""Data-parallel regression under `accelerate launch`, saved by `Accelerator.save_state`."""

import sys
import time
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.utils import set_seed

accelerator = Accelerator(cpu=True)
set_seed(0, device_specific=True)
model = torch.nn.Linear(8, 2)
optimizer = torch.optim.Adam(model.parameters())
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 100_000)
model, optimizer, schedule = accelerator.prepare(model, optimizer, schedule)
assert accelerator.num_processes == 2

done = 0
if "resumes" in sys.argv:
    done = max((int(path.parent.name) for path in Path().glob("*/whole")), default=0)
if done:
    accelerator.load_state(str(done))
while True:
    inputs = torch.randn(16, 8)
    optimizer.zero_grad()
    accelerator.backward((model(inputs) - inputs[:, :2]).square().mean())
    optimizer.step()
    schedule.step()
    time.sleep(0.02)
    if (done := done + 1) % 60 == 0:
        accelerator.save_state(str(done))
        accelerator.wait_for_everyone()
        if accelerator.is_main_process:
            Path(str(done), "whole").touch()
