"""Records, on a thread of its own, what a script does until its first step. See `judge/startup`."""

from __future__ import annotations

import ast
import contextlib
import functools
import itertools
import os
import sys
import threading
import time
from pathlib import Path

import psutil

from harness.core.history import events
from harness.run.recorder import Recorder
from harness.run.sources import Sources
from harness.run.supervisor.inbox import Inbox
from harness.system import native, sockets

_EVERY = 4.0


def watch(recorder: Recorder, inbox: Inbox, sources: Sources, own_port: int) -> None:
    evidence = recorder.evidence

    def until_it_trains() -> None:
        while True:
            time.sleep(_EVERY)
            if evidence.first_step is not None or evidence.end:
                return
            event = usage_of(native.descendants(os.getpid()), own_port)
            # With a library that can show progress, the script is waited for anyway.
            if not evidence.all(events.Library):
                event.may_import = _may_import(evidence.plan.workload.command, sources)
            inbox.put(functools.partial(recorder.record, event))

    threading.Thread(target=until_it_trains, daemon=True).start()


def usage_of(processes: list[psutil.Process], own_port: int) -> events.Starting:
    cpu, memory, read, connected = 0.0, 0, 0, False
    for process in processes:
        with contextlib.suppress(psutil.Error):
            # With those of the children that have ended, such as compilers.
            cpu += sum(process.cpu_times()[:4])
            memory += process.memory_info().rss
            connected |= sockets.is_connected(process, other_than=own_port)
            # macOS has no such counts. On Linux, `read_bytes` leaves out what was cached.
            if counts := getattr(process, "io_counters", lambda: None)():
                read += getattr(counts, "read_chars", counts.read_bytes)
    return events.Starting(len(processes), round(cpu, 2), memory // 10**6, read // 10**6, connected)


def _may_import(command: tuple[str, ...], sources: Sources) -> bool:
    inline = [code for option, code in zip(command, command[1:]) if option == "-c"]
    try:
        own: list[str | bytes] = [*inline, *(Path(path).read_bytes() for path in sources.own())]
        return not own or any(map(imports_late, own))
    except (OSError, SyntaxError, ValueError):
        return True


@functools.cache
def imports_late(code: str | bytes) -> bool:
    """Whether an import, other than of the standard library, stands below the opening ones."""
    names = []
    for statement in itertools.dropwhile(_opens_a_file, ast.parse(code).body):
        for node in ast.walk(statement):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                names.append("." * node.level + (node.module or ""))
    standard = getattr(sys, "stdlib_module_names", ())
    return any(name.partition(".")[0] not in standard for name in names)


def _opens_a_file(node: ast.stmt) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or isinstance(node, (ast.Import, ast.ImportFrom))
