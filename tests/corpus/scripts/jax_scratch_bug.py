# check: --fault kill:target=driver,at=20,after=save --restart 2
# truth: regressed
# needs: jax optax orbax
"""It goes on counting, but with new weights."""

from jax_agent import main

if __name__ == "__main__":
    main(resumes=False)
