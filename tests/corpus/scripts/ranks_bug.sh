#!/bin/sh
# check: --fault kill:target=rank1,at=20,after=save --restart 2
# truth: regressed
# needs: posix torch
# lost: optimizer

# The second rank comes back with a new optimizer.
exec "$PYTHON" -m torch.distributed.run --standalone --nproc-per-node 2 "$(dirname "$0")/ranks.py" forgets
