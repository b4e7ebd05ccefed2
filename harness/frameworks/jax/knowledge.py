"""What is known of JAX from outside."""

from __future__ import annotations

import ast

from harness.advice.parts import AS_IT_IS, Part
from harness.advice.scene import Scene
from harness.advice.source import calls_in
from harness.frameworks.outside import Knowledge


class Framework(Knowledge):
    package = "jax"

    def parts(self, lost: str, scene: Scene) -> list[Part]:
        """Optax makes its state with `init`, and gives back a new one from each `update`."""
        if "jax" not in scene.frameworks or lost != "optimizer":
            return []
        updates = (call for source in scene.sources for call in calls_in(source.tree, "update"))
        owners = {ast.unparse(call.func).rpartition(".")[0] for call in updates}
        return [
            Part(each.name, *AS_IT_IS, each)
            for each in scene.made_by("init")
            if ast.unparse(each.value).partition(".init(")[0] in owners
        ]
