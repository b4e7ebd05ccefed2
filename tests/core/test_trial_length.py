"""How long the first restart trial lasts, by made-up clock readings."""

from harness.observer.state.trial_length import Length


def test_it_lasts_some_seconds_or_until_two_updates_after_a_save():
    plain, saving = (Length(0, puts_back_later=False) for _ in range(2))
    assert not saving.is_enough(1, 5)
    saving.has_saved()

    assert [plain.is_enough(now, 9) for now in (1, 5)] == [False, True]
    assert [saving.is_enough(2, values) for values in (6, 7)] == [False, True]


def test_a_slow_first_update_does_not_end_it():
    length = Length(0, puts_back_later=False)

    seen = [length.is_enough(now, values) for now, values in [(9, 1), (11, 2), (12, 2), (13, 3)]]

    assert seen == [False, False, False, True]


def test_updates_follow_the_last_value_that_is_put_back():
    length = Length(0, puts_back_later=True)
    assert not length.is_enough(5, 3)

    length.has_put_back_all()

    assert [length.is_enough(6, values) for values in (4, 5, 6)] == [False, False, True]


def test_it_does_not_wait_for_updates_that_are_known_to_stall():
    length = Length(0, puts_back_later=True, stalls=True)

    assert [length.is_enough(now, 1) for now in (1, 5)] == [False, True]


def test_it_ends_though_the_weights_never_change_or_the_moment_never_comes():
    still, waiting = Length(0, puts_back_later=False), Length(0, puts_back_later=True)

    assert [still.is_enough(now, 1) for now in (9, 11)] == [False, True]
    assert [waiting.is_enough(now, now) for now in (9, 18, 21)] == [False, False, True]
