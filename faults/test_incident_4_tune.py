"""Incident 4 in its own shape: Tune, population-based training, DQN, TensorFlow and Ray 1.12.

That RLlib cannot restart a worker. What it has is Tune's `max_failures`, which starts the whole
trial again from its last checkpoint. `test_incident_4_windows.py` has the links on Windows Python.
"""

import sys
from pathlib import Path

import pytest

from faults.logs import log_of
from faults.stacks import RAY

SCRIPT = Path(__file__).with_name("pbt_dqn.py")
MID_SAMPLE = "at=25,after=iteration"


pytestmark = [
    pytest.mark.rllib,
    pytest.mark.timeout(2400),
    pytest.mark.skipif(not RAY.startswith("1."), reason="needs Ray 1.12: tox -e rllib-legacy"),
]


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    """The same for every test, so that they share their fault-free controls."""
    return [sys.executable, SCRIPT, tmp_path_factory.mktemp("tune")]


@pytest.mark.parametrize(("max_failures", "verdict"), [(0, "crashed"), (2, "recovered")])
@pytest.mark.parametrize(
    ("kind", "cause"), [("access-violation", "access-violation"), ("low-memory", "out-of-memory")]
)
def test_a_trial_outlives_its_worker_only_with_max_failures(
    training_check, command, kind, cause, max_failures, verdict
):
    settings = {"max_failures": max_failures}
    # A trial starts again while the other trains, so more slowly than it first did.
    run = training_check(f"{kind}:{MID_SAMPLE}", command=command, settings=settings, deadline="10m")

    assert run.settings["max_failures"] == max_failures
    assert (run.verdict, run.cause) == (verdict, cause)


def test_max_failures_does_not_help_once_the_agent_has_died(training_check, command):
    run = training_check(scenario="agent-death", command=command, settings={"max_failures": 2})

    log = log_of(run)
    assert "The raylet exited immediately because the Ray agent failed" in log
    assert (run.verdict, run.cause) == ("crashed", "node-death")
