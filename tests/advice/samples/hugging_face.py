"""A `Trainer` that resumes as its docs say."""

import time
from pathlib import Path

import torch
from transformers import Trainer, TrainingArguments


class Model(torch.nn.Linear):
    def forward(self, x):
        time.sleep(0.01)
        return {"loss": (super().forward(x) - 50).square().mean()}


settings = TrainingArguments("out", max_steps=10**5, save_steps=20, use_cpu=True, disable_tqdm=True)
trainer = Trainer(Model(400, 2), settings, train_dataset=[{"x": torch.ones(400)}] * 80)
trainer.train(resume_from_checkpoint=any(Path("out").glob("checkpoint-*")))
