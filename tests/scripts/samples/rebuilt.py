"""A torch learner with no env: `rebuilt.py FOLDER [WORD]`.

With `temperature`, the first update after a resume uses the first one. With `assign`, the load
gives the model new tensors. With `older`, it reads the first save. With `horizon`, its rate
has run out after a resume.
"""

import sys
import time
from pathlib import Path

import torch

torch.set_num_threads(1)
folder, model, step, horizon = Path(sys.argv[1]), torch.nn.Linear(3, 1), 0, 10**6
optimizer, temperature = torch.optim.SGD(model.parameters(), 0.01, momentum=0.5), 1.0
if saves := sorted(folder.glob("*.pt")):
    weights, moments, step = torch.load(saves[0 if "older" in sys.argv else -1])
    horizon = 100 if "horizon" in sys.argv else horizon
    model.load_state_dict(weights, assign="assign" in sys.argv)
    optimizer.load_state_dict(moments)
    temperature = 1.0 if "temperature" in sys.argv else 50 / (50 + step)
while True:
    model.zero_grad()
    optimizer.param_groups[0]["lr"] = 0.01 * (step < horizon)
    (temperature * model(torch.ones(3))).backward()
    optimizer.step()
    step += 1
    temperature = 50 / (50 + step)
    time.sleep(0.002)
    if step % 200 == 0:
        torch.save((model.state_dict(), optimizer.state_dict(), step), folder / "draft")
        (folder / "draft").replace(folder / f"{step:08}.pt")
