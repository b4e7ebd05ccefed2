"""A run must last until Ray has noticed what it is slow to notice."""

import pytest

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.plan import Plan
from harness.core.timing import timing_of
from harness.frameworks.rllib import timeouts


def timing(fault, **settings):
    run = events.Run(Plan.of(name="story", faults=[fault]))
    evidence = Evidence.of([run, events.SetUp("trainer", settings=settings)])
    evidence.add(timeouts.allowance(evidence))
    return timing_of(evidence)


def test_the_deadline_leaves_ray_the_time_to_miss_a_node():
    runner, killed, frozen = map(timing, ["kill", "kill:target=node", "freeze:target=node"])

    # Ray 1 waits for 30 heartbeats; Ray 2 for five checks, each 3 s apart and up to 10 s long.
    assert min(killed.deadline - runner.deadline, killed.settle) > 30
    assert min(frozen.deadline - runner.deadline, frozen.settle) > 65


def test_a_gcs_that_stays_frozen_is_watched_until_ray_gives_up_on_it():
    # Measured on Ray 2.61: actors work on for seven minutes, and then every process exits.
    assert timing("freeze:target=gcs").settle > 8 * 60 > timing("freeze:target=gcs,for=2s").settle


def test_a_frozen_runner_is_waited_for_only_where_missing_it_ends_training():
    def deadline(fault, ignore):
        settings = {"restart_failed_env_runners": False, "ignore_env_runner_failures": ignore}
        return timing(fault, **settings).deadline

    assert deadline("freeze", ignore=False) > 7 * 60 > deadline("freeze", ignore=True)
    assert deadline("freeze:for=2s", ignore=False) == deadline("freeze", ignore=True)


@pytest.mark.parametrize(
    ("other", "iteration"),
    [
        ({"sync_filters_on_rollout_workers_timeout_s": 10}, 30),
        ({"metrics_episode_collection_timeout_s": 60}, 79),
    ],
)
def test_the_window_holds_an_iteration_that_waits_for_a_blocked_runner(other, iteration):
    """The iterations' lengths are those of Ray 2.61's new API stack and 2.51's old one."""
    settings = {"sample_timeout_s": 10, "env_runner_health_probe_timeout_s": 5, **other}

    assert timing("block", **settings).window > iteration


def test_a_stall_is_not_judged_before_ray_1_has_ended_a_driver_that_lost_its_raylet():
    # That takes 60 s, however quickly the run had started.
    assert timing("kill:target=raylet").deadline - timing("kill").deadline > 60


def test_rllibs_timeouts_are_waited_for_only_if_there_is_a_remote_runner():
    local, remote = (timing("block", num_env_runners=n, sample_timeout_s=60) for n in (0, 1))

    assert local.window < 15 < 120 < remote.window
    assert local.deadline < remote.deadline
