# check: --fault kill:at=10,after=save --restart 2
# truth: regressed
# needs: lightning
"""It saves checkpoints, and never asks for one."""

from lightning_agent import main

if __name__ == "__main__":
    main(resumes=False)
