"""Each kind of trouble that a user's own script can have, beside its healthy twin."""

import pytest

from harness.core.judge import next_step
from harness.core.judge.checks import CHECKS
from tests.core.stories import Script, statuses


@pytest.fixture(scope="module")
def steady():
    return Script().begin("learn").train(40)


def killed(control, **options):
    return Script(control, **options).begin("learn").train(1).kill()


def test_a_recovery_must_hold_for_ten_seconds_and_says_what_was_not_checked(steady):
    story = killed(steady).start().train(9)
    assert story.verdict is None
    assert story.train(2).verdict == "recovered"
    assert statuses(story.result).keys() == CHECKS.keys()
    assert statuses(story.result)["learning"] == "not checked"


def test_trouble_that_comes_within_the_hold_counts(steady):
    assert killed(steady).start().train(8).exit(1).verdict == "crashed"
    assert killed(steady).start().train(8).stop("runner2").train(40).verdict == "degraded"
    assert killed(steady).start().train(8).rest(40).verdict == "stalled"
    assert killed(steady, hold=30).start().train(25).exit(1).verdict == "crashed"


@pytest.mark.parametrize("how", ["died", "left"])
@pytest.mark.parametrize("lasts", [0.5, 7])
def test_a_worker_that_ends_again_and_again_is_in_a_loop(steady, how, lasts):
    story = killed(steady)
    for _ in range(round(60 / lasts)):
        story.start().train(lasts).stop(how=how)
    assert story.verdict == "degraded"
    assert "loop" in story.result.reason


def test_a_worker_that_gets_going_at_its_fourth_try_is_not(steady):
    story = killed(steady)
    for _ in range(3):
        story.start().train(2).stop()
    assert story.start().train(30).verdict == "recovered"


def test_a_driver_that_dies_is_followed_to_its_successor(steady):
    def story():
        return killed(steady).stop("runner2", "dismissed").finish("driver").rest(3).begin("driver")

    assert story().start().start("runner2").train(30).result.missing_evidence == ["learning"]
    assert story().finish("driver", "left").exit().verdict == "crashed"
    again = story().start().train(1).stop().finish("driver").rest(40)
    assert (again.verdict, "loop" in again.result.reason) == ("crashed", True)


def test_a_driver_that_exits_at_each_restart_with_no_traceback_is_in_a_loop_too(steady):
    story = killed(steady).stop("runner2", "dismissed").finish("driver", "left")
    for _ in range(20):
        story.begin("driver").rest(1).finish("driver", "left")

    assert (story.verdict, "loop" in story.result.reason) == ("crashed", True)


def test_an_exit_with_status_0_is_a_crash_only_if_it_comes_early():
    control = Script().train(6).exit()

    assert Script(control).train(1).kill().start().train(1).exit().verdict == "crashed"
    assert Script(control).train(1).kill().start().train(5).exit().verdict == "recovered"
    by_the_clock = Script(control).train(1).kill().rest(3).start().train(2).exit()
    assert by_the_clock.verdict == "recovered"


def test_giving_up_late_is_told_by_the_code_that_goes_on_stepping():
    control = Script(workers=1).train(10).exit()

    def story():
        return Script(control, "raise", 1).train(8).fire().add("exception", runner="runner")

    assert story().train(1).exit().verdict == "recovered"
    assert story().add("detour", runner="runner").train(1).exit().verdict == "crashed"


def test_an_early_exit_needs_a_control_that_goes_well_past_it():
    story = Script(Script().train(5)).train(1).kill().start().train(4).exit()
    reach = next_step.of(story.evidence)

    assert reach.steps >= 1.5 * story.evidence.runners["runner"].steps.total


def test_a_lost_worker_is_missed_though_the_controls_workers_finish_one_by_one():
    control = Script().train(6).stop("runner", "left").train(9).exit()

    assert Script(control).train(1).kill().train(14).exit().verdict == "degraded"
    assert Script(control).train(1).kill().start().train(14).exit().verdict == "recovered"


def recycle(story, seconds):
    for _ in range(seconds):
        for name in list(story.working):
            story.train(0.5).stop(name, "left").start(name)
    return story


def test_a_pool_that_recycles_its_workers_cannot_hide_a_lost_one():
    control = recycle(Script(), 40)

    assert recycle(Script(control).train(1).kill().start(), 40).verdict == "recovered"
    story = Script(control).train(1).kill()
    # Each new worker takes the name that has been free the longest, so both names go on stepping.
    for old, new in [("runner2", "runner"), ("runner", "runner2")] * 40:
        story.train(0.5).stop(old, "left").start(new)
    assert story.verdict == "degraded"


def test_nor_can_one_that_is_slow_to_replace_those_that_retire():
    def slowly(story, rounds):
        for name in list(story.working) * rounds:
            story.train(1).stop(name, "left").train(1).start(name)
        return story

    control = slowly(Script(workers=3), 8)

    assert slowly(Script(control, workers=3).train(1).kill().start(), 8).verdict == "recovered"
    assert slowly(Script(control, workers=3).train(1).kill(), 12).verdict == "degraded"


def test_nor_a_control_that_ends_while_its_next_workers_are_starting():
    control = Script().train(10.5).stop("runner", "left").stop("runner2", "left").train(1.5)
    control.start(age=1.4).train(0.25)

    assert Script(control).train(1).kill().train(40).verdict == "degraded"


def test_a_pool_that_shrinks_by_design_is_held_to_its_smaller_size():
    control = Script(workers=3).train(3).stop("runner3", "left").train(40)

    def story():
        return Script(control, workers=3).train(1).kill()

    assert story().start().train(2).stop("runner3", "dismissed").train(40).verdict == "recovered"
    assert story().train(2).stop("runner3", "dismissed").train(40).verdict == "degraded"


@pytest.mark.parametrize(("how", "asleep"), [("died", ()), ("left", ()), (None, ["learn"])])
def test_a_learner_that_dies_leaves_or_hangs_is_missed(steady, how, asleep):
    story = killed(steady).start()
    story = story.finish("learn", how) if how else story
    assert story.train(40, asleep).verdict == "degraded"
    assert story.result.reason.startswith("learn")


def test_a_learner_that_is_started_again_is_not(steady):
    assert killed(steady).start().finish("learn").begin("learn").train(40).verdict == "recovered"


def test_a_driver_that_never_runs_again_has_stalled_unless_it_never_did(steady):
    assert killed(steady).start().train(40, asleep=["driver"]).verdict == "stalled"
    waiting = Script().begin("learn").train(40, asleep=["driver"])
    assert killed(waiting).start().train(40, asleep=["driver"]).verdict == "recovered"
    frozen = Script(waiting, "freeze:target=driver").begin("learn").fire(runner=None, pids=[1])
    assert frozen.train(40, asleep=["driver"]).verdict == "stalled"


def test_one_runner_that_is_much_slower_for_good_is_degraded(steady):
    assert killed(steady).start(pace=1).train(40).verdict == "degraded"
    assert killed(steady).start(pace=12).train(40).verdict == "recovered"


def test_but_not_if_all_wait_for_a_processor(steady):
    def story(waited):
        slowed = killed(steady).start(pace=4)
        slowed.working["runner2"] = 4
        return slowed.train(40, waited=waited)

    assert story(waited=0.0).verdict == "degraded"
    busy = story(waited=0.4)
    assert (busy.verdict, statuses(busy.result)["pace"]) == ("recovered", "not checked")


def test_load_does_not_excuse_one_slow_runner_beside_a_quick_one(steady):
    assert killed(steady).start(pace=1).train(40, waited=0.4).verdict == "degraded"


def test_a_pause_that_the_control_has_too_is_no_stall():
    def cycles(story):
        return story.rest(20).train(2).rest(20).train(2).rest(20).train(2)

    control = cycles(Script().train(2))

    assert cycles(Script(control).train(1).kill().start().train(1)).verdict == "recovered"
    assert Script(control).train(1).kill().start().train(1).rest(99).verdict == "stalled"


def test_steps_lost_are_a_figure_only_where_they_are_known(steady):
    def result(handed):
        story = Script(steady).begin("learn").train(5, handed=handed)
        return story.fire(unsent=99).stop(unsent=99).start().train(20).result

    assert (result(True).steps_lost, result(True).steps_lost_reason) == (99, None)
    assert (result(False).steps_lost, result(False).steps_lost_range) == (None, [0, 800])
    assert "not seen" in result(False).steps_lost_reason


def test_a_comparison_that_begins_in_the_controls_start_up_hides_no_lost_worker():
    control = Script().train(6).start("runner3").train(1).rest(9).train(2)
    story = Script(control).train(2).kill().start("runner3")

    assert story.train(60).verdict == "degraded"


@pytest.mark.parametrize(("replacement", "verdict"), [(False, "degraded"), (True, "recovered")])
def test_a_control_that_was_slow_to_start_its_workers_hides_no_lost_one(replacement, verdict):
    control = Script().train(40).start("runner3").train(20)
    story = Script(control, workers=3).train(2).kill()

    assert (story.start() if replacement else story).train(30).verdict == verdict


def test_a_run_that_is_slow_to_start_its_workers_is_given_the_time():
    story = Script(Script(workers=4).train(60), workers=2).train(2).kill().start()

    story.train(12).start("runner3").train(6).start("runner4")

    assert story.train(30).verdict == "recovered"
