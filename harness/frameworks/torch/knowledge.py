"""How torch is started warm, and how a plain torch script keeps what it has learnt."""

from __future__ import annotations

import os
import sys
import tempfile

from harness.advice.parts import Part
from harness.advice.scene import Remedy, Scene
from harness.frameworks.outside import Knowledge
from harness.frameworks.torch import remedies


class Framework(Knowledge):
    package, is_always_warm, underlies_others = "torch", True, True
    # The first optimizer imports the compiler.
    modules = ("torch._dynamo", "torch.distributed")

    def preload(self) -> None:
        # It would make a folder on import. No child inherits this, as each has its own environment.
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", tempfile.gettempdir())
        super().preload()

    def after_fork(self) -> None:
        if torch := sys.modules.get("torch"):
            torch.default_generator.seed()

    def remedy(self, problem: str, scene: Scene) -> Remedy | None:
        return remedies.remedy(problem, scene)

    def parts(self, lost: str, scene: Scene) -> list[Part]:
        return remedies.parts(lost, scene) if "torch" in scene.frameworks else []
