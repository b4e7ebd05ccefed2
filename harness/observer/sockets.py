"""Watches the `socket` module's connections, and sends those that are intercepted to the proxy.

A proxy that does not listen cannot know that anybody tried to connect. Only the client can.
"""

from __future__ import annotations

import _socket
import errno
import weakref
from typing import Any

from . import connections, link, routes
from .imports import when_imported

_IPPROTO_IPV6 = 41
_REFUSED = (errno.ECONNREFUSED, getattr(errno, "WSAECONNREFUSED", errno.ECONNREFUSED))


class _Attempt:
    """One TCP connection, from the call that starts it."""

    def __init__(self, sock: Any, address: tuple[Any, ...]) -> None:
        self._wanted = connections.plain_host(address[0]), address[1]
        if self._wanted[0] == "localhost":
            self._wanted = "127.0.0.1" if sock.family == _socket.AF_INET else "::1", address[1]
        self._is_news = connections.is_news(self._wanted)
        self._port = routes.port_for_now() if routes.is_intercepted(self._wanted) else None
        #: Where to connect.
        self.address = address
        if self._port and sock.family == _socket.AF_INET:
            self.address = "127.0.0.1", self._port
        elif self._port:
            sock.setsockopt(_IPPROTO_IPV6, _socket.IPV6_V6ONLY, 0)
            # On Windows, asyncio tells IPv6 by the length of the address.
            self.address = ("::ffff:127.0.0.1", self._port, 0, 0)[: len(address)]

    def came_to(self, code: int | None) -> None:
        """0 is a success."""
        if code in _REFUSED and self._port and self._port == link.run()["proxy"]:
            link.tell("connection-refused")
        elif code == 0 and self._is_news:
            self._is_news = False
            connections.tell(self._wanted, made=True)

    def as_asked(self, peer: tuple[Any, ...]) -> tuple[Any, ...]:
        return (*self._wanted, *peer[2:]) if self._port else peer


_attempts: weakref.WeakKeyDictionary[Any, _Attempt] = weakref.WeakKeyDictionary()


def install() -> None:
    if link.run()["proxy"] or link.run()["discovers"]:
        when_imported("socket", _patch)
        when_imported("asyncio.windows_events", _patch_proactor)


def _begin(sock: Any, address: Any) -> Any:
    """Where to connect. An address that makes no sense is left for the socket to reject."""
    tcp = sock.type == _socket.SOCK_STREAM and sock.family in (_socket.AF_INET, _socket.AF_INET6)
    if not (tcp and isinstance(address, tuple) and address[1:] and isinstance(address[1], int)):
        return address
    if not _is_under_way(sock):
        _attempts[sock] = _Attempt(sock, address)
    return _attempts[sock].address


def _is_under_way(sock: Any) -> bool:
    """A non-blocking socket may be asked to connect again, to learn whether it has."""
    try:
        return sock in _attempts and bool(_socket.socket.getpeername(sock))
    except OSError:
        return False


def _came_to(sock: Any, code: int | None) -> None:
    if attempt := _attempts.get(sock):
        attempt.came_to(code)


def _patch(socket: Any) -> None:
    plain = socket.socket.__mro__[1]

    def connect(sock: Any, address: Any) -> None:
        try:
            plain.connect(sock, _begin(sock, address))
        except OSError as error:
            _came_to(sock, error.errno)
            raise
        _came_to(sock, 0)

    def connect_ex(sock: Any, address: Any) -> Any:
        code = plain.connect_ex(sock, _begin(sock, address))
        _came_to(sock, code)
        return code

    def getsockopt(sock: Any, *args: Any) -> Any:
        value = plain.getsockopt(sock, *args)
        # This is how asyncio learns what became of a connection.
        if args == (socket.SOL_SOCKET, socket.SO_ERROR):
            _came_to(sock, value)
        return value

    def getpeername(sock: Any) -> Any:
        peer = plain.getpeername(sock)
        return _attempts[sock].as_asked(peer) if sock in _attempts else peer

    socket.socket.connect = connect
    socket.socket.connect_ex = connect_ex
    socket.socket.getsockopt = getsockopt
    socket.socket.getpeername = getpeername


def _patch_proactor(module: Any) -> None:
    """On Windows, asyncio connects without calling any method of the socket."""
    plain = module.IocpProactor.connect

    def connect(proactor: Any, sock: Any, address: Any) -> Any:
        def report(future: Any) -> None:
            if future.cancelled():
                return
            if future.exception() is None:
                _came_to(sock, 0)
            elif isinstance(future.exception(), ConnectionRefusedError):
                _came_to(sock, errno.ECONNREFUSED)

        future = plain(proactor, sock, _begin(sock, address))
        future.add_done_callback(report)
        return future

    module.IocpProactor.connect = connect
