"""The state machine of a run, and the one window that it gives to every check."""

import pytest

from harness.core.judge.case import Case
from harness.core.judge.phases import Phase
from harness.core.timing import timing_of
from tests.core.stories import Script


@pytest.fixture(scope="module")
def control():
    return Script().begin("learn").train(60)


def phase_of(story):
    evidence = story.evidence
    return Case.of(evidence, evidence.trainers["script"], story.t, timing_of(evidence)).status.phase


def test_a_run_is_struck_then_back_then_held(control):
    story = Script(control).begin("learn").train(1).kill()

    assert phase_of(story.train(2)) is Phase.STRUCK
    assert phase_of(story.start().train(9)) is Phase.BACK
    assert phase_of(story.train(2)) is Phase.HELD


def test_a_setback_starts_it_over_and_the_deadline_ends_it(control):
    story = Script(control, deadline=20).begin("learn").train(1).kill().start().train(5)

    assert phase_of(story.stop("runner2").train(19)) is Phase.STRUCK
    assert phase_of(story.train(2)) is Phase.EXPIRED


def test_the_deadline_does_not_forgive_a_learner_that_was_missed_until_then(control):
    """It last ran inside the final window, but before the stretch that the hold ended with."""
    story = Script(control, deadline=11, hold=10).begin("learn").train(1).kill().start()

    story.train(6).finish("learn", "left").train(30)

    assert (story.verdict, story.result.reason[:15]) == ("degraded", "learn has ended")


def test_with_no_env_a_stall_is_told_in_updates(control):
    story = Script(control, progress="updates").begin("learn").train(1).fire().rest(40)

    assert story.result.reason.startswith("no update was made in the last")


def ranks(control, fault):
    story = Script(control, fault, workers=0)
    for rank, name in enumerate(("runner", "runner2")):
        story.working[name] = 20
        pid = story.begin("driver").others["driver"]
        told = {"trainer": "script", "pool": "act", "pid": pid, "driver": pid, "rank": rank}
        story.add("joined", runner=name, **told)
    return story.train(1)


def test_a_rank_that_is_not_there_is_told_from_one_that_did_not_come_far_enough(control):
    def reason(fault):
        return ranks(control, fault).exit().result.reason

    assert reason("kill:target=rank5").endswith("rank5 was not seen to train, only rank0, rank1")
    assert reason("kill:target=rank1,at=999").endswith("lower `at`")


def test_a_driver_that_dies_is_named_with_its_rank(control):
    story = ranks(control, "kill:target=rank1").fire(runner="runner2")
    story.add("finished", life=2, how="dismissed").finish("driver").exit()

    assert story.result.reason == "the driver of rank 1 (pid 3) died"
