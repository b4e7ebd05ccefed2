"""Time a step with the client's own transport, and with a library in its place.

    python benchmarks/env_transport.py

All are measured in one run, in alternating rounds, against our server.
"""

import argparse
import functools
import http.client

import psutil
from env_speed import OURS, medians, ours, started

from rl4rs_env.client import transport

CASES = [("CartPole", "CartPole-v1", None), *((f"batch {n}", "ZeroCost-v0", n) for n in (64, 2048))]


def with_http_client(sock):
    with http.client.HTTPResponse(sock) as reply:
        reply.begin()
        headers = {name.lower(): value for name, value in reply.getheaders()}
        return transport.Answer(reply.status, reply.reason, headers, reply.read()), True


OWN = {"_receive": transport._receive, "_requests_is_replaced": transport._requests_is_replaced}
READERS = {
    "ours": {},
    "http.client": {"_receive": with_http_client},
    "requests": {"_requests_is_replaced": lambda: True},
}


def reset_with(reader, reset):
    vars(transport).update({**OWN, **reader})
    reset()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    print(f"{'ms a step':12}" + "".join(f"{name:>13}" for name in READERS))
    with started(OURS) as url:
        for name, env_id, batch in CASES:
            step, reset = ours(url, env_id, batch, binary=True)
            each = [(step, functools.partial(reset_with, r, reset)) for r in READERS.values()]
            print(f"{name:12}" + "".join(f"{ms:13.3f}" for ms in medians(each, rounds, 0.1)))
    print(f"{psutil.cpu_count()} cores, load average {psutil.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
