"""What a run starts: the workload and its server, and the environment that they get."""

from __future__ import annotations

import contextlib
import json
import os
import re
import site
import socket
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

import harness.observer
from harness.core.plan import Plan
from harness.core.units import parse_address
from harness.files.kept import TRACKERS
from harness.frameworks.outside import known
from harness.observer import wire
from harness.run.recorder import LOG, Recorder
from harness.run.supervisor.files import Files
from harness.run.supervisor.workload import start
from harness.system import native, sockets

_BOOT = str(Path(harness.observer.__file__).with_name("boot"))
_SERVER_PATIENCE = 120.0

#: None removes a variable. Some are read on import, so the fork server has them too.
FIXED_CHANGES: dict[str, str | None] = {
    **{name: value for each in known() for name, value in each.variables().items()},
    "PYTHONUNBUFFERED": "1",
    # Output goes to a file, where Windows would use a code page that cannot hold Tune's tables.
    "PYTHONIOENCODING": "utf-8:backslashreplace",
    "PYTHONFAULTHANDLER": "1",
}


def changes(
    plan: Plan, folder: Path, scratch: Path, inherited: Mapping[str, str]
) -> dict[str, str | None]:
    """What the workload's environment has that the user's has not."""
    wanted = dict(FIXED_CHANGES)
    for framework in known():
        wanted.update(framework.variables_for(plan, scratch))
        defaults = framework.defaults(folder.resolve() / TRACKERS) if plan.workload.command else {}
        wanted.update({name: value for name, value in defaults.items() if not inherited.get(name)})
    wanted["PYTHONPATH"] = os.pathsep.join(filter(None, [_BOOT, inherited.get("PYTHONPATH")]))
    wanted[wire.BOOT] = _BOOT
    if not plan.workload.command:
        # Frameworks write into the home folder. Our own workload must leave nothing there.
        homes = ("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP")
        wanted.update(dict.fromkeys(homes, str(scratch)), PYTHONUSERBASE=site.getuserbase())
        wanted.update(OMP_NUM_THREADS="1", NO_PROXY="127.0.0.1", no_proxy="127.0.0.1")
    return {name: value for name, value in wanted.items() if inherited.get(name) != value}


def changed(inherited: Mapping[str, str], wanted: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in {**inherited, **wanted}.items() if value is not None}


def observed(env: Mapping[str, str], plan: Plan, **run: Any) -> dict[str, str]:
    """The environment, with all that an observer needs to know."""
    run.update(
        compares=plan.compares, earlier=plan.measured.since and [plan.measured.since, time.time()]
    )
    run.update(began=plan.measured.since or time.time(), discovers=bool(plan.workload.command))
    run.update(
        progress=plan.measured.progress, started=time.time(), writable=plan.workload.writable
    )
    # A warm process has packages that its script may never ask for.
    run.update(packages=[] if plan.workload.warm else [framework.package for framework in known()])
    for framework in known():
        run.update(framework.briefing(plan))
    inherited = changed(env, dict.fromkeys([wire.ROLE, wire.PROGRAM, wire.DRIVER, wire.IDENTITY]))
    return {**inherited, wire.RUN: json.dumps(run)}


def command_of(plan: Plan, url: str) -> Sequence[str]:
    built_in = (framework.built_in_command(plan, url) for framework in known())
    return plan.workload.command or next(filter(None, built_in))


def names_of(host: str) -> list[str]:
    """Every way in which a script may spell this host when it connects."""
    names = {host.lower()}
    loopback = {"localhost", "127.0.0.1", "::1", "0.0.0.0", "::"}
    if names & loopback:
        return sorted(loopback)
    with contextlib.suppress(OSError):
        names.update(str(found[4][0]) for found in socket.getaddrinfo(host, None))
    return sorted(names)


class ServerFailed(Exception):
    """The message says how."""


class Server:
    """The reference server, or the user's own, started as part of the run."""

    def __init__(self, env: Mapping[str, str], recorder: Recorder, files: Files) -> None:
        self._recorder, plan = recorder, recorder.evidence.plan
        targeted = any(getattr(f, "target", "") == "server" for f in recorder.evidence.faults)
        self._address = parse_address(plan.workload.intercept) if plan.workload.intercept else None
        if self._address and _accepts(self._address):
            raise ServerFailed(
                f"something already listens on {plan.workload.intercept}, before --server"
            )
        reference = [sys.executable, "-m", "harness", "serve", "--port", "0"]
        command = plan.workload.server or [*reference, *(["--restart"] if targeted else [])]
        # A server's children may check who their parent is, which a fork elsewhere would change.
        cold = {wire.FORK_SERVER: None} if plan.workload.server or targeted else {}
        self._child = start(command, changed(env, {wire.ROLE: "server", **cold}), recorder, files)
        self._limit = time.monotonic() + _SERVER_PATIENCE

    def ready_at(self) -> tuple[str, int] | None:
        """Its address, once it listens."""
        if self._address is None:
            said = (self._recorder.folder / LOG).read_bytes()
            if found := re.search(rb"listening on http://127\.0\.0\.1:(\d+)\s", said):
                self._address = "127.0.0.1", int(found[1])
                return self._address
        elif _accepts(self._address):
            return self._address
        # One that exits 0 may have left a daemon behind.
        if status := self._child.poll():
            raise ServerFailed(f"the env server ended with {native.describe_exit(status)}")
        if time.monotonic() > self._limit:
            raise ServerFailed(f"the env server did not listen within {_SERVER_PATIENCE:.0f} s")
        return None

    def listener(self) -> psutil.Process | None:
        """The last-born process of the run that listens on the server's port."""
        port = self._address[1] if self._address else None
        found = []
        for process in native.descendants(os.getpid()):
            with contextlib.suppress(psutil.Error):
                if port in sockets.listening_ports(process):
                    found.append((process.create_time(), process.pid, process))
        return max(found)[2] if found else None


def _accepts(address: tuple[str, int]) -> bool:
    try:
        socket.create_connection(address, timeout=1).close()
    except OSError:
        return False
    return True
