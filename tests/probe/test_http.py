import http.client
import socket
import threading

import pytest

from harness.probe.http import Server
from tests.memory import with_peak

LARGE = bytes(range(256)) * 1000


def read(reply):
    """The body that the probe reads from a peer which sends this and closes."""
    ours, theirs = socket.socketpair()

    def send():
        with theirs:
            theirs.sendall(b"HTTP/1.1 200 OK\r\n" + reply)

    sender = threading.Thread(target=send)
    sender.start()
    try:
        with ours:
            return Server("http://127.0.0.1:1", timeout=30).read(ours).body
    finally:
        sender.join()


@pytest.mark.parametrize(
    "reply",
    [
        b"Content-Length: %d\r\n\r\n%s" % (len(LARGE), LARGE),
        b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(LARGE), LARGE),
        b"\r\n" + LARGE,
    ],
    ids=["length", "chunked", "until closed"],
)
def test_a_large_reply_is_read_whole(reply):
    assert read(reply) == LARGE


def test_a_reply_that_is_cut_short_is_an_error():
    with pytest.raises(http.client.IncompleteRead):
        read(b"Content-Length: %d\r\n\r\n%s" % (len(LARGE) + 1, LARGE))


@pytest.mark.parametrize("head", [b"Content-Length: 2\r\n", b""])
def test_a_small_reply_takes_little_memory(head):
    body, peak = with_peak(lambda: read(head + b"\r\n{}"))
    assert body == b"{}"
    assert peak < 8 * 2**20
