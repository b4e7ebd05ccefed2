"""Keeps one plain HTTP connection, and reads replies in place. The rest is left to requests.

Requests spends more time on its own objects than a whole step may take.
"""

from __future__ import annotations

import http.client
import os
import socket
import time
import weakref
from typing import Any, NamedTuple

import httptools
import requests
from requests.adapters import HTTPAdapter

_LONGEST_HEAD = 65536
_LARGEST_BODY = 2**32
_FIRST_READ = 16384
#: Seconds after which a connection is checked before it is used again.
_IDLE = 0.02


class Request(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    body: bytes | None


class Answer(NamedTuple):
    status: int
    reason: str
    #: With names in lower case.
    headers: dict[str, str]
    body: bytes | bytearray

    @classmethod
    def of(cls, response: requests.Response) -> Answer:
        headers = dict(response.headers.lower_items())
        return cls(response.status_code, response.reason, headers, response.content)


class Transport:
    """For one host, and one thread at a time. It raises what requests would."""

    def __init__(self, host: str, port: int, proxies: dict[str, str]) -> None:
        self._address, self._proxies = (host, port), proxies
        self._stock = HTTPAdapter()
        self._bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
        self._socket: socket.socket | None = None
        self._used = 0.0

    def send(self, request: Request, timeout: float) -> Answer:
        method, url, headers, body = request
        # TLS and proxies are left to requests. So is everything while `responses`, or a tracer,
        # has put its own function in the stock transport's place.
        if self._proxies or not url.startswith("http://") or _requests_is_replaced():
            return self._send_by_requests(request, timeout)
        authority, _, path = url[len("http://") :].partition("/")
        lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
        head = f"{method} /{path} HTTP/1.1\r\nHost: {authority}\r\n{lines}\r\n"
        try:
            sock = self._connect(timeout)
            sock.sendall(head.encode("latin-1") + (body or b""))
            answer, reusable = _receive(sock)
        except BaseException as error:
            self._disconnect()
            if isinstance(error, (OSError, ValueError, http.client.HTTPException)):
                timed_out = isinstance(error, socket.timeout)
                wrapper = requests.Timeout if timed_out else requests.ConnectionError
                raise wrapper(error) from error
            raise
        if not reusable:
            self._disconnect()
        self._used = time.monotonic()
        return answer

    def close(self) -> None:
        """The next request gets a new connection."""
        self._disconnect()
        self._stock.close()

    def _send_by_requests(self, request: Request, timeout: float) -> Answer:
        prepared = requests.PreparedRequest()
        prepared.method, prepared.url, prepared.body = request.method, request.url, request.body
        prepared.prepare_headers(request.headers)
        options: dict[str, Any] = {"verify": self._bundle or True, "proxies": self._proxies}
        return Answer.of(self._stock.send(prepared, timeout=timeout, **options))

    def _connect(self, timeout: float | None) -> socket.socket:
        if self._socket and time.monotonic() - self._used > _IDLE and not _is_quiet(self._socket):
            self._disconnect()
        if self._socket is None:
            self._socket = sock = socket.create_connection(self._address, timeout)
            self._close_socket = weakref.finalize(self, sock.close)
            # With nobody listening, the kernel may pick that very port for our own end.
            if sock.getsockname() == sock.getpeername():
                raise ConnectionRefusedError("nothing listens, and the socket connected to itself")
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._socket.gettimeout() != timeout:
            self._socket.settimeout(timeout)
        return self._socket

    def _disconnect(self) -> None:
        if self._socket is not None:
            self._socket = None
            self._close_socket()


def _is_quiet(sock: socket.socket) -> bool:
    """Whether the server has neither closed the idle connection nor written to it."""
    sock.setblocking(False)
    try:
        sock.recv(1)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


class _Reply:
    """What httptools has told of one. Its parser calls the methods that begin with `on_`."""

    def __init__(self) -> None:
        self.parser: Any = httptools.HttpResponseParser(self)
        self.parser.set_dangerous_leniencies(lenient_optional_cr_before_lf=True)
        #: None until the head is whole.
        self.status: int | None = None
        self.reason, self.body = "", bytearray()
        self.complete = self.reusable = False
        self.headers: dict[str, str] = {}

    def on_message_begin(self) -> None:
        if self.complete:
            raise ValueError("a second reply to one request")
        self.reason, self.headers = "", {}

    def on_status(self, reason: bytes) -> None:
        self.reason += reason.decode("latin-1")

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.decode("latin-1").lower()] = value.decode("latin-1").strip()

    def on_headers_complete(self) -> None:
        status = self.parser.get_status_code()
        self.status = status if status >= 200 else None
        self.reusable = self.parser.should_keep_alive()

    def on_body(self, piece: bytes) -> None:
        self.body += piece

    def on_message_complete(self) -> None:
        self.complete = self.status is not None


def _receive(sock: socket.socket) -> tuple[Answer, bool]:
    """The reply, and whether the connection can carry another."""
    reply = _Reply()
    try:
        _read(sock, reply)
    except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
        if not reply.complete:
            raise http.client.HTTPException(f"the reply is not valid HTTP: {error}") from None
        reply.reusable = False
    finally:
        # The two refer to each other, and would keep the body until the next garbage collection.
        reply.parser = None
    assert reply.status is not None
    return Answer(reply.status, reply.reason, reply.headers, reply.body), reply.reusable


def _read(sock: socket.socket, reply: _Reply) -> None:
    received = 0
    while not reply.complete:
        if reply.status is None and received > _LONGEST_HEAD:
            raise http.client.LineTooLong("the head of the reply")
        if reply.status and "content-length" in reply.headers:
            reply.body = _read_body(sock, reply.body, int(reply.headers["content-length"]))
            return
        if not (data := sock.recv(_FIRST_READ)):
            if reply.status and "transfer-encoding" in reply.headers:
                raise http.client.IncompleteRead(bytes(reply.body))
            if reply.status:
                return
            where = "inside the head of its response" if received else "without response"
            raise http.client.RemoteDisconnected(f"Remote end closed connection {where}")
        received += len(data)
        reply.parser.feed_data(data)


def _read_body(sock: socket.socket, start: bytearray, length: int) -> bytearray:
    """In place, as the parser would copy each piece twice."""
    if length > _LARGEST_BODY:
        raise http.client.HTTPException(f"the reply claims to have {length} bytes")
    body = bytearray(length)
    view, have = memoryview(body), len(start)
    view[:have] = start
    while have < length:
        count = sock.recv_into(view[have:])
        if not count:
            raise http.client.RemoteDisconnected(
                f"Remote end closed connection after {have} of {length} bytes of its response"
            )
        have += count
    return body


def _requests_is_replaced() -> bool:
    send = HTTPAdapter.send
    return send.__module__ != HTTPAdapter.__module__ or hasattr(send, "__wrapped__")
