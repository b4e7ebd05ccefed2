"""A runner is said to follow the learner only once it has been seen to take new weights."""

import pytest

from tests.core.stories import Script, statuses


class Actors(Script):
    """Each runner takes new weights every `period` seconds, unless it is `stale`."""

    def act(self, seconds, period, stale=()):
        for _ in range(seconds * 2):
            for name in self.working:
                self.add("acting", runner=name, weights=str(name in stale or self.t // period))
            self.train(0.5)
        return self


def replaced(period, frozen=(), **options):
    control = Actors().learning("well").act(60, period, frozen)
    return Actors(control, **options).learning("well").act(1, period, frozen).kill().start()


@pytest.mark.parametrize(("period", "hold"), [(0.5, None), (0.5, 1), (8, None), (8, 3)])
@pytest.mark.parametrize(
    ("stale", "verdict", "status"),
    [((), "recovered", "passed"), (["runner"], "degraded", "failed")],
)
def test_a_hold_that_is_shorter_than_the_wait_hides_nothing(period, hold, stale, verdict, status):
    story = replaced(period, hold=hold, deadline=20).act(60, period, stale)

    assert (story.verdict, statuses(story.result)["following"]) == (verdict, status)


def test_new_weights_that_are_not_due_by_the_deadline_leave_the_run_inconclusive():
    story = replaced(25, hold=2, deadline=10).act(20, 25)

    assert (story.verdict, story.result.missing_evidence) == ("inconclusive", ["following"])
    assert "raise --deadline" in story.result.reason


def test_a_script_that_ends_before_new_weights_are_due_is_not_checked():
    story = replaced(8, hold=2, deadline=20).act(4, 8)
    assert story.verdict is None

    story.exit()

    assert statuses(story.result)["following"] == "not checked"


def test_a_runner_whose_weights_never_change_is_not_waited_for():
    story = replaced(0.5, ["runner2"], hold=2, deadline=20).act(4, 0.5, ["runner2"])

    assert (story.verdict, statuses(story.result)["following"]) == ("recovered", "not checked")
