"""The search for a remedy, against workloads whose answers are given."""

import attrs
import pytest

from harness.core.plan import Plan
from harness.frameworks.rllib import remedies
from harness.run import stored
from harness.run.client.advice import advised
from harness.run.recorder import Recorder

RESTART, SUB_ENVS = "restart_failed_env_runners", "restart_failed_sub_environments"
THEIRS = {RESTART: False, SUB_ENVS: False, "sample_timeout_s": 60}


@pytest.fixture
def advice_for(tmp_path):
    def advise(recovers, verdict="crashed", cause="worker-exception"):
        plan = Plan.of(name="story", faults=["raise"])
        recorder = Recorder(tmp_path, plan)
        recorder.close()
        failed = attrs.evolve(stored.load(tmp_path), verdict=verdict, cause=cause, settings=THEIRS)

        def run(changed):
            worked = recovers(changed.workload.settings, changed.workload.guard)
            return (
                attrs.evolve(failed, verdict="recovered", recovery_seconds=2) if worked else failed
            )

        return advised(plan, failed, run).advice

    return advise


def test_a_guess_that_fails_is_not_offered(advice_for):
    advice = advice_for(lambda settings, guard: RESTART in settings)

    assert (advice["set"], advice["recovery_seconds"]) == ({RESTART: True}, 2)
    assert [tried["verdict"] for tried in advice["tried"]] == ["crashed", "recovered"]


def test_settings_that_help_only_together_are_pared_down_to_those(advice_for):
    advice = advice_for(lambda settings, guard: {RESTART, "sample_timeout_s"} <= set(settings))

    assert set(advice["set"]) == {RESTART, "sample_timeout_s"}


def test_the_guard_comes_last(advice_for):
    advice = advice_for(lambda settings, guard: guard, "degraded", "worker-hang")

    assert (advice["set"], advice["guard"]) == ({}, True)
    assert "guard(config)" in advice["snippet"]
    assert not advice["tried"][0]["guard"]


def test_when_nothing_helps_there_is_no_snippet(advice_for):
    advice = advice_for(lambda settings, guard: False, cause="connection-reset")

    assert advice["snippet"] is None
    assert "RemoteEnv" in advice["instead"]


def test_a_snippet_is_in_the_words_of_its_version():
    change = {"max_failures": 3, "ignore_env_runner_failures": True}

    assert remedies.snippet(change, False, "1.12.0").splitlines() == [
        "tune.run(..., max_failures=3)",
        'config["ignore_worker_failures"] = True',
    ]
    assert "FailureConfig(max_failures=3)" in remedies.snippet(change, False, "2.61.0")
