"""Which variables are suspected of being lost, from made-up snapshots."""

import random

import pytest

from harness.core.judge.suspects import Snapshot, Value, compare

#: The progress at each snapshot of a life. The save is the last but two.
AGES = [0, *(round(10 * 1.15**n) for n in range(30))]
SAVED = AGES[-3]


def compared(resets=0, **variables):
    """Each variable is a function of its life's age, and of whether that life is the second."""

    def life(second):
        return [
            Snapshot(
                age + 10_000 * second,
                {0: "start", AGES[1]: "later", SAVED: "save"}.get(age, "sample"),
                {name.replace("__", "."): make(age, second) for name, make in variables.items()},
                resets,
            )
            for age in AGES
        ]

    return compare(life(False), life(True), SAVED)


def number(value, within=""):
    return Value("number", [value], within)


def array(value, within=""):
    return Value("array", [value, 2 * value], within)


def lost(age, second):
    return number(age)


def kept(age, second):
    return array(age + SAVED * second)


@pytest.mark.parametrize(
    "course",
    [
        lost,
        lambda age, second: number(max(0.05, 0.99**age)),
        lambda age, second: Value("size", [min(age, 100)], ""),
        lambda age, second: array(age + 5000 * second),
        lambda age, second: array(second, "module"),
    ],
    ids=["a counter", "a decay that has ended", "a full buffer", "a new random start", "frozen"],
)
def test_what_had_built_up_and_is_gone_is_a_suspect(course):
    found = compared(weights=kept, value=course)

    assert (list(found.suspects), found.restored) == (["value"], ["weights"])


@pytest.mark.parametrize("seed", range(20))
def test_what_comes_and_goes_is_none(seed):
    draw = random.Random(seed)

    found = compared(
        episode_length=lambda age, second: number(age % 23),
        done=lambda age, second: number(age == SAVED or (age > 0 and draw.random() < 0.1)),
        noise=lambda age, second: Value("array", [draw.gauss(0, 1) for _ in range(8)], ""),
        cache=lambda age, second: Value("size", [3 * (age > 0)], ""),
        process_id=lambda age, second: number(100 + second),
        clock=lambda age, second: number(age + 1000 * second),
    )

    assert found.suspects == {}


@pytest.mark.parametrize(("resets", "suspects"), [(0, []), (5, ["level"])])
def test_an_envs_number_is_one_only_if_it_has_outlived_episodes(resets, suspects):
    assert list(compared(resets, level=lambda age, _: number(age, "env")).suspects) == suspects


def test_an_object_that_lost_all_that_moves_in_it_is_named_whole():
    found = compared(agent__weights=kept, agent__buffer__size=lost, agent__buffer__place=lost)

    assert found.suspects == {"agent.buffer": ["agent.buffer.size", "agent.buffer.place"]}


def test_only_a_generator_that_repeats_its_first_start_is_named():
    found = compared(
        seeded=lambda age, second: Value("generator", [age], ""),
        unseeded=lambda age, second: Value("generator", [age + 7000 * second], ""),
        unused=lambda age, second: Value("generator", [1], ""),
    )

    assert found.generators == ["seeded"]
