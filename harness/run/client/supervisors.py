"""Starts a supervisor for a plan, and follows its history until it has cleaned up."""

from __future__ import annotations

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from harness.core.errors import HarnessError
from harness.core.history import Event, codec
from harness.core.plan import Plan
from harness.core.secrets import Secrets
from harness.run import masking
from harness.run.recorder import HISTORY
from harness.run.supervisor import launch
from harness.system import keeper, machine, native

_POLL, _SLOWEST_POLL = 0.05, 0.25


class Interrupted(Exception):
    """The caller asked for its runs to stop."""


class ForkServer:
    """Started for the first warm run, once for each set of packages. It ends with this process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._started: dict[tuple[str, ...], tuple[subprocess.Popen[bytes], socket.socket]] = {}

    def start(self, packages: tuple[str, ...]) -> socket.socket:
        """Returns its line at once, while it still makes its imports."""
        assert sys.platform == "linux"
        with self._lock:
            if packages not in self._started or self._started[packages][0].poll() is not None:
                ours, theirs = socket.socketpair()
                env = launch.changed({"OMP_NUM_THREADS": "1", **os.environ}, launch.FIXED_CHANGES)
                silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
                command = [*module_command("warm.fork_server"), *packages]
                with theirs:
                    child = native.spawn_apart(command, stdin=theirs, env=env, **silent)
                self._started[packages] = child, ours
            return self._started[packages][1]

    def connect(self, packages: tuple[str, ...] = ()) -> socket.socket:
        """A line to a new supervisor, which will say its id."""
        line, far_end = socket.socketpair()
        with far_end:
            socket.send_fds(self.start(packages), [b"\n"], [far_end.fileno()])  # type: ignore[attr-defined,unused-ignore]
        return line

    def close(self) -> None:
        with self._lock:
            while self._started:
                child, line = self._started.popitem()[1]
                line.close()
                child.kill()
                child.wait()


def supervised(
    plan: Plan,
    folder: Path,
    caches: Path,
    fork_server: ForkServer,
    stop: threading.Event,
    on_event: Callable[[Event], None],
) -> None:
    """Carry out a plan. On return, or on any exception, nothing of it is left but `folder`."""
    scratch = machine.temp_root() / f"rlh-{secrets.token_hex(4)}"
    try:
        supervisor = (
            _warm(fork_server, plan.workload.packages, stop) if plan.workload.warm else _cold()
        )
        with contextlib.closing(supervisor):
            places = {"folder": str(folder), "scratch": str(scratch), "cwd": str(Path.cwd())}
            places["caches"] = str(caches)
            supervisor.order(plan=plan.as_json(), environ=dict(os.environ), **places)
            _follow(folder / HISTORY, supervisor.process, stop, on_event)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        # A supervisor that was killed could not do this itself.
        masking.mask_folder(folder, Secrets.of(plan, os.environ))
    if (failure := folder / "supervisor.log").exists():
        last = failure.read_text("utf-8").strip().splitlines()[-1]
        raise HarnessError(f"the supervisor failed with {last}; see {failure}")


def module_command(name: str) -> list[str]:
    return keeper.module_command(f"harness.run.{name}")


def _cold() -> keeper.Keeper:
    return keeper.Keeper.start(module_command("supervisor.main"), stdout=subprocess.DEVNULL)


def _warm(server: ForkServer, packages: tuple[str, ...], stop: threading.Event) -> keeper.Keeper:
    with server.connect(packages) as line:
        line.settimeout(_POLL)
        said = None
        while said is None:
            if stop.is_set():
                raise Interrupted
            with contextlib.suppress(socket.timeout):
                said = line.recv(64)
        if not said:
            raise HarnessError("the fork server ended; --cold runs without it")
        line.settimeout(None)
        return keeper.Keeper(int(said), line.makefile("wb"))


def _follow(
    path: Path, process: psutil.Process, stop: threading.Event, on_event: Callable[[Event], None]
) -> None:
    offset, alive, began = 0, True, time.monotonic()
    while alive:
        # A long run is looked at less often, as each look takes a processor from it.
        if stop.wait(min(_POLL + (time.monotonic() - began) / 100, _SLOWEST_POLL)):
            raise Interrupted
        alive = native.is_alive(process)
        with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
            file.seek(offset)
            # In one piece, or the rest of a line that is being written would be read as another.
            for line in file.read().split(b"\n")[:-1]:
                offset += len(line) + 1
                if event := codec.from_fields(json.loads(line)):
                    on_event(event)
