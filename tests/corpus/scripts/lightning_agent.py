"""Behaviour cloning with Lightning, which saves after each epoch."""

import time

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint


class Cloning(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        layers = torch.nn.Linear(4, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2)
        self.policy = torch.nn.Sequential(*layers)

    def training_step(self, batch, index):
        time.sleep(0.01)
        states, actions = batch
        loss = torch.nn.functional.cross_entropy(self.policy(states), actions)
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters())
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 100_000)
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]


def main(resumes=True):
    states = torch.randn(3200, 4, generator=torch.Generator().manual_seed(0))
    data = torch.utils.data.TensorDataset(states, (states[:, 2] > 0).long())
    saving = ModelCheckpoint("checkpoints", save_last=True)
    trainer = lightning.Trainer(accelerator="cpu", max_epochs=-1, callbacks=[saving])
    batches = torch.utils.data.DataLoader(data, batch_size=32, shuffle=True)
    trainer.fit(Cloning(), batches, ckpt_path="last" if resumes else None)
