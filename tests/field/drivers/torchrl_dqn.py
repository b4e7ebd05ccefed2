"""A DQN of TorchRL's parts, with its `RunCheckpointer`. It resumes with --checkpoint FOLDER."""

import argparse
import sys

import torch
from tensordict.nn import TensorDictSequential
from torchrl.checkpoint import Checkpoint, GlobalRNGState, RunCheckpointer, StopOnSignal
from torchrl.collectors import Collector
from torchrl.data import LazyTensorStorage, ReplayBuffer
from torchrl.envs import GymEnv
from torchrl.modules import MLP, EGreedyModule, QValueActor
from torchrl.objectives import DQNLoss, HardUpdate

BATCH = 8


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--checkpoint")
    options = parser.parse_args()
    env = GymEnv("CartPole-v1")
    actor = QValueActor(MLP(4, 2, num_cells=[32]), spec=env.action_spec)
    exploration = EGreedyModule(env.action_spec, annealing_num_steps=20_000)
    policy = TensorDictSequential(actor, exploration)
    collector = Collector(env, policy, frames_per_batch=BATCH, total_frames=-1)
    buffer = ReplayBuffer(storage=LazyTensorStorage(5000), batch_size=16)
    loss = DQNLoss(actor, action_space=env.action_spec)
    optimizer = torch.optim.Adam(loss.parameters(), 1e-3)
    updater = HardUpdate(loss, value_network_update_interval=35)
    progress = {"frames": 0}
    checkpoint = Checkpoint(
        loss_module=loss,
        exploration=exploration,
        optimizer=optimizer,
        target_updater=updater,
        collector=collector,
        replay_buffer=buffer,
        run_state=progress,
        rng=GlobalRNGState(),
    )
    saver = RunCheckpointer(
        checkpoint, directory="checkpoints", interval=400, resume_path=options.checkpoint
    )
    saver.restore()
    with StopOnSignal() as stop:
        for batch in collector:
            buffer.extend(batch)
            optimizer.zero_grad()
            loss(buffer.sample())["loss"].backward()
            optimizer.step()
            updater.step()
            exploration.step(BATCH)
            progress["frames"] += BATCH
            saver.save(progress["frames"], force=stop.requested)
            if stop.requested:
                sys.exit(143)


if __name__ == "__main__":
    main()
