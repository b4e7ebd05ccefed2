"""What a run is said to wait for, and what is said when a fault never fires."""

import pytest

from harness.core.judge import awaited, verdict
from harness.report import exploration
from tests.core.stories import Script


@pytest.fixture(scope="module")
def control():
    return Script().train(40)


def test_each_phase_names_what_it_waits_for_and_how_long(control):
    story = Script(control, deadline=20)

    def now():
        words, until = awaited.of(story.evidence, story.t)
        return words.rpartition("; ")[2], round(until - story.t)

    assert now() == ("waiting for the first env step or update", 600)
    story.train(5)
    assert now() == ("waiting for the fault to fire", 15)
    story.kill().train(3)
    assert now() == ("waiting for training to come back", 17)
    story.start().train(4)
    assert now() == ("watching that it lasts", 6)


def test_training_that_stopped_again_is_not_said_to_be_back(control):
    story = Script(control, deadline=20).train(5).kill().start().train(2)

    words, until = awaited.of(story.evidence, story.t + 8)

    assert words == "training went on, then stopped; waiting for it to come back"
    assert round(until - story.t) == 18


def test_the_cost_of_a_lasting_loss_says_how_long_was_waited(control):
    result = Script(control, deadline=20).train(5).kill().train(30).result

    assert result.verdict == "degraded"
    assert "unless a watchdog of yours takes over 20 s" in exploration.cost_of(result)


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("kill:at=999", "the runner took 160 steps; lower `at`"),
        ("kill:at=999,target=driver", "the runners took 320 steps; lower `at`"),
        ("kill:target=runner5", "there is no runner5, only runner, runner2"),
        ("kill:after=save", "no save was seen in 320 steps; save sooner"),
        ("kill:after=1m", "training took 320 steps, all before that time; lower `after`"),
        ("kill:target=learner", "no update was seen in 320 steps; see that the script makes one"),
    ],
)
def test_a_fault_that_never_fired_says_what_was_seen_instead(control, fault, said):
    result = Script(control, fault).train(2).exit().result

    assert result.reason == f"the script ended before any fault fired: {said}"


def test_a_tuner_that_was_to_raise_is_not_told_to_lower_the_step(control):
    result = (
        Script(control, "raise:target=driver").add("tune", max_failures=0).train(2).exit().result
    )

    assert result.reason.endswith("makes no call to strike in; aim at a runner")


def test_a_control_whose_runners_have_all_raised_is_not_waited_for():
    story = Script(reach={"seconds": 30}).train(2)
    for name in ("runner", "runner2"):
        story.stop(name, summary="ValueError: no")

    soon, later = (verdict.decide(story.evidence, story.t + wait) for wait in (0.5, 60))

    assert soon is None
    assert later.reason == "every runner died, the last of ValueError: no"


@pytest.mark.parametrize(("replaced", "outcome"), [(False, "inconclusive"), (True, "passed")])
def test_a_control_that_ends_well_but_lost_a_worker_is_no_baseline(replaced, outcome):
    story = Script().train(2).stop("runner2", summary="KeyError: a bug of the script's own")
    story = story.start("runner2") if replaced else story

    judgement = verdict.decide(story.train(2).exit().evidence, story.t)

    assert judgement.verdict == outcome
    assert ("runner2 failed, and was not replaced" in judgement.reason) != replaced


def test_a_slow_run_may_come_as_far_as_its_control_before_it_is_given_up(control):
    def after(seconds, **options):
        story = Script(control, "kill:at=999999", **options)
        story.working = dict.fromkeys(story.working, 10)
        return story.train(seconds).verdict

    assert (after(75), after(85), after(25, deadline=20)) == (None, "inconclusive", "inconclusive")
