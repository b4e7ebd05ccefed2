# check: --fault kill:at=10,after=save --restart 2
# truth: recovered
# needs: trl
"""The trainer resumes from its last checkpoint."""

from grpo import main

if __name__ == "__main__":
    main()
