"""JAX, with optax or with updates of the script's own."""
