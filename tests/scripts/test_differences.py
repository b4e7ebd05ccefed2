"""Losses that no course of a value gives away: small, brief, or in how the state is built."""

import importlib.util

import pytest

AT_A_SAVE = "kill:target=driver,on=save,at=3"
NEEDS_TORCH = pytest.mark.skipif(
    not importlib.util.find_spec("torch"), reason="torch is not installed"
)


@pytest.fixture
def resuming(training_check, script):
    def check(name, *words, **options):
        command = script(name, "{run}", *words)
        return training_check(AT_A_SAVE, command=command, restart=1, hold="2s", **options)

    return check


def proved(result):
    return {each["name"] for each in result.lost if each["proved"]}


def test_what_differs_after_a_restart_that_is_otherwise_exact_is_proved(resuming):
    result = resuming("exact", "patience", "episode", "keys", "copy")

    assert proved(result) == {"patience", "episode", "visits", "rates['size']"}
    assert "visits (it has keys of str, not int)" in result.reason
    assert "rates['size'] (it is no longer one with schedule)" in result.reason


def test_the_batch_in_flight_and_steps_before_the_load_are_no_loss(resuming):
    result = resuming("exact", "batch", "tries")

    assert (result.verdict, result.lost) == ("recovered", [])
    assert [check for check in result.checks if check["status"] == "warning"] == []


def test_a_table_with_a_default_and_two_settings_are_proved_in_a_script_that_loads_late(resuming):
    result = resuming("exact", "bonus", "power", "limit", "tries")

    assert proved(result) == {"bonus", "power", "recent.maxlen"}


@pytest.mark.parametrize(
    ("word", "name"),
    [("list", "recent.maxlen"), ("half", "weights"), ("mask", "mask")],
    ids=["a deque as a list", "weights in 16 bits", "an array that is worked out once"],
)
def test_a_loss_that_no_later_save_can_make_good_is_proved(resuming, word, name):
    assert proved(resuming("exact", word)) == {name}


def test_values_that_wander_are_proved_and_the_episodes_are_not(resuming):
    result = resuming("side_by_side", "velocity", "rate", "patience")

    assert proved(result) == {"state['velocity']", "state['rate']", "state['patience']"}
    assert result.reset == []


@pytest.mark.parametrize(
    "name", ["grades", "unlocked"], ids=["a table of labels", "a set that grew only once"]
)
def test_a_container_that_lasts_is_proved_and_the_rollout_is_not(resuming, name):
    assert proved(resuming("curriculum", name)) == {f"state[{name!r}]"}


def test_updates_that_go_to_the_array_from_before_the_load_are_named_by_its_holders(resuming):
    result = resuming("aliased", "updates")

    assert proved(result) == {"first"}
    assert "no longer one with agent['weights'], and nor is optimizer['array']" in result.reason


def test_with_no_weights_left_to_watch_a_trial_goes_by_the_observations(resuming):
    result = resuming("tabular", "table")

    assert (result.verdict, proved(result)) == ("regressed", {"table"})


def test_an_older_checkpoint_is_not_laid_to_the_save_that_was_cut_off(resuming):
    result = resuming("tabular", "as-text")

    assert "from an older checkpoint than" in result.reason
    assert [each["for"] for each in result.remedies] == [["resume"]]
    assert "as text, 9 is after 10" in result.remedies[0]["text"]


@pytest.mark.trainers
@NEEDS_TORCH
def test_a_model_from_an_older_checkpoint_is_named(resuming):
    result = resuming("rebuilt", "older")

    assert "from an older checkpoint than" in result.reason
    assert "model" in [each["name"] for each in result.lost]


@pytest.mark.trainers
@NEEDS_TORCH
def test_a_stall_after_a_resume_is_named_by_what_was_lost(resuming):
    result = resuming("rebuilt", "horizon", deadline="12s")

    assert (result.verdict, proved(result)) == ("stalled", {"horizon"})


@pytest.mark.trainers
@NEEDS_TORCH
def test_a_value_that_is_wrong_for_only_one_update_is_proved(resuming):
    assert proved(resuming("rebuilt", "temperature")) == {"temperature"}


@pytest.mark.trainers
@NEEDS_TORCH
def test_an_optimizer_that_holds_the_tensors_from_before_the_load_is_named(resuming):
    result = resuming("rebuilt", "assign")

    assert result.reason.endswith("lost optimizer (it no longer holds model.weight)")
    assert [each["name"] for each in result.lost] == ["optimizer"]
    assert [each["for"] for each in result.remedies] == [["detached"]]
