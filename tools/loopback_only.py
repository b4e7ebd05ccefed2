"""Run a command in a network namespace that has only loopback, or fail if none can be made.

    python -m tools.loopback_only COMMAND [ARG...]

Ray contacts outside addresses unless it is told not to. In here, a test that forgot cannot.
"""

from __future__ import annotations

import functools
import os
import socket
import struct
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

_INSIDE = "--inside"
_NONE = "no network namespace can be made here"
_SIOCSIFFLAGS, _UP_AND_RUNNING = 0x8914, 0x41


def isolated(command: Sequence[str]) -> list[str]:
    """The command with what isolates it in front, or unchanged and with a warning."""
    if not (prefix := _way_in()):
        print(f"warning: {_NONE}; running without one", file=sys.stderr)
    return [*prefix, *command]


@functools.cache
def is_needed() -> bool:
    """Whether this process has a route out, and could have been started without one."""
    routes = Path("/proc/net/route")
    return routes.exists() and len(routes.read_bytes().splitlines()) > 1 and bool(_way_in())


def _way_in() -> list[str]:
    if sys.platform == "linux":
        # Without root, a network namespace needs a user namespace around it.
        for unshare in (["unshare", "--net"], ["unshare", "--net", "--map-root-user"]):
            enter = [*unshare, sys.executable, __file__, _INSIDE]
            try:
                subprocess.run([*enter, "true"], check=True, capture_output=True)
            except (OSError, subprocess.CalledProcessError):
                continue
            return enter
    return []


def _enter(command: Sequence[str]) -> None:
    if sys.platform == "linux":
        import fcntl

        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _UP_AND_RUNNING))
        os.execvp(command[0], list(command))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if sys.argv[1] == _INSIDE:
        _enter(sys.argv[2:])
    prefix = _way_in()
    sys.exit(subprocess.call([*prefix, *sys.argv[1:]]) if prefix else _NONE)
