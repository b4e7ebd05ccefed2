# check: --fault preempt:at=500,grace=10s
# truth: recovered
# needs: torch
"""It saves when it is given notice, and exits with an error, so that it is started again."""

from torch_agent import main

if __name__ == "__main__":
    main("on-notice")
