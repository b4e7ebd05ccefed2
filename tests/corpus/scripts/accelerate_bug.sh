#!/bin/sh
# check: --fault kill:target=rank1,at=20,after=save --restart 2
# truth: regressed
# needs: posix accelerate

# The ranks start from scratch.
# With no GPU, --multi_gpu still starts the ranks, and they use gloo.
exec "$PYTHON" -m accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_port 0 \
    "$(dirname "$0")/accelerated.py"
