# check: --fault kill:at=10,after=save --restart 2
# truth: recovered
# needs: lightning
"""It resumes from the last checkpoint, if there is one."""

from lightning_agent import main

if __name__ == "__main__":
    main()
