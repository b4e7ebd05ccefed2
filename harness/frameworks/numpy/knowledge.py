"""How a script with no framework that we know keeps what it has learnt."""

from __future__ import annotations

import sys
from collections.abc import Set

from harness.frameworks import snippets
from harness.frameworks.outside import Knowledge

SNIPPET = """\
def save(state, path):
    with open(f"{path}.tmp", "wb") as file:
        pickle.dump(state, file)  # keeps weights optimizer schedule normaliser replay-buffer state
        file.flush()
        os.fsync(file.fileno())
    os.replace(f"{path}.tmp", path)

def resume(state, path):
    if os.path.exists(path):
        state.update(pickle.loads(Path(path).read_bytes()))  # keeps weights optimizer schedule normaliser replay-buffer state"""  # noqa: E501


class Framework(Knowledge):
    package, modules, is_always_warm = "numpy", ("numpy.random",), True

    def after_fork(self) -> None:
        if numpy := sys.modules.get("numpy"):
            numpy.random.seed()

    def remedy(self, problem: str, frameworks: Set[str]) -> str | None:
        return snippets.advice(SNIPPET, problem) if frameworks <= {"numpy"} else None
