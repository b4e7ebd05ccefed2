# check: --fault kill:at=20,after=save --restart 2 --resume '--checkpoint {newest:policy-*.pt}'
# truth: recovered
# needs: torch
"""It is told which checkpoint to resume from."""

from offline import main

if __name__ == "__main__":
    main()
