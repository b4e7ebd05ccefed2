"""Incident 1: refused while workers are being built.

RL4RS's workers each posted to `/v1/envs/` from their env's constructor, and got
`ConnectionRefusedError`. The server had been started in the background a moment before. On one try
it had died of `Address already in use`, in a log file that nobody read.
"""

import concurrent.futures
import socket
import sys
import threading

import pytest
import requests

from faults.exception_chain import types_in
from faults.logs import log_of
from rl4rs_env import PlainEnv, RemoteEnv

SERVE = [sys.executable, "-m", "harness", "serve", "--port"]
STOCK_SERVER = """
import socket, sys
socket.create_server(("127.0.0.1", int(sys.argv[1])))
"""


@pytest.fixture
def refused(monkeypatch):
    """An event that is set once the kernel has refused one of this process's connections."""
    event, connect = threading.Event(), socket.socket.connect

    def watched(self, address):
        try:
            connect(self, address)
        except ConnectionRefusedError:
            event.set()
            raise

    monkeypatch.setattr(socket.socket, "connect", watched)
    return event


def test_a_constructor_that_comes_before_the_server_is_refused(env_server, fault_proxy):
    proxy = fault_proxy(env_server.url, "refuse:for=forever")

    with pytest.raises(requests.ConnectionError, match="/v1/envs/") as failure:
        PlainEnv(proxy.url, "CartPole-v1")

    assert ConnectionRefusedError in types_in(failure.value)


@pytest.mark.rllib
def test_the_driver_sees_an_actor_that_died_in_its_creation_task(training_check):
    result = training_check("refuse:for=forever", client="plain", profile="no-recovery")

    assert (result.verdict, result.cause) == ("crashed", "connection-refused"), result
    log = log_of(result)
    assert "died because of an error raised in its creation task" in log
    assert "Max retries exceeded with url: /v1/envs/ " in log


def test_prevention_the_client_waits_for_a_server_that_is_still_starting(env_server, refused):
    env_server.crash()

    with concurrent.futures.ThreadPoolExecutor() as pool:
        building = pool.submit(RemoteEnv, env_server.url, "CartPole-v1")
        assert refused.wait(60)
        env_server.restart()

        with building.result() as env:
            observation, _ = env.reset(seed=0)
            assert observation in env.observation_space


def test_a_stock_server_dies_of_a_taken_port_and_names_nobody(env_server, managed_process):
    second = managed_process([sys.executable, "-c", STOCK_SERVER, env_server.port])

    assert second.wait() == 1
    error = second.output.splitlines()[-1]
    assert error.startswith("OSError: ")
    if sys.platform == "linux":
        assert "[Errno 98] Address already in use" in error
    assert str(env_server.pid) not in error.replace(str(env_server.port), "").split()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems may hide a socket's owner")
def test_prevention_a_server_that_cannot_bind_says_who_holds_the_port(env_server, managed_process):
    second = managed_process([*SERVE, env_server.port])

    assert second.wait() != 0
    [line] = second.output.splitlines()
    assert str(env_server.port) in line
    assert str(env_server.pid) in line.replace(str(env_server.port), "")
