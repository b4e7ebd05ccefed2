"""Updates that stop, change nothing, or leave weights that are not finite."""

import pytest

from tests.core.stories import Script, statuses


def recovering(control):
    return Script(control).learning("well").train(1).kill().start()


@pytest.mark.parametrize(
    ("how", "verdict"),
    [("well", "recovered"), (None, "stalled"), ("in vain", "stalled"), ("nan", "corrupted")],
)
def test_steps_that_go_on_are_not_enough(how, verdict):
    control = Script().learning("well").train(40)

    assert recovering(control).train(3).learning(how).train(40).verdict == verdict


def test_a_warm_up_that_the_control_has_too_is_waited_for():
    control = Script().train(8).learning("well").train(40)
    story = recovering(control).learning(None).train(13)

    assert story.verdict is None
    assert story.learning("well").train(2).verdict == "recovered"
    checks = statuses(story.result)
    assert checks["updates"] == checks["weights"] == "passed"


def test_weights_that_are_mended_are_not_corrupt():
    control = Script().learning("well").train(40)

    story = recovering(control).learning("nan").train(2).learning("well").train(20)

    assert story.verdict == "recovered"


def test_weights_that_go_bad_at_the_fault_are_corrupt_whatever_the_control_began_with():
    story = recovering(Script().learning("nan").train(40)).learning("nan").train(40)

    assert story.verdict == "corrupted"


def test_weights_that_go_bad_with_no_fault_too_are_not_checked():
    control = Script().learning("well").train(2).learning("nan").train(40)
    story = recovering(control).learning("nan").train(40)

    assert (story.verdict, statuses(story.result)["weights"]) == ("recovered", "not checked")


@pytest.mark.parametrize("how", [None, "in vain"])
def test_what_the_control_does_too_is_not_checked(how):
    story = recovering(Script().learning(how).train(40)).learning(how).train(40)

    assert story.verdict == "recovered"
    assert statuses(story.result)["updates"] == "not checked"


@pytest.mark.parametrize(
    ("in_the_control", "after_the_fault", "verdict"),
    [(40, 40, "recovered"), (40, 0, "stalled"), (5, 0, "recovered")],
)
def test_each_optimizer_has_to_go_on_as_in_the_control(in_the_control, after_the_fault, verdict):
    def train(story, seconds_of_the_actor):
        for second in range(40):
            if second < seconds_of_the_actor:
                story.show("sample", {"weights": {"digest": str(story.t)}}, "actor")
            story.train(1)
        return story

    control = train(Script().learning("well"), in_the_control)

    assert train(recovering(control), after_the_fault).verdict == verdict


def test_a_healthy_second_optimizer_does_not_hide_the_first():
    control = Script().learning("well").train(40)
    story = Script(control, hold=0.1).learning("well").train(1).fire().learning(None)

    for _ in range(100):
        story.show("next", {"weights": {"digest": "nan", "finite": False}})
        story.show("sample", {"weights": {"digest": str(story.t)}}, "second")
        story.add("updates", counts={1: 2}).train(0.25).rest(0.75)

    assert story.verdict == "corrupted"
