"""The transport, against the ways in which other servers frame a reply."""

import concurrent.futures
import socket

import pytest
import requests

from rl4rs_env.client.transport import Request, Transport


def reply_to_one_request(*packets):
    def serve():
        with listener.accept()[0] as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            assert connection.recv(4096).startswith(b"GET /a HTTP/1.1\r\n")
            for packet in packets:
                connection.sendall(packet)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        host, port = listener.getsockname()
        transport = Transport(host, port, {})
        with concurrent.futures.ThreadPoolExecutor() as pool:
            pool.submit(serve)
            request = Request("GET", f"http://{host}:{port}/a", {}, None)
            try:
                return transport.send(request, timeout=60)
            finally:
                transport.close()


@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nhello",
        b"HTTP/1.0 200 OK\r\n\r\nhello",
        b"HTTP/1.1 200\nContent-Length: 5\n\nhello",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n",
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello",
    ],
)
def test_any_framing_is_read_whole_or_in_pieces(reply):
    for packets in ([reply], [bytes([byte]) for byte in reply]):
        response = reply_to_one_request(*packets)
        assert (response.status, response.body) == (200, b"hello")


@pytest.mark.parametrize("more", [b"\0", b"HTTP/1.1 500 No\r\nContent-Length: 1\r\n\r\n!"])
def test_what_follows_a_reply_is_no_part_of_it(more):
    response = reply_to_one_request(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello" + more)
    assert (response.status, response.reason, response.body) == (200, "OK", b"hello")


@pytest.mark.parametrize(
    "reply",
    [
        b"",
        b"SSH-2.0-OpenSSH\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Le",
        b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello",
        b"HTTP/1.1 200 OK\r\nContent-Length: 9999999999\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 99999999999999999999\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhe",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n-5\r\nhe",
    ],
)
def test_a_broken_reply_is_a_connection_error(reply):
    with pytest.raises(requests.ConnectionError):
        reply_to_one_request(reply)
