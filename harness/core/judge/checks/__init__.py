"""The checks. Each file here has a pure function `check`, from a `Case` to a `CheckResult`.

A file's name is its check's name in reports. Nothing else lists them.
"""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable

from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult

CHECKS: dict[str, Callable[[Case], CheckResult]] = {
    module.name.replace("_", "-"): importlib.import_module(f"{__name__}.{module.name}").check
    for module in sorted(pkgutil.iter_modules(__path__), key=lambda module: module.name)
}
