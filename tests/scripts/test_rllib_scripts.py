"""A user's own RLlib scripts. Each test combines several features, as a run is dear."""

import importlib.util
import socket
import sys

import pytest

from harness.core.errors import UsageError
from harness.frameworks.rllib import workload
from harness.system import native

pytestmark = [
    pytest.mark.rllib,
    pytest.mark.skipif(bool(workload.missing()), reason="Ray, or a framework, is not installed"),
]
OLD = (workload.ray_version() or "").startswith("1.")
ray1 = pytest.mark.skipif(not OLD, reason="this script is for Ray 1")
ray2 = pytest.mark.skipif(OLD, reason="this script is for Ray 2")

KILL = "kill:at=5,after=iteration"
RAISE = "raise:at=5,after=iteration"
NO_DELAY = {"delay_between_env_runner_restarts_s": 0}


@pytest.fixture
def check(training_check, script, tmp_path):
    def run(*faults, flags, **options):
        algorithm, *more = flags.split()
        words = ("ray1", algorithm, tmp_path) if OLD else ("ray2", algorithm, f"--out={tmp_path}")
        options.update(command=script(*words, *more), warm=True, writable=tmp_path)
        return training_check(*faults, **options)

    return run


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """RLlib writes its results there."""
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))


@ray2
@pytest.mark.skipif(
    not OLD and not importlib.util.find_spec("torch"),
    reason="RLlib 2.51's own DQN fails to make its replay buffer on the old API stack",
)
def test_dqn_with_an_env_class_and_evaluation_keeps_its_own_settings(check):
    result = check(KILL, flags="DQN --evaluate")
    assert (result.verdict, result.restarts, result.cause) == ("recovered", 1, "worker-killed")
    assert (result.set, result.settings["delay_between_env_runner_restarts_s"]) == ({}, 60)


@ray2
@pytest.mark.skipif(
    "Wine" in native.describe_host(),
    reason="APPO's remote learner starts torch's process group, which crashes under Wine",
)
def test_appo_with_vectors_of_multi_agent_envs(check):
    result = check(RAISE, flags="APPO --env=multi-agent --vector=SYNC", settings=NO_DELAY)
    assert (result.verdict, result.restarts, result.cause) == ("recovered", 1, "worker-exception")


@ray2
@pytest.mark.parametrize(("max_failures", "verdict"), [(0, "crashed"), (1, "regressed")])
def test_tune_starts_a_failed_trial_again_only_if_allowed(check, max_failures, verdict):
    """With none left, Tune's script exits 0 all the same. It keeps no checkpoint."""
    result = check(KILL, flags=f"PPO --env=registered --tune={max_failures}", profile="no-recovery")
    assert (result.verdict, result.settings["max_failures"]) == (verdict, max_failures)


@ray2
def test_the_guard_in_a_tune_script_keeps_its_callbacks_and_fails_loudly(check, tmp_path):
    """Without it, Tune would count off its iterations on no samples, and report success."""
    faults = KILL, "raise:on=create,after=kill,times=always"
    flags = "PPO --runners=1 --tune=0 --iterations=20 --guard=3"
    result = check(*faults, flags=flags, settings=NO_DELAY)
    assert result.verdict == "crashed"
    assert "NoSamplesError: training got no samples for" in result.reason
    assert "env runner 1 failed to start (RuntimeError: rl-harness made" in result.reason
    assert (tmp_path / "callback-ran").exists()


@ray1
def test_old_dqn_with_multi_agent_envs_and_evaluation_crashes(check):
    result = check(RAISE, flags="DQN")
    assert (result.verdict, result.cause) == ("crashed", "worker-exception")


@ray1
def test_old_impala_goes_on_without_a_runner_if_told_to(check):
    result = check(KILL, flags="IMPALA", settings={"ignore_env_runner_failures": True})
    assert result.verdict == "degraded"


@ray1
@pytest.mark.parametrize(("max_failures", "verdict"), [(0, "crashed"), (1, "regressed")])
def test_old_tune_starts_a_failed_trial_again_only_if_allowed(check, max_failures, verdict):
    assert check(KILL, flags=f"PPO {max_failures}").verdict == verdict


@ray1
def test_the_guard_says_that_it_needs_a_later_ray(check):
    with pytest.raises(ValueError, match=r"the guard needs Ray 2\.51 or later"):
        check(KILL, flags="PPO", guard=True)


@pytest.mark.parametrize("scheme", ["", "ray://"])
def test_a_script_that_asks_for_an_existing_cluster_is_refused(training_check, scheme):
    with socket.create_server(("127.0.0.1", 0)) as cluster:
        address = f"{scheme}127.0.0.1:{cluster.getsockname()[1]}"
        command = [sys.executable, "-c", f"import ray; ray.init({address!r})"]
        with pytest.raises(UsageError, match="asks for an existing Ray cluster"):
            training_check(KILL, command=command)
        cluster.setblocking(False)
        with pytest.raises(BlockingIOError):
            cluster.accept()
