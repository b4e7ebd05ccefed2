# check: --fault kill:at=10,after=save --restart 2
# truth: regressed
# needs: jax optax flax
# lost: optimizer
"""It restores all but the state of its optimizer."""

from jax_scan import main

if __name__ == "__main__":
    main(resumes="weights")
