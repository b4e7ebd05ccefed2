# check: --fault preempt:at=900,grace=5s
# truth: recovered
# warns: grace
# needs: stable_baselines3 torch
"""It keeps its count of steps."""

from sb3_agent import main

if __name__ == "__main__":
    main()
