import itertools
import socket
import socketserver
import threading
import time
from urllib.parse import urlsplit

import gymnasium
import numpy as np
import pytest
import requests
from hypothesis import strategies as st

from faults.naive_client import NaiveEnv
from harness.core.errors import UsageError
from harness.strategies import TrajectoryMismatch, check_trajectory, faults, schedules
from harness.strategies.trajectory import Rollout, play
from rl4rs_env import PlainEnv, RemoteEnv


def naive(url):
    return NaiveEnv(url, "CartPole-v1")


def plain(url):
    return PlainEnv(url, "CartPole-v1")


def reference(url):
    return RemoteEnv(url, "CartPole-v1", backoff=0.001)


def mismatch(*arguments, **options):
    with pytest.raises(TrajectoryMismatch) as failure:
        check_trajectory(*arguments, **options)
    return failure.value


@pytest.mark.parametrize("seed", [0, 1])
def test_a_double_step_is_found_and_shrunk_to_one_fault(env_server, seed, monkeypatch):
    # How far a minute's shrinking gets depends on the machine.
    monkeypatch.setattr("harness.strategies.check._SHRINKING_SECONDS", float("inf"))
    found = mismatch(naive, env_server.url, seed=seed)

    [fault] = found.schedule
    assert (fault.on, fault.at, fault.times) == ("step", 1, 1)
    assert "step 1 returned observation[0] = " in str(found)
    assert "answered 2 step requests, none marked as a replay, for 1 of" in str(found)


def test_faults_that_the_failure_does_not_need_are_dropped(env_server):
    search = st.just(["delay:for=1ms", "abort:on=step", "slice"])
    found = mismatch(naive, env_server.url, schedule=search)
    assert list(map(str, found.schedule)) == ["abort:on=step"]


def test_the_printed_lines_can_be_pasted(env_server, fault_proxy):
    search = schedules(faults("abort", on="step"), min_size=1)
    *_, line, advice = str(mismatch(naive, env_server.url, schedule=search)).splitlines()
    assert line == '    proxy.inject("abort:on=step")'

    proxy = fault_proxy(env_server.url)
    exec(line.strip(), {"proxy": proxy})
    with naive(proxy.url) as env:
        env.reset()
        env.step(0)
    schedule = eval(advice.partition("schedule=")[2])
    assert mismatch(naive, env_server.url, schedule=schedule).schedule == proxy.injected


def test_the_reference_client_passes(env_server):
    assert check_trajectory(reference, env_server.url, max_examples=25) > 15


def test_no_kind_is_left_to_chance(env_server):
    class GivesUpOnStatus(NaiveEnv):
        def step(self, action):
            self._session.hooks["response"] = [self._check_status]
            return super().step(action)

        def _check_status(self, reply, **_):
            assert reply.status_code != 503

    class Blind(gymnasium.ObservationWrapper):
        def observation(self, observation):
            return np.zeros_like(observation)

    def make_env(url):
        return Blind(GivesUpOnStatus(url, "CartPole-v1"))

    found = mismatch(make_env, env_server.url, max_examples=1, steps=1)
    assert [fault.kind for fault in found.schedule] == ["http-error"]


def test_a_reset_applied_twice_is_a_mismatch(env_server):
    found = mismatch(naive, env_server.url, schedule="abort:on=reset,at=2", actions=[0] * 15)
    assert str(found).startswith("the reset after step ")


def test_an_error_is_a_mismatch_unless_it_is_allowed(env_server):
    found = mismatch(plain, env_server.url, schedule="abort:on=step,at=3")
    assert str(found).startswith("step 3 raised ConnectionError")
    assert isinstance(found.__cause__, requests.ConnectionError)

    options = {"schedule": "abort:on=step,at=3", "may_raise": requests.ConnectionError}
    assert check_trajectory(plain, env_server.url, **options) == 1
    assert mismatch(naive, env_server.url, **options)


def test_a_client_that_hangs_is_left_behind(env_server):
    found = mismatch(plain, env_server.url, schedule="hang:on=step", steps=1, timeout=3)
    assert str(found).startswith("step 1 did not return within 3s")


def test_a_check_in_which_nothing_fired_fails(env_server):
    with pytest.raises(UsageError, match="must use the URL"):
        check_trajectory(lambda _: naive(env_server.url), env_server.url)
    with pytest.raises(AssertionError, match="no fault fired in"):
        check_trajectory(naive, env_server.url, schedule=faults(at=999), max_examples=3)
    with pytest.raises(AssertionError, match="fault never fired: abort:at=999"):
        check_trajectory(reference, env_server.url, schedule=["delay:for=1ms", "abort:at=999"])


def test_an_env_that_fails_without_faults_shows_its_own_error(env_server):
    with pytest.raises(RuntimeError, match="Nowhere"):
        check_trajectory(lambda url: NaiveEnv(url, "Nowhere-v0"), env_server.url)


class Shows(gymnasium.Env):
    """Always shows the observation that it was given."""

    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, observation):
        self.observation = observation

    def reset(self, *, seed=None, options=None):
        return self.observation, {}

    def step(self, action):
        return self.observation, 0.0, False, False, {"took": object()}


def compare(first, second):
    observations = itertools.chain([first], itertools.repeat(second))
    check_trajectory(lambda _: Shows(next(observations)), "tcp://127.0.0.1:1", schedule="reset")


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        (1, 2, "observation = 2, not 1"),
        (np.zeros((2, 2)), np.eye(2)[::-1], "observation[0, 1] = 1.0, not 0.0"),
        (np.zeros(2), np.zeros(3), "of shape (3,), not (2,)"),
        (np.zeros(1), np.full(1, np.nan), "observation[0] = nan, not 0.0"),
        ({"a": (1, [2])}, {"a": (1, [3])}, "observation['a'][1][0] = 3, not 2"),
        ({"a": 1}, {"b": 1}, "with keys ['b'], not ['a']"),
        ([1], [1, 1], "of length 2, not 1"),
        (np.zeros(2), None, "of shape (), not (2,)"),
        ("left", "right", "= 'right', not 'left'"),
    ],
)
def test_an_env_that_does_not_repeat_itself_is_refused_with_the_place(first, second, words):
    with pytest.raises(UsageError, match="even with no fault") as failure:
        compare(first, second)
    assert words in str(failure.value)


class Slow(Shows):
    def step(self, action):
        time.sleep(self.observation)
        return super().step(action)


def test_the_timeout_is_for_each_call_and_not_for_the_episode():
    rollout = Rollout(lambda _: Slow(0.05), "tcp://127.0.0.1:1", 45, None, seed=0, timeout=2)
    run = play(rollout)
    assert (run.steps, run.problem, run.error) == (45, None, None)


def test_an_env_that_is_slower_than_the_timeout_is_not_blamed_on_a_fault():
    with pytest.raises(UsageError, match=r"within 50ms\. The check needs a longer timeout"):
        check_trajectory(lambda _: Slow(5), "tcp://127.0.0.1:1", steps=1, timeout=0.05)


def test_nan_equals_nan_and_info_is_not_compared():
    def value():
        return {"a": np.array([np.nan, 1]), "b": (float("nan"), np.float32("nan"), "text")}

    # This objection comes only after the two runs were found equal.
    with pytest.raises(UsageError, match="nothing reached the proxy"):
        compare(value(), value())


class Counter(socketserver.BaseRequestHandler):
    def handle(self):
        for count, _ in enumerate(iter(lambda: self.request.recv(1), b"")):
            self.request.sendall(b"%04d" % count)


class ReadsOnce(Shows):
    """Takes whatever one `recv` gives for the whole reply."""

    def __init__(self, url):
        super().__init__(b"")
        self.connection = socket.create_connection(("127.0.0.1", urlsplit(url).port))
        self.close = self.connection.close

    def step(self, action):
        self.connection.sendall(b"s")
        return self.connection.recv(4), 0.0, False, False, {}


def test_a_protocol_that_is_not_http_is_broken_by_offset():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Counter) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            found = mismatch(
                ReadsOnce, f"tcp://127.0.0.1:{server.server_address[1]}", may_raise=OSError
            )
        finally:
            server.shutdown()
    assert len(found.schedule) == 1
    assert "returned observation = b'" in str(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"make_env": "CartPole-v1"}, "a function from a URL"),
        ({"upstream": "ftp://127.0.0.1"}, "ftp://"),
        ({"steps": 0}, "steps: 0 is not"),
        ({"timeout": "soon"}, "not a duration"),
        ({"schedule": []}, "the schedule is empty"),
        ({"schedule": "kill"}, "only network faults"),
        ({"schedule": faults("kill")}, "only network faults"),
        ({"schedule": ["resett"]}, "did you mean 'reset'"),
    ],
)
def test_bad_arguments_are_named(env_server, options, message):
    with pytest.raises(UsageError, match=message):
        check_trajectory(**{"make_env": naive, "upstream": env_server.url, **options})
