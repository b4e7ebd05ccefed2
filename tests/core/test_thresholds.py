"""The tuned numbers that no other story decides by, each with a script on either side of it."""

import pytest

from harness.core.judge import control as controls
from harness.core.judge import verdict
from tests.core.stories import Script, statuses


@pytest.fixture(scope="module")
def steady():
    return Script().train(30)


def repeating(story, seconds, in_a_row):
    """The same observation comes so many times in a row, again and again."""
    for poll in range(4 * seconds):
        story.add("repeats", runner="runner", env="1", looks=1 + poll % in_a_row).train(0.25)
    return story


@pytest.mark.parametrize(
    ("usual", "now", "status"),
    [(2, 8, "passed"), (2, 999, "failed"), (9, 999, "failed"), (14, 999, "not checked")],
)
def test_observations_are_stuck_only_beyond_what_an_env_does_by_itself(usual, now, status):
    story = Script(repeating(Script(), 30, usual)).train(1).kill().start()

    assert statuses(repeating(story, 40, now).result)["observations"] == status


@pytest.mark.parametrize(("seconds", "outcome"), [(6, "crashed"), (7, "recovered")])
def test_a_script_may_end_a_little_sooner_than_its_control(seconds, outcome):
    story = Script(Script().train(10).exit()).train(1).kill().start().train(seconds)

    assert story.exit().verdict == outcome


@pytest.mark.parametrize(("rest", "outcome"), [(3.5, "crashed"), (5, "recovered")])
def test_or_take_far_fewer_steps_in_about_the_same_time(rest, outcome):
    story = Script(Script().train(10).exit()).train(1).kill().start().rest(rest).train(3)

    assert story.exit().verdict == outcome


@pytest.mark.parametrize(("alone", "outcome"), [(0.75, "recovered"), (1.5, "degraded")])
def test_a_helper_that_dies_as_the_script_winds_up_is_no_loss(alone, outcome):
    story = Script(Script().begin("log").train(6).exit()).begin("log").train(1).kill().start()

    assert story.train(5 - alone).finish("log").train(alone).exit().verdict == outcome


@pytest.mark.parametrize(
    ("field", "each_leaves", "status"),
    [("memory", 20, "passed"), ("memory", 45, "warning"), ("descriptors", 1, "passed")],
)
def test_a_restart_may_leave_a_little_behind(field, each_leaves, status):
    def holding(story, seconds, kills):
        held = {"processes": 3, "descriptors": 10, "memory": 90, "files": 0}
        held[field] += kills * each_leaves
        for _ in range(seconds):
            story.add("holdings", **held).train(1)
        return story

    story = holding(Script(holding(Script(), 20, 0), "kill:times=3"), 1, 0)
    for kills in (1, 2, 3):
        holding(story.kill().start(), 1, kills)

    assert statuses(holding(story, 15, 3).result)["leaks"] == status


def test_a_loop_shows_though_each_death_is_recorded_after_the_next_start(steady):
    story = Script(steady).train(1).kill()
    for _ in range(40):
        story.start(age=0.04).train(1).stop()

    assert "is in a loop" in story.result.reason


@pytest.mark.parametrize(("slower", "waited"), [(5, 150), (20, 170)])
def test_a_slow_run_is_given_up_in_the_end(steady, slower, waited):
    story = Script(steady, "kill:at=999999")
    story.working = dict.fromkeys(story.working, 20 // slower)

    assert story.train(200).result.seconds == pytest.approx(waited, abs=2)


@pytest.mark.parametrize(("seconds", "has_no_env"), [(15, False), (25, True)])
def test_a_script_with_an_env_may_first_learn_from_data(seconds, has_no_env):
    story = Script(workers=0).add("imported", packages=["gymnasium"]).learning("well")

    assert controls.has_only_updates(story.train(seconds).evidence) is has_no_env


@pytest.mark.parametrize(("seconds", "outcome"), [(1, None), (2, "passed")])
def test_a_control_waits_for_one_more_worker(seconds, outcome):
    story = Script().train(1).start("runner3").train(seconds)

    judgement = verdict.decide(story.evidence, story.t)

    assert (judgement and judgement.verdict) == outcome


@pytest.mark.parametrize(("restart", "outcome"), [(50, "recovered"), (90, "stalled")])
def test_a_start_that_was_struck_before_it_could_be_timed_gets_a_minute(steady, restart, outcome):
    story = Script(steady, "kill:on=create", workers=1).kill().train(restart)

    assert story.start().start("runner2").train(15).verdict == outcome
