"""SheepRL's SAC, by its own command line. It resumes with checkpoint.resume_from=FILE."""

import sys

from sheeprl.cli import run

TINY = [
    "exp=sac",
    "env.id=Pendulum-v1",
    "env.num_envs=2",
    "env.capture_video=False",
    "algo.hidden_size=16",
    "algo.per_rank_batch_size=16",
    "algo.replay_ratio=0.25",
    "buffer.size=20000",
    "checkpoint.every=300",
]

if __name__ == "__main__":
    sys.argv[1:1] = TINY
    run()
