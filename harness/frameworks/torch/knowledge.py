"""How torch is started warm, and how a plain torch script keeps what it has learnt."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Set

from harness.frameworks import snippets
from harness.frameworks.outside import Knowledge

SNIPPET = """\
def save(path):
    state = {"model": model.state_dict()}  # keeps weights module
    state["optimizer"] = optimizer.state_dict()  # keeps optimizer
    state["scheduler"] = scheduler.state_dict()  # keeps schedule
    state["log_alpha"] = log_alpha.detach()  # keeps parameter
    with open(f"{path}.tmp", "wb") as file:
        torch.save(state, file)
        file.flush()
        os.fsync(file.fileno())
    os.replace(f"{path}.tmp", path)

def resume(path):
    if os.path.exists(path):
        state = torch.load(path)
        model.load_state_dict(state["model"])  # keeps weights module
        optimizer.load_state_dict(state["optimizer"])  # keeps optimizer
        scheduler.load_state_dict(state["scheduler"])  # keeps schedule
        log_alpha.data.copy_(state["log_alpha"])  # keeps parameter"""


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

    def remedy(self, problem: str, frameworks: Set[str]) -> str | None:
        # A framework that is built on torch has words of its own.
        own = "torch" in frameworks and frameworks <= {"torch", "gymnasium", "numpy"}
        snippet = SNIPPET
        if problem.startswith("parameter:"):
            snippet = snippet.replace("log_alpha", problem.partition(":")[2])
        return snippets.advice(snippet, problem) if own else None
