"""Linux's mount and user namespaces, and mounting in them."""

from __future__ import annotations

import ctypes
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

assert sys.platform == "linux"

_CLONE_FS, _CLONE_NEWNS, _CLONE_NEWUSER = 0x200, 0x20000, 0x10000000
_MS_RDONLY, _MS_BIND, _MS_REC, _MS_SLAVE = 1, 0x1000, 0x4000, 0x80000
_MNT_DETACH = 2
_CAPABILITY_VERSION = 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)


class Mount(NamedTuple):
    kind: str
    read_only: bool


def checked(result: int, subject: str) -> int:
    """What a C function returned, unless that stands for an error."""
    if result < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number), subject)
    return result


def enter_own() -> None:
    """From now on, only this process and its descendants see what it mounts.

    It must have one thread. It keeps its user id, so that it does not look like root.
    """
    try:
        checked(_libc.unshare(_CLONE_NEWNS), "a mount namespace")
    except PermissionError:
        (_enter_as_root if os.geteuid() == 0 else _enter_as_user)()
    _mount("none", "/", None, _MS_REC | _MS_SLAVE)


def _enter_as_user() -> None:
    user, group = os.geteuid(), os.getegid()
    checked(_libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNS), "a user namespace")
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def _enter_as_root() -> None:
    """Root keeps its rights over everyone's files. Only a process outside may grant that."""
    pid, (entered, tell) = os.getpid(), os.pipe()
    if (helper := os.fork()) == 0:
        status = 1
        try:
            os.close(tell)
            os.read(entered, 1)
            for name in ("uid_map", "gid_map"):
                ranges = map(str.split, Path("/proc/self", name).read_text().splitlines())
                same = "".join(f"{first} {first} {count}\n" for first, _, count in ranges)
                Path(f"/proc/{pid}", name).write_text(same)
            status = 0
        finally:
            os._exit(status)
    try:
        checked(_libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNS), "a user namespace")
    finally:
        os.close(tell)
        os.close(entered)
        failed = os.waitpid(helper, 0)[1]
    if failed:
        raise PermissionError("users could not be mapped into a new user namespace")


def change_root(folder: int) -> None:
    """For this thread, and for the threads and processes that it starts."""
    checked(_libc.unshare(_CLONE_FS), "a root folder of this thread's own")
    os.fchdir(folder)
    os.chroot(".")


def drop_capabilities() -> None:
    """Give up what a new user namespace has granted an ordinary user."""
    if os.geteuid():
        header, none = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
        checked(_libc.capset(header, none), "capabilities")


def mounts() -> dict[str, Mount]:
    """By the path that each is mounted on."""
    found = {}
    for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
        own, _, shared = line.partition(b" - ")
        escaped, options = own.split(b" ")[4:6]
        path = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), escaped)
        found[os.fsdecode(path)] = Mount(shared.split()[0].decode(), b"ro" in options.split(b","))
    return found


def bind(source: str, target: str) -> None:
    """With all that is mounted below `source`."""
    _mount(source, target, None, _MS_BIND | _MS_REC)


def overlay(lower: str, upper: str, work: str, target: str) -> None:
    """`target` shows `lower`, and every change to it goes to `upper`."""
    # By their descriptors, as a comma or a colon in a path would be taken for a separator.
    opened: list[int] = []
    try:
        opened.extend(os.open(path, os.O_PATH | os.O_DIRECTORY) for path in (lower, upper, work))
        layers = zip(("lowerdir", "upperdir", "workdir"), opened)
        options = [f"{name}=/proc/self/fd/{number}" for name, number in layers]
        # Without `volatile`, each unmount would wait for the whole disk to be synced.
        _mount(
            "overlay", target, "overlay", 0, ",".join([*options, "userxattr,index=off,volatile"])
        )
    finally:
        for number in opened:
            os.close(number)


def hide(folder: str) -> None:
    _mount("tmpfs", folder, "tmpfs", _MS_RDONLY, "mode=755")


def unmount(target: str) -> None:
    """With all that is mounted below it."""
    checked(_libc.umount2(os.fsencode(target), _MNT_DETACH), target)


def _mount(source: str, target: str, kind: str | None, flags: int, options: str = "") -> None:
    names = os.fsencode(source), os.fsencode(target), kind and kind.encode()
    checked(_libc.mount(*names, ctypes.c_ulong(flags), options.encode() or None), target)
