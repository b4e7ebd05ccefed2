#!/bin/sh
# check: --fault kill:target=rank1,at=20,after=save --restart 2
# truth: recovered
# needs: posix torch

# Each rank restores its shard.
exec "$PYTHON" -m torch.distributed.run --standalone --nproc-per-node 2 "$(dirname "$0")/sharded.py" resumes
