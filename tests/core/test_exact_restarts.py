"""Variables that only differ, after a restart which left nothing to chance."""

import random

import pytest

from harness.core.judge import courses
from harness.core.judge.comparison import compare
from harness.core.judge.differences import Anew, outlasting
from harness.core.judge.snapshots import Restart, Value
from tests.core.snapshots import (
    SAVED,
    array,
    integer,
    kept,
    number,
    restart_of,
    restored,
    size,
    suspects,
    unseeded,
)

SMALL_LOSSES = {
    "a short cycle": lambda age, second: integer(age % 2 + (age == SAVED)),
    "a count that is one too low": lambda age, second: integer(age + (SAVED - 1) * second),
    "whose turn it is": lambda age, second: Value("flag", [age % 2 == SAVED % 2]),
    "half precision": lambda age, second: array((age + SAVED * second) * (1 + second / 1000)),
}


@pytest.mark.parametrize("loss", SMALL_LOSSES)
def test_any_difference_is_tried_if_nothing_was_left_to_chance(loss):
    found = compare(restart_of(weights=kept, rng=restored, value=SMALL_LOSSES[loss]))

    assert [part.only_differs for part in found.suspects["value"]] == [True]
    assert not suspects(value=SMALL_LOSSES[loss])


def test_a_patience_is_followed_through_a_trial_in_any_script():
    found = compare(restart_of(weights=kept, patience=lambda age, second: integer(age % 4)))

    assert [part.wanders for part in found.suspects["patience"]] == [True]


def test_what_was_only_saved_in_32_bits_does_not_differ():
    assert not suspects(
        rng=restored,
        mean=lambda age, second: array((age + SAVED * second) * (1 + second * 6e-8)),
        limit=lambda age, second: number(0.1 + second * 1.5e-9),
    )


@pytest.mark.parametrize(
    "change", [{"is_in_an_episode": True}, {"observation": [3.0], "resets": 5}]
)
def test_an_episode_that_is_not_the_same_explains_a_difference(change):
    exact = restart_of(weights=kept, rng=restored, value=SMALL_LOSSES["a short cycle"])
    saved = exact.saved._replace(**change)
    old = [saved if each is exact.saved else each for each in exact.old]

    assert not compare(Restart(old, exact.new, saved)).suspects


def test_a_generator_that_is_seeded_by_a_count_leaves_that_count_to_blame():
    def seeded(age, second):
        return Value("generator", [count := age + (SAVED - 1) * second, count])

    found = suspects(
        rng=seeded,
        count=SMALL_LOSSES["a count that is one too low"],
        noise=lambda age, second: number(random.Random(age + second).random()),
    )

    assert found == ["count"]


def test_a_seed_that_is_drawn_and_starts_anew_is_put_back_again():
    def seed(age, second):
        return integer(random.Random(age).getrandbits(31))

    def seeded(age, second):
        return Value("generator", 2 * seed(age, second).numbers)

    found = compare(restart_of(weights=kept, rng=seeded, seed=seed))

    assert [part.again for part in found.suspects["seed"]] == [True]
    drawn = compare(
        restart_of(weights=kept, rng=lambda age, _: restored(age, False), inner=seeded, seed=seed)
    )
    assert not any(part.only_differs for parts in drawn.suspects.values() for part in parts)


def test_a_count_that_went_on_is_a_suspect_only_if_nothing_was_left_to_chance():
    def memory(age, second):
        return size(age + 2 * SAVED * second)

    assert suspects(rng=restored, memory=memory) == ["memory"]
    assert not suspects(resets=5, memory=memory)


@pytest.mark.parametrize(
    ("anew", "names", "lasting"),
    [
        (Anew([], [["count", "rows"]]), ["count", "rows"], []),
        (Anew([], [["count"]]), ["count"], ["count"]),
        (Anew(["rows"], [[]]), ["count", "rows"], ["count"]),
        (Anew(), ["count"], []),
    ],
    ids=["a batch", "a count alone", "an episode", "no update was seen"],
)
def test_what_starts_anew_with_each_batch_or_episode_is_in_flight(anew, names, lasting):
    restart = restart_of(count=lambda age, _: integer(age), rows=lambda age, _: size(age))

    assert outlasting({name: [courses.Course(name, restart)] for name in names}, anew) == lasting


@pytest.mark.parametrize(("rng", "found"), [(restored, ["order"]), (unseeded, [])])
def test_a_shuffled_order_that_is_the_first_again_is_tried_if_no_generator_differs(rng, found):
    def order(age, second):
        return Value("array", random.Random(age).sample(range(40), 8))

    exact = restart_of(resets=5, weights=kept, rng=rng, order=order)
    saved = exact.saved._replace(observation=[3.0])
    old = [saved if each is exact.saved else each for each in exact.old]

    assert list(compare(Restart(old, exact.new, saved)).suspects) == found


def test_a_count_that_is_a_little_off_is_put_back_by_its_difference():
    restart = restart_of(weights=kept, rng=restored, n=SMALL_LOSSES["a count that is one too low"])

    [part] = compare(restart).suspects["n"]

    assert (part.saved, part.shortfall) == (None, 1)
