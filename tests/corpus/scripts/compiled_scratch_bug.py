# check: --fault kill:at=10,after=save --restart 2
# truth: regressed
# needs: torch
"""It never reads its checkpoint."""

from compiled import main

if __name__ == "__main__":
    main(resumes=None)
