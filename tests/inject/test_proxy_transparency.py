"""With no fault, each end gets the other's bytes and the other's way of closing."""

import hashlib
import socket
import threading

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness.inject.proxy import FaultProxy
from harness.system import sockets
from tests.memory import with_peak

GET = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
CHUNKS = b"Transfer-Encoding: chunked\r\n\r\n5;a=b\r\n0\r\n\r\n\r\n0\r\nSum: 1\r\n\r\n"
PAIRS = [
    (GET, OK),
    (b"PUT /a HTTP/1.1\r\ncontent-LENGTH:  %d\r\n\r\n%s" % (len(GET), GET), OK),
    (b"POST /b HTTP/1.1\r\n" + CHUNKS, b"HTTP/1.1 200 OK\r\n" + CHUNKS),
    (b"HEAD / HTTP/1.1\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n"),
    (GET, b"HTTP/1.1 304 Not Modified\r\nContent-Length: 99\r\n\r\n"),
    (GET, b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OK),
    (b"POST / HTTP/1.0\r\nConnection: keep-alive\r\nContent-Length: 4\r\n\r\nnull", OK),
    (b"\r\n\r\nPROPFIND /%ff HTTP/1.1\nName: \xff\n\n", b"HTTP/1.1 207\nContent-Length: 0\n\n"),
]


def send_in_step(sender, receiver, data, cuts):
    edges = sorted({0, len(data), *(cut % len(data) for cut in cuts)})
    for start, end in zip(edges, edges[1:]):
        sender.send(data[start:end])
    assert receiver.take(len(data)) == data


@settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(st.sampled_from(PAIRS), min_size=1, max_size=6), st.lists(st.integers(0, 999)))
def test_any_pipeline_passes_unchanged_and_is_counted_right(line, pairs, cuts):
    proxy, connect = line(f"http-error:at={len(pairs) + 1},phase=before-request")
    client, server = connect()
    requests, replies = (b"".join(messages) for messages in zip(*pairs))
    send_in_step(client, server, requests, cuts)
    send_in_step(server, client, replies, cuts)
    client.send(GET)
    assert client.rest()[0].startswith(b"HTTP/1.1 503")
    assert server.rest() == (b"", "FIN")
    for end in (proxy, client, server):
        end.close()


@pytest.mark.parametrize(("request_", "reply"), PAIRS, ids=range(len(PAIRS)))
def test_messages_that_come_a_byte_at_a_time(line, heard, request_, reply):
    proxy, connect = line()
    client, server = connect()
    for sender, receiver, data in [(client, server, request_), (server, client, reply)] * 2:
        for byte in data:
            sender.send(bytes([byte]))
            proxy.notify("iteration")  # A turn of its loop, in which it reads that byte alone.
        assert receiver.take(len(data)) == data
    assert [heard.exchange().delivered for _ in range(2)] == [True, True]


def test_a_fault_in_a_pipeline_spares_the_replies_before_it(line):
    _, connect = line("abort:at=3,phase=before-request")
    client, server = connect()
    client.send(GET * 4)
    assert server.take(2 * len(GET)) == GET * 2
    server.send(OK * 2)
    assert (client.rest(), server.rest()) == ((OK * 2, "FIN"), (b"", "FIN"))


def test_half_close_and_a_body_that_ends_at_the_close(line):
    _, connect = line()
    client, server = connect()
    client.send(b"GET / HTTP/1.0\r\n\r\n")
    client.socket.shutdown(socket.SHUT_WR)
    assert server.rest() == (b"GET / HTTP/1.0\r\n\r\n", "FIN")
    server.send(b"HTTP/1.0 200 OK\r\n\r\nto the end")
    server.close()
    assert client.rest() == (b"HTTP/1.0 200 OK\r\n\r\nto the end", "FIN")


def test_100_continue(line):
    _, connect = line()
    client, server = connect()
    head = b"PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"
    send_in_step(client, server, head, [])
    send_in_step(server, client, b"HTTP/1.1 100 Continue\r\n\r\n", [])
    send_in_step(client, server, b"hi", [])
    send_in_step(server, client, OK, [])


def test_after_an_upgrade_nothing_is_a_request(line):
    proxy, connect = line("reset:at=2,phase=before-request")
    client, server = connect()
    send_in_step(client, server, b"GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n", [])
    send_in_step(server, client, b"HTTP/1.1 101 Switching\r\n\r\n\x81\x00", [])
    for data in (b"G", GET):
        send_in_step(client, server, data, [])
    assert not proxy.fired


@pytest.mark.parametrize(
    ("request_", "reply"),
    [
        (b"PUT / HTTP/1.1\r\nContent-Length: many\r\n\r\nabc", OK),
        (b"PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", OK),
        (b"GET / HTTP/1.1\r\nBig: " + b"a" * 300_000, OK),
        (GET, b"no HTTP"),
        (GET, b"HTTP/1.1 abc\r\n\r\n"),
    ],
    ids=["length", "chunk", "endless-head", "reply", "status"],
)
def test_broken_http_is_for_the_two_ends_to_judge(line, request_, reply):
    _, connect = line()
    client, server = connect()
    threading.Thread(target=client.send, args=(request_,), daemon=True).start()
    assert server.take(len(request_)) == request_
    send_in_step(server, client, reply, [])


@pytest.mark.parametrize("scheme", ["http", "tcp"])
@pytest.mark.parametrize("who", [0, 1])
def test_a_reset_from_either_end_is_passed_on(line, scheme, who):
    ends = line(scheme=scheme)[1]()
    send_in_step(*ends, GET, [])
    sockets.reset(ends[who].socket)
    assert ends[1 - who].rest() == (b"", "RST")


def test_ipv6(line):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this host has no IPv6 loopback")
    proxy, connect = line(host="::1")
    assert proxy.url == f"http://[::1]:{proxy.port}"
    send_in_step(*connect(), GET, [])


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_body_is_streamed_in_bounded_memory(line, chunked):
    client, server = line()[1]()
    block, blocks = hashlib.shake_128(b"").digest(2**20), 64
    if chunked:
        field, block = b"Transfer-Encoding: chunked", b"100000\r\n%s\r\n" % block
    else:
        field = b"Content-Length: %d" % (len(block) * blocks)
    send_in_step(client, server, GET, [])
    send_in_step(server, client, b"HTTP/1.1 200 OK\r\n%s\r\n\r\n" % field, [])

    def relay():
        threading.Thread(target=lambda: [server.send(block) for _ in range(blocks)]).start()
        return [client.take(len(block)) == block for _ in range(blocks)]

    whole, peak = with_peak(relay)
    assert all(whole)
    assert peak < 8 * 2**20


def test_a_dead_upstream_shows_as_a_reset(server, post):
    with FaultProxy(server.url) as dead:
        dead.inject("refuse:for=forever")
        with FaultProxy(dead.url) as proxy:
            assert post(url=proxy.url, data=bytes(10**6)) == "ConnectionResetError"


def test_the_url_keeps_the_upstreams_path(server):
    with FaultProxy(server.url + "/api/") as proxy:
        assert proxy.url == f"http://127.0.0.1:{proxy.port}/api"
