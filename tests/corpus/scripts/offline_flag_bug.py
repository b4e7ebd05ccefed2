# check: --fault kill:at=20,after=save --restart 2
# truth: regressed
# needs: torch
"""Nothing tells it to resume."""

from offline import main

if __name__ == "__main__":
    main()
