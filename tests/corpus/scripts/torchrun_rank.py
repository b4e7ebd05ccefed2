"""One rank of a data-parallel learner, which resumes from the checkpoint of rank 0."""

import os
from pathlib import Path

import torch
import torch.distributed as dist
from common import Learner, make_env, play


def main():
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    # A new store for each attempt, so that no rank reads the address of a dead one.
    store = Path("store-{MASTER_PORT}-{TORCHELASTIC_RESTART_COUNT}".format(**os.environ)).resolve()
    dist.init_process_group("gloo", init_method=store.as_uri(), rank=rank, world_size=size)
    learner = Learner.resume("checkpoint.npz")
    env = make_env()
    while True:
        gradient = torch.from_numpy(play(env, learner.weights))
        dist.all_reduce(gradient)
        learner.update([gradient.numpy() / size])
        if rank == 0:
            learner.save("checkpoint.npz")


if __name__ == "__main__":
    main()
