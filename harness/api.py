"""`harness.check`."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError
from harness.core.faults import Fault
from harness.core.result import Result
from harness.report.outputs import Reports, new_root
from harness.run.client.checker import Checker
from harness.run.client.keywords import plan_of


def check(
    *faults: str | Fault,
    out: str | os.PathLike[str] | None = None,
    must_fire: bool = False,
    **options: Any,
) -> Result:
    """Make one run of `rl-harness check`. It takes the options of the `training_check` fixture.

    Histories and logs go under `out`, or else in a new folder in `./rl-harness-runs`. A fault that
    never fires gives the verdict `inconclusive`, or with `must_fire` an error.
    """
    reports = Reports.take(options)
    plan = plan_of(*faults, **options)
    with contextlib.closing(Checker(Path(out) if out else new_root("check"))) as checker:
        result = checker.run(plan)
    reports.write([result])
    if must_fire and result.unfired:
        raise UsageError(f"fault never fired: {'; '.join(result.unfired)} ({result.reason})")
    return result
