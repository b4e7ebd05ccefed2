"""A call into the env fails or never returns, while its runner's process lives on."""

import pytest

from faults.logs import log_of
from faults.stacks import OLD_API_STACK, needs_ray_2

pytestmark = pytest.mark.rllib

FAILURES = pytest.mark.parametrize(
    ("scenario", "cause"), [("raise", "worker-exception"), ("low-memory", "out-of-memory")]
)
SHORT_TIMEOUTS = {
    "sample_timeout_s": 2,
    "env_runner_health_probe_timeout_s": 1,
    # The old API stack also waits for a silent runner's metrics, a minute by default.
    **({"metrics_episode_collection_timeout_s": 1} if OLD_API_STACK else {}),
}


@needs_ray_2
@FAILURES
def test_restarting_the_env_spares_the_runner(training_check, scenario, cause):
    run = training_check(scenario=scenario, profile="recommended")

    # The old API stack logs an error's first argument, and so fails on a MemoryError with none.
    spared = not (OLD_API_STACK and scenario == "low-memory")
    assert (run.verdict, run.cause, run.restarts) == ("recovered", cause, 0 if spared else 1)
    assert spared or "logger.exception(e.args[0])" in log_of(run)


@FAILURES
def test_the_cause_is_found_though_rllib_loses_it(training_check, scenario, cause):
    run = training_check(scenario=scenario, profile="no-recovery")

    assert (run.verdict, run.cause) == ("crashed", cause)


@needs_ray_2
def test_a_blocked_runner_is_never_replaced(training_check):
    run = training_check(
        scenario="block", profile="rllib-defaults", settings=SHORT_TIMEOUTS, deadline="16s"
    )

    assert (run.verdict, run.cause, run.restarts) == ("degraded", "worker-hang", 0)
    assert run.counters["healthy_runners"] == 2, "RLlib itself sees nothing wrong"


def test_a_block_that_ends_does_no_harm(training_check):
    run = training_check("block:at=10,after=iteration,for=1s", profile="no-recovery")

    assert run.verdict == "recovered"
    assert run.recovery_seconds >= 1
