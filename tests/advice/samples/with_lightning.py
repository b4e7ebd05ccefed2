"""Lightning with its defaults, which save at each epoch's end and never resume."""

import time

import lightning
import torch


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = torch.nn.Linear(400, 2)

    def training_step(self, batch, _):
        time.sleep(0.01)
        return (self.net(batch) - 50).square().mean()

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


trainer = lightning.Trainer(max_epochs=10**4, accelerator="cpu", enable_progress_bar=False)
trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(30, 400)))
