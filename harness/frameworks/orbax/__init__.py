"""Orbax, which saves JAX checkpoints from compiled code and in the background."""
