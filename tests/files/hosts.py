"""Runs a command as on another kind of Linux host: `hosts.py PROTECTION USER COMMAND...`.

A seccomp filter refuses what that host refuses, as Docker's does. The harness has no switch for it.
"""

import ctypes
import errno
import os
import platform
import struct
import sys
from pathlib import Path

#: An id with no account. It owns only what a test gives it.
ORDINARY = 54321
UNSHARE, SECCOMP = (97, 277) if platform.machine() == "aarch64" else (272, 317)
REFUSED = {"private-view": [], "stop-any-writer": [UNSHARE], "stop-python-writers": [SECCOMP]}


def refuse(numbers):
    steps = [(0x20, 0, 0, 0)]
    for number in numbers:
        steps += [(0x15, 0, 1, number), (0x06, 0, 0, 0x50000 | errno.EPERM)]
    steps.append((0x06, 0, 0, 0x7FFF0000))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    libc = ctypes.CDLL(None)
    assert libc.prctl(38, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
    assert libc.prctl(22, ctypes.c_ulong(2), program) == 0


def become_ordinary():
    """Python may lie in root's home. In a mount namespace of our own, the way to it is opened."""
    from harness.system import namespaces

    namespaces.enter_own()
    needed = {Path(p).resolve() for p in (sys.prefix, sys.base_prefix, Path(__file__).parents[2])}
    real = os.open("/", os.O_PATH)
    handles = {path: os.open(path, os.O_PATH) for path in sorted(needed)}
    for path, handle in handles.items():
        for closed in [above for above in reversed(path.parents) if above.exists()]:
            if closed.exists() and not closed.stat().st_mode & 0o001:
                assert (
                    ctypes.CDLL(None).mount(b"none", bytes(closed), b"tmpfs", 0, b"mode=755") == 0
                )
        if not path.exists():
            path.mkdir(parents=True)
            namespaces.bind(f"/proc/self/fd/{handle}", str(path))
    os.close(real)
    os.setgroups([ORDINARY + 1])
    os.setgid(ORDINARY)
    os.setuid(ORDINARY)


if __name__ == "__main__":
    protection, user, *command = sys.argv[1:]
    if user == "ordinary" and os.geteuid() == 0:
        become_ordinary()
    if REFUSED[protection]:
        refuse(REFUSED[protection])
    os.execv(command[0], command)
