"""HTTP by hand, since the checks are about the very things that a client library hides."""

from __future__ import annotations

import http.client
import io
import json
import re
import socket
import ssl
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import attrs

from harness.core.errors import UsageError

#: What the network, or a server that does not speak HTTP, can raise.
BROKEN = (OSError, http.client.HTTPException)
_LARGEST_REPLY = 64 * 2**20
#: `http.client` allocates as much as it is asked to read, however short the reply is.
_PIECE = 2**16


@attrs.frozen
class Answer:
    status: int
    body: bytes
    #: Whether the server said that it will close the connection.
    closes: bool

    @property
    def fields(self) -> dict[str, Any]:
        """Empty unless the body is a JSON object."""
        try:
            fields = json.loads(self.body)
        except (ValueError, RecursionError):
            return {}
        return fields if isinstance(fields, dict) else {}

    def __str__(self) -> str:
        text = " ".join(self.body[:400].decode(errors="replace").split())
        shown = text if len(text) <= 160 else text[:160] + "..."
        return f"status {self.status} with {shown or 'no body'}"


class Server:
    def __init__(self, url: str, timeout: float) -> None:
        try:
            parts = urlsplit(url)
            self._address = parts.hostname, parts.port or {"http": 80, "https": 443}[parts.scheme]
            self._authority = parts.netloc.rpartition("@")[2]
            self._prefix = parts.path.rstrip("/")
            in_query = parse_qs(parts.query).get("token", [""])[0]
            self._token = unquote(parts.password or parts.username or in_query)
            printable = re.fullmatch(r"[!-~]+", self._authority + self._prefix + self._token)
            if not (parts.hostname and parts.hostname.encode("idna") and printable):
                raise ValueError
        except (ValueError, KeyError):
            shown = re.sub(r"[^/]*@|\?.*", "", url)
            raise UsageError(f"{shown!r} is not a URL such as http://127.0.0.1:5000") from None
        #: With no token in it.
        self.url = f"{parts.scheme}://{self._authority}{re.sub('/token/[^/]+$', '', self._prefix)}"
        self.timeout = timeout
        self._tls = parts.scheme == "https"

    def connect(self) -> socket.socket:
        sock = socket.create_connection(self._address, self.timeout)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls:
            return ssl.create_default_context().wrap_socket(sock, server_hostname=self._address[0])
        return sock

    def head(
        self, path: str, body: bytes | None, headers: Mapping[str, str], version: str = "1.1"
    ) -> bytes:
        """Of a POST, or with no body, of a GET."""
        fields = {"Host": self._authority, **headers}
        if body is not None:
            fields["Content-Length"] = str(len(body))
        if body:
            fields["Content-Type"] = "application/json"
        if self._token:
            fields["Authorization"] = f"Bearer {self._token}"
        lines = [f"{'GET' if body is None else 'POST'} {self._prefix}{path} HTTP/{version}"]
        return "\r\n".join([*lines, *map(": ".join, fields.items()), "\r\n"]).encode("ascii")

    def read(self, sock: socket.socket) -> Answer:
        reader: Any = _Reader(sock, time.monotonic() + self.timeout)
        with http.client.HTTPResponse(reader) as reply:
            reply.begin()
            length, body = reply.length, bytearray()
            try:
                while len(body) < _LARGEST_REPLY and (piece := reply.read(_PIECE)):
                    body += piece
            except ValueError as error:
                raise http.client.HTTPException(str(error)) from None
            if length is not None and len(body) < min(length, _LARGEST_REPLY):
                raise http.client.IncompleteRead(bytes(body), length - len(body))
            return Answer(reply.status, bytes(body), reply.will_close)

    def ask(self, path: str, body: bytes | None = None, key: str | None = None) -> Answer:
        """On a connection of its own and in one packet, so that one defect fails one check."""
        headers = {"Connection": "close", **({"Idempotency-Key": key} if key else {})}
        with self.connect() as sock:
            sock.sendall(self.head(path, body, headers) + (body or b""))
            return self.read(sock)

    def post(self, path: str, value: Any = None, key: str | None = None) -> Answer:
        return self.ask(path, json.dumps(value).encode(), key)


class _Reader(io.RawIOBase):
    """A socket with a deadline for the whole reply, which a trickle of bytes cannot put off."""

    def __init__(self, sock: socket.socket, deadline: float) -> None:
        self._socket, self._deadline = sock, deadline

    def makefile(self, mode: str) -> io.BufferedReader[_Reader]:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._socket.settimeout(max(1e-6, self._deadline - time.monotonic()))
        if time.monotonic() > self._deadline:
            raise TimeoutError("timed out")
        return self._socket.recv_into(buffer)
