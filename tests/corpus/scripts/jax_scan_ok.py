# check: --fault kill:at=10,after=save --restart 2
# truth: recovered
# needs: jax optax flax
"""It restores all that the scan carries."""

from jax_scan import main

if __name__ == "__main__":
    main()
