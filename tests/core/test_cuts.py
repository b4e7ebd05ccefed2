"""What the file that a fault has cut means for the verdict."""

import pytest

from tests.core.test_resumes import Learner, struck


@pytest.fixture(scope="module")
def control():
    return Learner().learn(40)


def test_the_file_that_was_cut_is_named_and_not_the_whole_one_that_was_read(control):
    story = struck(control)
    for name in ("model", "rng"):
        story.add("writing", save="torn", path=f"/run/20/{name}", pid=story.pid)
    story.add("cut", path="/run/20/rng").kill().finish("driver")

    story.add("launched", after="SIGKILL").begin("driver")
    result = story.add("loading", path="/run/20/model", pid=2).exit(1).result

    assert (result.verdict, "/run/20/rng was left torn" in result.reason) == ("crashed", True)


@pytest.mark.parametrize(("unread", "verdict"), [(True, "inconclusive"), (False, "recovered")])
def test_to_survive_a_torn_file_counts_only_if_a_restart_reads_its_kind(control, unread, verdict):
    story = struck(control, fault="kill:on=save").save("/run/other.pt", whole=False)

    story.add("cut", path="/run/other.pt", unread=unread).restart(16)

    assert story.learn(20).verdict == verdict


@pytest.mark.parametrize(("unsynced", "verdict"), [(True, "recovered"), (False, "regressed")])
def test_a_checkpoint_that_a_power_cut_has_emptied_may_be_passed_over(control, unsynced, verdict):
    story = struck(control)
    if unsynced:
        story.add("cut", path="/run/16.pt", unsynced=True)

    assert story.restart(8).learn(20).verdict == verdict


def test_a_library_that_died_in_its_draft_has_left_the_checkpoint_whole(control):
    story = struck(control).save("/run/16.pt", whole=False)

    result = (
        story.add("cut", path="/run/.draft", untouched=["/run/16.pt"]).restart(16).learn(20).result
    )

    [check] = [check for check in result.checks if check["name"] == "checkpoint"]
    assert (result.verdict, check["reason"]) == ("recovered", "no torn checkpoint was read")
