"""What follows a run that has ended: its verdict, a longer control, or the same run again."""

import attrs
import pytest

from harness.core.history import events
from harness.core.judge import next_step
from harness.core.plan import Reach
from harness.core.timing import timing_of
from tests.core.stories import Script


def beside(story, control):
    story.evidence.add(events.Control(control.events))
    return next_step.of(story.evidence)


def test_a_control_that_went_as_far_gives_the_verdict_at_once():
    story = Script(Script().train(40)).train(1).kill().train(40)

    assert next_step.of(story.evidence).verdict == "degraded"


def test_a_shorter_one_is_made_longer_but_only_once():
    story = Script(Script().train(5)).train(1).kill().train(40)

    reach = next_step.of(story.evidence)

    assert isinstance(reach, Reach)
    assert reach.steps > story.evidence.runners["runner2"].steps.total
    assert beside(story, Script().train(6)).verdict == "degraded"


@pytest.mark.parametrize(("pause", "verdict"), [(2, "stalled"), (30, None)])
def test_a_stall_is_tried_again_if_the_longer_control_pauses_for_as_long(pause, verdict):
    story = Script(Script().train(3)).train(1).kill().start().train(5).rest(40)
    story.evidence.end.timing = attrs.asdict(timing_of(story.evidence))
    assert isinstance(next_step.of(story.evidence), Reach)

    judgement = beside(story, Script().train(6).rest(pause).train(30))

    assert (judgement and judgement.verdict) == verdict


def test_a_longer_control_that_fails_leaves_no_verdict_against_the_script():
    story = Script(Script().train(5)).train(1).kill().train(40)

    story.evidence.add(events.Obstacle("the fault-free control failed"))

    assert next_step.of(story.evidence).verdict == "inconclusive"
