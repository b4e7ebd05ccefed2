"""A torch learner with no env: `rebuilt.py FOLDER [temperature] [assign]`.

With `temperature`, the first update after a resume uses the first one. With `assign`, the load
gives the model new tensors.
"""

import sys
import time
from pathlib import Path

import torch

torch.set_num_threads(1)
path, model, step = Path(sys.argv[1], "model.pt"), torch.nn.Linear(3, 1), 0
optimizer, temperature = torch.optim.SGD(model.parameters(), 0.01, momentum=0.5), 1.0
if path.exists():
    weights, moments, step = torch.load(path)
    model.load_state_dict(weights, assign="assign" in sys.argv)
    optimizer.load_state_dict(moments)
    temperature = 1.0 if "temperature" in sys.argv else 50 / (50 + step)
while True:
    model.zero_grad()
    (temperature * model(torch.ones(3))).backward()
    optimizer.step()
    step += 1
    temperature = 50 / (50 + step)
    time.sleep(0.002)
    if step % 200 == 0:
        torch.save((model.state_dict(), optimizer.state_dict(), step), path.with_suffix(".tmp"))
        path.with_suffix(".tmp").replace(path)
