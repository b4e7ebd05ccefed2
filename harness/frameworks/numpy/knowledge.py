"""How numpy is started warm."""

from __future__ import annotations

import sys

from harness.frameworks.outside import Knowledge


class Framework(Knowledge):
    package, modules, is_always_warm = "numpy", ("numpy.random",), True

    def after_fork(self) -> None:
        if numpy := sys.modules.get("numpy"):
            numpy.random.seed()
