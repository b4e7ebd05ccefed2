#!/bin/sh
# check: --fault kill:target=rank1,at=20,after=save --restart 2
# truth: recovered
# needs: posix accelerate

# Each rank loads the newest whole state.
# With no GPU, --multi_gpu still starts the ranks, and they use gloo.
exec "$PYTHON" -m accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_port 0 \
    "$(dirname "$0")/accelerated.py" resumes
