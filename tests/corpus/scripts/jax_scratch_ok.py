# check: --fault kill:target=driver,at=20,after=save --restart 2
# truth: recovered
# needs: jax optax orbax
"""It restores all of its state."""

from jax_agent import main

if __name__ == "__main__":
    main()
