"""What restarts leave behind."""

import pytest

from tests.core.stories import Script


def holding(story, seconds, descriptors):
    for _ in range(seconds):
        story.add("holdings", processes=3, descriptors=descriptors, memory=90, files=0).train(1)
    return story


def leaks_after(kills, each_leaves, first_costs=0):
    story = holding(Script(holding(Script(), 40, 10), f"kill:times={kills}"), 2, 10)
    for kill in range(1, kills + 1):
        holding(story.kill().start(), 1, 10 + first_costs + kill * each_leaves)
    result = holding(story, 30, 10 + first_costs + kills * each_leaves).result
    assert result.verdict == "recovered"
    return next(check for check in result.checks if check["name"] == "leaks")


@pytest.mark.parametrize(("each_leaves", "status"), [(2, "warning"), (0, "passed")])
def test_three_restarts_show_a_leak(each_leaves, status):
    assert leaks_after(3, each_leaves)["status"] == status


def test_what_only_the_first_restart_costs_is_no_leak():
    assert leaks_after(3, 0, first_costs=18)["status"] == "passed"


def test_one_restart_can_only_raise_a_suspicion():
    leaky, clean = leaks_after(1, 2), leaks_after(1, 0)

    assert (leaky["status"], clean["status"]) == ("not checked", "not applicable")
    assert leaky["suspected"] == "12 open descriptors, where the control has 10"
    assert "suspected" not in clean


def test_a_command_that_was_started_again_is_suspected_of_nothing():
    story = holding(Script(holding(Script(), 40, 10), restart=1), 2, 10)
    story.kill().add("launched", after="SIGKILL").start()

    result = holding(story, 30, 12).result

    assert result.verdict == "recovered"
    assert not any("suspected" in check for check in result.checks)
