"""The folder of a command that goes on, after an interruption, from the runs that had finished."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import click

from harness.core.errors import UsageError
from harness.core.plan import Plan
from harness.core.result import Result
from harness.frameworks.rllib import workload
from harness.report.outputs import RUNS, new_root, write
from harness.report.text import printable
from harness.run import sources
from harness.run.client import grid
from harness.system import locks

#: Marks the folder until its last run is done, and says what was asked for.
_UNFINISHED = "unfinished"
#: Locked for as long as a command works in the folder.
_LOCK = ".lock"


class Folder:
    """It is this command's alone, until the command ends."""

    def __init__(self, command: str, plans: Sequence[Plan], out: Path | None, fresh: bool) -> None:
        mark = _fingerprint(plans)
        if out is None:
            earlier = [] if fresh else sorted(RUNS.glob(f"{command}-*"), reverse=True)
            out = next((root for root in earlier if _has(root, mark) and _take(root)), None)
            self.resumed = out is not None and _can_go_on(out, mark)
            self.root = out if out and self.resumed else new_root(command)
            if not self.resumed:
                _take(self.root)
        elif _take(out):
            self.root, self.resumed = out, not fresh and _can_go_on(out, mark)
        else:
            raise UsageError(f"another rl-harness is at work in {out}; give this one its own --out")
        if not self.resumed:
            write(self.root / _UNFINISHED, mark)

    def finished(self, plans: Sequence[Plan]) -> dict[int, Result]:
        if not self.resumed:
            return {}
        found = grid.finished_in(self.root, plans, _begun(self.root))
        click.echo(printable(f"Resuming {self.root}: {len(found)} of {len(plans)} done"), err=True)
        return found

    def close(self) -> None:
        (self.root / _UNFINISHED).unlink()


def _take(root: Path) -> bool:
    try:
        root.mkdir(parents=True, exist_ok=True)
        lock = locks.try_lock(root / _LOCK)
    except OSError as error:
        raise UsageError(f"cannot write in {root}: {error.strerror}") from None
    if lock:
        click.get_current_context().call_on_close(lock.close)
    return lock is not None


def _can_go_on(root: Path, mark: bytes) -> bool:
    if not _has(root, mark):
        return False
    if changed := sources.changed_since(root, _begun(root)):
        click.echo(printable(f"Starting over, as {changed} has changed"), err=True)
        (root / _UNFINISHED).unlink()
    return not changed


def _begun(root: Path) -> float:
    return (root / _UNFINISHED).stat().st_mtime


def _fingerprint(plans: Sequence[Plan]) -> bytes:
    """Runs of one version of Ray, or of a file that the command names, never join another's."""
    words = [
        word.rpartition("=")[2] for word in (*plans[0].workload.command, *plans[0].workload.server)
    ]
    asked = [workload.ray_version(), [plan.as_json() for plan in plans], str(Path.cwd())]
    stamps = list(map(sources.stamp_of, words))
    return hashlib.sha256(json.dumps([asked, stamps], sort_keys=True).encode()).hexdigest().encode()


def _has(root: Path, mark: bytes) -> bool:
    try:
        return (root / _UNFINISHED).read_bytes() == mark
    except OSError:
        return False
