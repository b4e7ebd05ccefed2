"""`doctor` reports what it saw, and says so where a fault had no effect."""

import os
import re
import subprocess
import sys

import pytest

from harness.core.faults import KINDS
from harness.files import protection
from harness.inject import rehearsal
from harness.inject.capabilities import missing
from harness.inject.proxy import FaultProxy
from harness.system import Unsupported, native


@pytest.fixture(scope="module")
def output():
    # Nothing listens on port 1, so a request that obeyed this would fail.
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    environment["http_proxy"] = "http://127.0.0.1:1"
    command = [sys.executable, "-m", "harness", "doctor"]
    done = subprocess.run(command, env=environment, capture_output=True, encoding="ascii")
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_every_kind_has_a_row_with_what_its_victim_saw(output):
    found = re.findall(r"^  (\S+) +(works|missing|not tried) +(.+)$", output, re.MULTILINE)
    rows = {name: (state, seen) for name, state, seen in found}
    assert output.startswith(native.describe_host())
    assert "NO_PROXY" in output
    # A power cut is modelled from the syncs of every writer.
    sees_syncs = protection.on_this_host()[0] != protection.PYTHON_WRITERS
    lacking = {*filter(missing, KINDS), *["power-cut"] * (not sees_syncs)}
    assert {kind for kind in KINDS if rows[kind][0] == "missing"} == lacking
    reset = "RemoteDisconnected" if missing("reset-with-timeout") else "ConnectionResetError"
    expected = {
        "refuse": "ConnectionError from ConnectionRefusedError",
        "reset": f"ConnectionError from {reset}",
        "abort": "ConnectionError from RemoteDisconnected",
        "truncate": "ChunkedEncodingError from IncompleteRead",
        "hang": "ReadTimeout",
        "delay": "the whole reply",
        "http-error": "HTTP 503",
        "duplicate": "the reply to the request before",
        "access-violation": native.describe_exit(native.ACCESS_VIOLATION),
    }
    assert {kind: rows[kind][1][: len(start)] for kind, start in expected.items()} == expected
    assert rows["raise"][0] == "not tried"


@pytest.mark.parametrize(
    ("kind", "impostor", "reason"),
    [
        ("abort", "delay:for=1ms", "saw nothing of it"),
        ("delay", "abort", "should stay whole"),
        ("abort", "abort:at=9", "did not fire"),
    ],
)
def test_a_fault_without_its_effect_does_not_pass(monkeypatch, kind, impostor, reason):
    inject = FaultProxy.inject
    monkeypatch.setattr(FaultProxy, "inject", lambda proxy, _: inject(proxy, impostor))
    with rehearsal.upstream() as url, pytest.raises(Unsupported, match=reason):
        rehearsal.rehearse(kind, url)
