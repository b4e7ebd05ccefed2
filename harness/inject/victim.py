"""A child for self-tests: it asks for orders and obeys them, as a runner does at an env call."""

from __future__ import annotations

import contextlib
import json
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from harness.system import Unsupported

#: Only a broken host waits this long.
PATIENCE = 60

#: Its exit status when it has been given notice.
NOTICED = 42

_PROGRAM = """
import os, signal, sys, time
signal.signal(getattr(signal, "SIGBREAK", signal.SIGTERM), lambda *_: os._exit(42))
if os.name == "posix":
    import resource
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
sys.path.append(sys.argv[1])
from harness.observer import link, orders, wire
os.environ[wire.RUN] = sys.argv[2]
seen = None
while True:
    order, seen = link.tell("ready", seen=seen), None
    try:
        if orders.obey(order, "the trial"):
            for _ in range(300):
                time.sleep(0.01)
            sys.exit()
    except (MemoryError, OSError) as error:
        seen = type(error).__name__ + (f": {error}" if error.args else "")
"""


class Victim:
    def __init__(self, child: subprocess.Popen[bytes], line: socket.socket) -> None:
        self.child = child
        self.process = psutil.Process(child.pid)
        self._line = line

    def send(self, order: dict[str, Any] | None = None) -> None:
        self._line.sendall(json.dumps({"id": 0, **(order or {})}).encode() + b"\n")

    def hear(self, seconds: float = PATIENCE) -> dict[str, Any] | None:
        """Its next message, or None if it is silent for so long."""
        self._line.settimeout(seconds)
        text = b""
        with contextlib.suppress(socket.timeout):
            while not text.endswith(b"\n"):
                if not (more := self._line.recv(4096)):
                    raise Unsupported("the process died of it")
                text += more
            return dict(json.loads(text))
        return None

    def obey(self, order: dict[str, Any]) -> str | None:
        """The error that it meets in carrying out an order, if any."""
        self.send(order)
        while (message := self.hear()) and message["kind"] != "ready":
            self.send()
        if message is None:
            raise Unsupported("the process stopped answering")
        return str(message["seen"]) if message["seen"] else None


@contextlib.contextmanager
def started() -> Iterator[Victim]:
    token = secrets.token_hex(16)
    command = [sys.executable, "-I", "-S", "-c", _PROGRAM, str(Path(__file__).parents[2])]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        run = json.dumps({"port": listener.getsockname()[1], "token": token})
        quiet: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        # When a shell exits, a stopped process in the group of its background job gets SIGHUP.
        with subprocess.Popen([*command, run], start_new_session=True, **quiet) as child:
            try:
                with listener.accept()[0] as line:
                    victim = Victim(child, line)
                    if (victim.hear() or {}).get("token") != token:
                        raise Unsupported("a child Python did not start")
                    yield victim
            finally:
                child.kill()
