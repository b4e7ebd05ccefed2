"""One run on a node, beside a control on that node. It leaves nothing there, however it ends."""

from __future__ import annotations

import base64
import contextlib
import io
import os
import signal
import socket
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError
from harness.core.history import events
from harness.core.plan import Plan
from harness.run import stored
from harness.run.client import checker
from harness.run.client.supervisors import Interrupted
from harness.system import keeper, machine


def _visit(line: keeper.Line, root: Path) -> dict[str, Any]:
    plan = Plan.from_json(line.orders["plan"])
    with contextlib.closing(checker.Checker(root)) as runs:
        line.when_released(runs.interrupt)
        result = runs.run(plan.changed(warm=plan.workload.warm and machine.CAN_FORK_WARM))
    folder = Path(result.history).parent
    stored.History(folder).append(events.Node(socket.gethostname()))
    return {"root": str(root), "archive": base64.b64encode(_packed(root, folder)).decode()}


def _packed(root: Path, own: Path) -> bytes:
    """The run's files, with those of its controls in folders beside them."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(root.glob("*/*")):
            archive.write(path, path.relative_to(own if path.parent == own else root))
    return packed.getvalue()


def _forget_the_workers_signals() -> None:
    """What Ray's processes block or ignore would be inherited by the whole run."""
    if hasattr(signal, "pthread_sigmask") and hasattr(signal, "SIGCHLD"):
        signal.pthread_sigmask(signal.SIG_SETMASK, [])  # type: ignore[attr-defined,unused-ignore]
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # type: ignore[attr-defined,unused-ignore]


def _main() -> None:
    _forget_the_workers_signals()
    line = keeper.Line()
    # A script's paths hold where the nodes share the caller's folder, or have a copy of it.
    with contextlib.suppress(OSError):
        os.chdir(line.orders["cwd"])
    try:
        with tempfile.TemporaryDirectory(prefix="rlh-cell-") as root:
            answer = _visit(line, Path(root).absolute())
    except Interrupted:
        answer = {"lost": "it was told to stop"}
    except UsageError as error:
        answer = {"refused": str(error)}
    except Exception as error:
        answer = {"failed": f"{type(error).__name__}: {error}"}
    keeper.tell(**answer)
    keeper.leave()


if __name__ == "__main__":
    _main()
