"""Variables that a resume loses are found by their own names, and proved by restart trials."""

import pytest

KILL = "kill:target=driver,at=100,after=save"


@pytest.fixture
def forgetting(training_check, script):
    def check(*names, **options):
        command = script("forgets", "{run}", *names)
        return training_check(KILL, command=command, restart=1, **options)

    return check


def learning(result):
    return next(check for check in result.checks if check["name"] == "learning")


def test_a_whole_resume_is_identical_with_no_word_from_the_learner(forgetting):
    result = forgetting(exact=True)

    assert (result.verdict, learning(result)["status"]) == ("recovered", "passed")
    assert (result.lost, result.reset, result.identical) == ([], [], True)
    assert result.compared["values"] > 5


def test_each_loss_that_changes_the_updates_is_proved_and_the_rest_is_only_listed(forgetting):
    result = forgetting("epsilon", "memory", "scores", "count", "step")

    lost = {each["name"]: each for each in result.lost}
    assert result.verdict == "regressed"
    assert set(lost) == {"agent.epsilon", "agent.memory", "rate.count", "step"}
    assert all(each["proved"] for each in lost.values())
    assert (lost["agent.memory"]["before"], lost["agent.memory"]["after"]) == (200, 0)
    assert lost["agent.epsilon"]["where"].startswith("forgets.py:")
    assert result.reset == [{"name": "agent.scores", "before": 200, "after": 0, "tried": True}]
    assert 'state["epsilon"] = agent.epsilon' in str(result.remedies)


def test_a_loss_can_be_allowed_by_a_pattern(forgetting):
    result = forgetting("memory", allow_loss="agent.mem*")

    assert (result.verdict, [each["name"] for each in result.lost]) == (
        "recovered",
        ["agent.memory"],
    )


def test_a_start_from_scratch_is_seen(forgetting):
    result = forgetting("weights")

    assert (result.verdict, result.reason) == ("regressed", "training started again from scratch")


@pytest.mark.parametrize(("exact", "verdict"), [(False, "recovered"), (True, "regressed")])
def test_a_generator_that_starts_anew_is_a_warning_unless_the_resume_must_be_exact(
    forgetting, exact, verdict
):
    result = forgetting("rng", exact=exact)

    assert (result.verdict, result.identical) == (verdict, False)
    assert result.first_difference == "agent.weights"
    assert "rng" in learning(result)["reason"]
    assert learning(result)["status"] == ("failed" if exact else "warning")
