"""What differs between operating systems for sockets: resets, binds, and a port that refuses."""

from __future__ import annotations

import contextlib
import errno
import os
import socket
import struct
import sys
import weakref
from typing import Any

import psutil

if sys.platform != "win32":
    # Not when they are needed: by then there may be no descriptor left to import them with.
    import fcntl
    import resource

_WINE = False
if sys.platform == "win32":
    from harness.system import wine

    _WINE = bool(wine.version())

_WINDOWS = sys.platform == "win32"
_LINUX = sys.platform == "linux"
_SIOCOUTQNSD = 0x894B

#: Seconds that a peer needs to read what it was sent before a reset. Linux keeps the data that
#: came before an RST for its reader; other systems throw it away.
READING_TIME = 0.0 if _LINUX else 0.05

#: Whether a listener needs SO_REUSEADDR to bind beside the last one's connections. Windows allows
#: that unasked, and there the option means taking a port that is in use. SO_EXCLUSIVEADDRUSE is no
#: good either: it would bar our own next bind while a connection lives.
SHARE_WITH_OLD_CONNECTIONS = not _WINDOWS

#: The most sockets that an event loop can watch. On Windows, CPython's `select` raises past 512.
MOST_WATCHED = 512 if _WINDOWS else sys.maxsize

#: Seconds for which a port must stay closed before a client hears that it is. Windows answers the
#: RST with further SYNs for 2 s (Microsoft's KB 175523), while Wine uses Linux's sockets.
REFUSAL_TIME = 2.5 if _WINDOWS and not _WINE else 0.0

_private: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def _close_inherited() -> None:
    for inherited in list(_private):
        with contextlib.suppress(OSError):
            os.close(inherited.detach())


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_close_inherited)


def private(sock: socket.socket) -> socket.socket:
    """Keep a socket from forked children, whose copy would hold it open when we close it."""
    _private.add(sock)
    return sock


def is_out_of_descriptors(error: OSError) -> bool:
    return error.errno in (errno.EMFILE, errno.ENFILE, getattr(errno, "WSAEMFILE", errno.EMFILE))


def make_room(used: int = sys.maxsize) -> bool:
    """Double this process's soft limit on descriptors if half are used, and tell if it rose.

    Not sooner, since children inherit the limit, and a workload is to run under its user's own.
    """
    if sys.platform != "win32":
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft <= 2 * used and soft != hard:
            raised = 2 * soft if hard == resource.RLIM_INFINITY else min(2 * soft, hard)
            with contextlib.suppress(OSError, ValueError):  # macOS has a ceiling of its own.
                resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
                return True
    return False


def reset(sock: socket.socket) -> None:
    """Close a connection with an RST."""
    with contextlib.suppress(OSError):
        linger = struct.pack("HH" if _WINDOWS else "ii", 1, 0)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
    sock.close()


def reveal_reset(sock: socket.socket) -> None:
    """After reading an end of file: raise ConnectionResetError if that was really an RST.

    Wine 8 shows an RST as a clean close unless the reader was already blocked in `recv`.
    """
    if _WINDOWS:
        try:
            sock.send(b"")
        except ConnectionResetError:
            raise
        except OSError:
            pass


def unsent(sock: socket.socket) -> int:
    """How many bytes a reset would now discard; 0 where the system does not tell."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            sock.getpeername()  # A dead connection keeps its count for ever.
            return int(struct.unpack("i", fcntl.ioctl(sock, _SIOCOUTQNSD, bytes(4)))[0])
    return 0


class Port:
    """A TCP port that can stop listening, so that connections are refused, and start again.

    It stays reserved meanwhile, except on macOS and the BSDs: there, a port that is bound but not
    listening drops connections silently instead of refusing them.
    """

    def __init__(self, family: int, address: tuple[Any, ...]) -> None:
        self._family = family
        self.address = address
        self._socket: socket.socket | None = self._bind()
        self.address = self._socket.getsockname()
        if _LINUX and address[1] == 0:
            # Linux takes back a port of its own choosing when listening stops, but not a named one.
            with self._socket:
                self._socket = self._bind()

    def listen(self) -> socket.socket:
        """Accept connections. The socket is non-blocking, and good until `refuse` or `close`."""
        if self._socket is None:
            self._socket = self._bind()
        _share_with_old_connections(self._socket, True)
        self._socket.listen(socket.SOMAXCONN)
        return self._socket

    def refuse(self) -> None:
        if _LINUX and self._socket is not None:
            self._socket.shutdown(socket.SHUT_RD)
            _share_with_old_connections(self._socket, False)
            return
        self.close()
        if _WINDOWS:
            with contextlib.suppress(OSError):  # `listen` tries again.
                self._socket = self._bind()

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
            self._socket = None

    def _bind(self) -> socket.socket:
        sock = private(socket.socket(self._family, socket.SOCK_STREAM))
        try:
            _share_with_old_connections(sock, True)
            sock.bind(self.address)
        except OSError:
            sock.close()
            raise
        sock.setblocking(False)
        return sock


def _share_with_old_connections(sock: socket.socket, share: bool) -> None:
    if SHARE_WITH_OLD_CONNECTIONS:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, share)


def listening_ports(process: psutil.Process) -> list[int]:
    return [each.laddr.port for each in _sockets(process) if each.status == psutil.CONN_LISTEN]


def ports_connected_to(process: psutil.Process, port: int) -> list[int]:
    """The local ports of its connections to that one."""
    return [each.laddr.port for each in _sockets(process) if each.raddr and each.raddr.port == port]


def is_connected(process: psutil.Process, other_than: int) -> bool:
    """Whether it has a connection to any other port."""
    return any(each.raddr and each.raddr.port != other_than for each in _sockets(process))


def serves_on(process: psutil.Process, port: int) -> bool:
    """Whether it listens there, or has stopped after accepting a connection that it still has."""
    return any(each.laddr.port == port for each in _sockets(process))


def _sockets(process: psutil.Process) -> list[Any]:
    if _WINE:
        # Wine names no owners, and holds up all our threads for seconds as it looks for them.
        return []
    # psutil 6 renamed this.
    listing = getattr(process, "net_connections", None) or process.connections  # type: ignore[attr-defined,unused-ignore]
    return list(listing("tcp"))
