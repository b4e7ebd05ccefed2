#!/bin/sh
# check: --fault kill:target=rank1,at=20,after=save --restart 2
# truth: regressed
# needs: posix torch

# The ranks start from scratch.
exec "$PYTHON" -m torch.distributed.run --standalone --nproc-per-node 2 "$(dirname "$0")/sharded.py"
