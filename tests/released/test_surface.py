"""Programs that follow the docs of release c343384 keep working."""

import importlib.util
import json
from pathlib import Path

import pytest
import requests

from harness.core.faults import KINDS, keys_of
from tests.released.surface import arguments_of, find, flags_of

RELEASED = json.loads((Path(__file__).with_name("c343384") / "surface.json").read_bytes())


def assert_takes(now, then):
    for name, (place, required) in then.items():
        assert name in now
        assert place in (None, now[name][0]), f"{name} has moved"
        assert required or not now[name][1], f"{name} is now required"
    assert not [name for name in now.keys() - then.keys() if now[name][1]]


def name_case(path):
    """Only the legacy stack has gym, and it runs the smoke tests."""
    absent = pytest.mark.skipif(not importlib.util.find_spec("gym"), reason="it needs gym")
    return pytest.param(path, marks=[pytest.mark.smoke, absent] if "old_gym" in path else [])


@pytest.mark.parametrize("path", [name_case(path) for path in RELEASED["names"]])
def test_a_name_is_there_and_takes_what_it_took(path):
    found = find(path)

    if RELEASED["names"][path]:
        assert_takes(arguments_of(found), RELEASED["names"][path])


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_a_command_keeps_its_flags(command):
    assert set(RELEASED["flags"][command]) <= set(flags_of(command))


@pytest.mark.parametrize("kind", RELEASED["faults"])
def test_a_fault_keeps_its_keys(kind):
    assert set(RELEASED["faults"][kind]) <= set(keys_of(KINDS[kind]))


def test_the_fixtures_are_there(request, training_check):
    assert all(map(request.getfixturevalue, RELEASED["fixtures"]))
    assert_takes(arguments_of(training_check), RELEASED["training_check"])


def test_the_server_keeps_its_routes(env_server):
    def refusal(method, path):
        return session.request(method, env_server.url + path, json={}, timeout=60).text

    with requests.Session() as session:
        session.trust_env = False
        made = session.post(f"{env_server.url}/v1/envs/", json={"env_id": "CartPole-v1"})
        instance = f"/v1/envs/{made.json()['instance_id']}/"
        assert "there is no route" in refusal("GET", f"{instance}nothing/")
        # Shutting the shared server down is left to the server's own tests.
        routes = [route.split() for route in RELEASED["routes"] if "shutdown" not in route]
        for method, path in routes:
            assert "there is no route" not in refusal(method, path.replace("ID/", instance))
