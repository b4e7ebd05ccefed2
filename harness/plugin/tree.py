"""One life of a managed process, seen from pytest: its keeper, its output and its exit status."""

from __future__ import annotations

import collections
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence

import psutil

from harness.core.errors import HarnessError, UsageError
from harness.system import native
from harness.system.keeper import Keeper, module_command

_KEPT_BYTES = 2**20


class Tree:
    """A command and all that it starts. Construction returns once the command has a process id."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str], cwd: str) -> None:
        self.status: int | None = None
        self.exited = threading.Event()
        self._chunks: collections.deque[tuple[float, bytes]] = collections.deque()
        self._keeper = Keeper.start(
            module_command("harness.plugin.process_parent"),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )
        self._reader = threading.Thread(target=self._read_output, daemon=True)
        self._reader.start()
        try:
            self.pid = self._start(command, env, cwd)
        except BaseException:
            self.end()
            self._keeper.answers.close()
            raise
        threading.Thread(target=self._await_status, daemon=True).start()

    def output(self, since: float = 0) -> str:
        """What it has written, from a `time.time()` on."""
        written = b"".join(chunk for at, chunk in self._chunks.copy() if at >= since)
        return written.decode(errors="replace").replace("\r\n", "\n")

    def members(self) -> list[psutil.Process]:
        """The living processes, with the command's own first."""
        if self._keeper.released:
            return []
        found = native.descendants(self._keeper.process.pid)
        # On Windows, a virtual environment's python.exe is a launcher, and the keeper its child.
        found = [process for process in found if process.pid != self._keeper_pid]
        return sorted(found, key=lambda process: process.pid != self.pid)

    def drain(self) -> None:
        """After the exit, wait for the last of the output, unless survivors hold the pipe open."""
        self._reader.join(0.5 if self.members() else 30)

    def end(self) -> None:
        """Kill whatever is left, and return once it is gone."""
        self._keeper.close()
        self._reader.join(5)

    def _start(self, command: Sequence[str], env: Mapping[str, str], cwd: str) -> int:
        self._keeper.order(start={"args": list(command), "env": dict(env), "cwd": cwd})
        answer = self._keeper.answer()
        if "error" in answer:
            raise UsageError(f"cannot start {command[0]!r}: {answer['error']}")
        if "pid" not in answer:
            self._reader.join(5)
            raise HarnessError(f"the keeper of {command[0]!r} did not start:\n{self.output()}")
        self._keeper_pid = int(answer["keeper"])
        return int(answer["pid"])

    def _await_status(self) -> None:
        with self._keeper.answers:
            self.status = self._keeper.answer().get("status")
        self.exited.set()

    def _read_output(self) -> None:
        kept = 0
        with self._keeper.errors as stream:
            while chunk := os.read(stream.fileno(), 65536):
                self._chunks.append((time.time(), chunk))
                kept += len(chunk)
                while kept - len(self._chunks[0][1]) >= _KEPT_BYTES:
                    kept -= len(self._chunks.popleft()[1])
