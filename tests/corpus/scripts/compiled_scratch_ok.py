# check: --fault kill:at=10,after=save --restart 2
# truth: recovered
# needs: torch
"""It restores the policy and the optimizer."""

from compiled import main

if __name__ == "__main__":
    main()
