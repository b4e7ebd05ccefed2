"""A run is recovered only if what its faults put at risk was seen to be whole."""

import pytest

from harness.report import text
from tests.core.stories import Script, statuses
from tests.core.test_resumes import Learner, parts_at, struck


@pytest.fixture(scope="module")
def control():
    return Learner().learn(40)


class OtherOptimizer(Learner):
    def show(self, moment, parts, **fields):
        return super().show(moment, parts, holder="sgd" if self.pid > 1 else "adam", **fields)


def unseen_learner(control, **options):
    story = Script(Script(workers=1).train(40), workers=1, restart=1, **options).train(3)
    story.kill().finish("driver").add("launched", after="SIGKILL").begin("driver")
    return story.start().train(60)


def unknown_weights(control, **options):
    return struck(control, **options).restart(100).learn(60)


def unreadable_state(control, **options):
    return struck(control, **options).restart(16, unreadable="a meta tensor").learn(60)


def other_optimizer(control, **options):
    return OtherOptimizer(control, restart=1, **options).learn(5).restart(16).learn(60)


@pytest.mark.parametrize(
    ("story", "why"),
    [
        (unseen_learner, "call harness.record_update"),
        (unknown_weights, "match no save"),
        (unreadable_state, "could not be read: a meta tensor"),
        (other_optimizer, "another class of optimizer"),
    ],
)
def test_a_restart_owes_learning(control, story, why):
    result, allowed = story(control).result, story(control, allow_unchecked=["learning"]).result

    assert (result.verdict, result.missing_evidence) == ("inconclusive", ["learning"])
    assert why in result.reason
    assert result.reason.endswith("give --allow-unchecked learning")
    assert allowed.verdict == "recovered"
    assert any("which --allow-unchecked accepts" in line for line in text.check_lines(allowed))


def test_leaving_learning_unchecked_hides_no_loss_that_was_seen(control):
    story = struck(control, allow_unchecked=["learning"]).restart(16, parts_at(16, optimizer=0))

    assert story.learn(20).verdict == "regressed"


def test_a_lost_worker_owes_no_learning_and_what_does_not_apply_is_not_shown():
    result = Script(Script().train(40)).train(2).kill().start().train(30).result

    assert (result.verdict, result.missing_evidence) == ("recovered", [])
    assert statuses(result)["checkpoint"] == statuses(result)["data"] == "not applicable"
    assert "checkpoint" not in " ".join(text.check_lines(result))


def test_a_nan_owes_a_look_at_the_weights():
    result = Script(Script().train(40), fault="nan").train(2).fire().train(60).result

    assert (result.verdict, result.missing_evidence) == ("inconclusive", ["weights"])


def test_a_script_that_was_not_seen_to_save_is_not_called_crashed():
    story = Script(Script(workers=1).train(40), workers=1, no_save="no save was seen in 40 s")

    result = story.train(2).kill().finish("driver").exit(-9).result

    assert result.verdict == "inconclusive"
    assert result.reason.endswith("no save was seen in 40 s")
