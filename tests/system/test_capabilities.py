"""A capability is there only if trying it had the effect."""

import sys

import psutil
import pytest

from harness.core.errors import UsageError
from harness.core.faults import KINDS
from harness.inject import capabilities, host
from harness.inject.capabilities import missing
from harness.system import native, sockets


@pytest.fixture
def unmeasured():
    capabilities.attempt.cache_clear()
    yield
    capabilities.attempt.cache_clear()


def test_this_host_lacks_only_what_its_system_is_known_to_lack():
    """Otherwise a broken back end would turn the tests that need it into skips."""
    known = {
        "linux": set(),
        "darwin": {"low-memory", "fd-limit", "memory-pressure"},
        "win32": {"fd-limit", "memory-pressure"},
    }
    lacking = {kind: missing(kind) for kind in KINDS if missing(kind)}
    assert lacking.keys() == known[sys.platform], lacking


@pytest.mark.usefixtures("unmeasured")
@pytest.mark.parametrize(
    ("name", "function", "impostor", "reason"),
    [
        ("low-memory", "cap_memory", lambda *_: lambda: None, "not enforced"),
        ("fd-limit", "cap_descriptors", lambda _: lambda: None, "not enforced"),
        ("access-violation", "access_violation", native.kill, "instead"),
    ],
)
def test_a_fault_without_its_effect_is_missing(monkeypatch, name, function, impostor, reason):
    monkeypatch.setattr(native, function, impostor)
    assert reason in missing(name)


@pytest.mark.usefixtures("unmeasured")
def test_a_capability_is_tried_once(monkeypatch):
    killed, kill = [], native.kill
    monkeypatch.setattr(native, "kill", lambda process: (killed.append(process), kill(process)))
    assert (missing("kill"), missing("kill")) == (None, None)
    assert len(killed) == 1


@pytest.mark.usefixtures("unmeasured")
def test_a_trial_makes_its_fault_by_the_code_that_runs_use(monkeypatch):
    """So a fault that runs could not make is never said to work."""
    wrong = host.Injection(order={"order": "exit", "code": 4})
    monkeypatch.setattr(host, "strike", lambda *_: wrong)
    assert missing("exit") == "exit: the process ended with exit status 4 instead"


def test_a_typo_gets_the_nearest_name():
    with pytest.raises(UsageError, match="low-memory"):
        missing("low-memroy")


def test_sockets_are_not_listed_where_that_would_name_no_owner(monkeypatch):
    """Under Wine that takes seconds after a busy test, and the proxy stands still meanwhile."""
    if "Wine" not in native.describe_host():
        pytest.skip("needs Wine")
    monkeypatch.setattr(psutil.Process, "net_connections", lambda *_: pytest.fail("it asked"))

    assert capabilities.missing("socket-owner")
    assert not sockets.serves_on(psutil.Process(), 1)
