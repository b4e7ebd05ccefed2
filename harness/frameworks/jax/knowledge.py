"""What is known of JAX from outside."""

from __future__ import annotations

from collections.abc import Set

from harness.frameworks.outside import Knowledge


class Framework(Knowledge):
    package = "jax"

    def remedy(self, problem: str, frameworks: Set[str]) -> str | None:
        if "jax" not in frameworks or problem.partition(":")[0] not in ("resume", "optimizer"):
            return None
        return (
            "save the optimizer's state with the parameters, in one pytree, and at each start "
            "restore the whole of the newest one"
        )
