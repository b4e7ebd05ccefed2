"""A supervisor's process: the keeper of one run, which it ends when it is released."""

from __future__ import annotations

import os
import traceback
from pathlib import Path
from typing import NoReturn

from harness.core.plan import Plan
from harness.files.protection import Protection
from harness.run.supervisor.loop import Supervisor
from harness.run.supervisor.parts import Parts
from harness.system import keeper


def settle(line: keeper.Line) -> Protection | None:
    """Take on the caller's environment and working folder, and protect the user's files.

    The built-in workload needs no protection, as all its folders are the run's own.
    """
    os.environ.clear()
    os.environ.update(line.orders["environ"])
    plan, folder, scratch = _ordered(line)
    try:
        os.chdir(line.orders["cwd"])
        # Made here and not by the caller, which could be killed before we knew of it.
        scratch.mkdir(mode=0o700)
        if not (plan.workload.command or plan.workload.server):
            return None
        return Protection(folder, scratch, plan.workload.writable, Path(line.orders["caches"]))
    except Exception:
        _fail(folder, scratch)


def supervise(line: keeper.Line, protection: Protection | None, extra: dict[str, str]) -> NoReturn:
    """`extra` is added to the workload's environment."""
    plan, folder, scratch = _ordered(line)
    try:
        parts = Parts(plan, folder, scratch, protection, extra)
        line.when_released(lambda: setattr(parts, "is_cut_short", True))
        Supervisor(parts).run()
    except Exception:
        _fail(folder, scratch)
    finally:
        keeper.leave(scratch)


def _ordered(line: keeper.Line) -> tuple[Plan, Path, Path]:
    orders = line.orders
    return Plan.from_json(orders["plan"]), Path(orders["folder"]), Path(orders["scratch"])


def _fail(folder: Path, scratch: Path) -> NoReturn:
    try:
        (folder / "supervisor.log").write_text(traceback.format_exc(), "utf-8")
    finally:
        keeper.leave(scratch)


if __name__ == "__main__":
    caller = keeper.Line()
    supervise(caller, settle(caller), {})
