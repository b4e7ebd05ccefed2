"""Which variables are suspected of being lost, from made-up snapshots."""

import random

import pytest

from harness.core.judge import best_models, courses
from harness.core.judge.comparison import compare, first_difference
from harness.core.judge.snapshots import Restart, Snapshot, Value
from harness.core.roles import Save
from tests.core.snapshots import (
    AGES,
    LATER,
    SAVED,
    SECOND_LIFE,
    UNSET,
    array,
    integer,
    kept,
    lost,
    number,
    restart_of,
    size,
    suspects,
    unseeded,
)

COURSES = {
    "a counter": lost,
    "a decay that has ended": lambda age, second: number(max(0.05, 0.99**age)),
    "a full buffer": lambda age, second: size(min(age, 100)),
    "a flag": lambda age, second: Value("flag", [age > 50]),
    "a flag for what is done once": lambda age, second: Value("flag", [age > 0]),
    "a phase": lambda age, second: Value("label", [977 if age > 50 else 31]),
    "a new random start": lambda age, second: array(age + 5000 * second),
    "a frozen model": lambda age, second: array(second, "module"),
    "a limit that is worked out at each start": lambda age, second: number(100 + SAVED * second),
    "a place in the data": lambda age, second: number(age % 57),
    "an average that starts as None": lambda age, second: number(9 + age / 50) if age else UNSET,
    "an average that starts from the weights": lambda age, second: array(
        SAVED + age if second else max(0, age - 20)
    ),
    "a target network that is copied from the weights": lambda age, second: array(
        SAVED * second + age // 150 * 150
    ),
    "a rate that the first update undoes": lambda age, second: number(age or SAVED * second),
    "priorities that are reset, and soon fall again": lambda age, second: array(
        SAVED + 900 / (1 + age) if second else age
    ),
    "an optimizer": lambda age, second: Value("optimizer", [4 * (age > 0), 0.1]),
}


@pytest.mark.parametrize("course", COURSES)
def test_what_lasts_and_is_not_as_it_was_saved_is_a_suspect(course):
    found = compare(restart_of(weights=kept, value=COURSES[course]))

    assert list(found.suspects) == ["value"]
    assert [each.name for each in found.restored] == ["weights"]


@pytest.mark.parametrize("seed", range(20))
def test_what_comes_and_goes_is_none(seed):
    draw = random.Random(seed)

    assert not suspects(
        done=lambda age, second: number(age == SAVED or (age > 0 and draw.random() < 0.1)),
        action=lambda age, second: number(age > 0 and draw.random() < 0.8),
        noise=lambda age, second: Value("array", [draw.gauss(0, 1) for _ in range(8)]),
        cache=lambda age, second: size(3 * (age > 0)),
        clock=lambda age, second: Value("clock", [age + 1000 * second]),
        restored=lambda age, second: number(age + SAVED * second),
        synced_a_step_early=lambda age, second: array(
            SAVED + age // 150 * 150 if second else max(0, SAVED - 1 + (age - SAVED) // 150 * 150)
        ),
        off_by_one=lambda age, second: number(age + (SAVED + 1) * second),
    )


@pytest.mark.parametrize(("sample", "is_followed"), [("episode", False), ("sample", True)])
def test_a_number_that_wanders_is_one_if_no_episode_begins_at_its_start(sample, is_followed):
    draw = random.Random(0)

    restart = restart_of(
        resets=9,
        sample=sample,
        weights=kept,
        rate=lambda age, second: number(draw.random() if age else 0.5),
        score=lambda age, second: number(0 if age in set(AGES) - {SAVED} else draw.random()),
    )

    suspected = compare(restart).suspects
    assert [(name, x.is_passing, x.wanders) for name, [x] in suspected.items()] == [
        ("rate", True, is_followed)
    ]


@pytest.mark.parametrize(
    ("first", "copy", "found"),
    [(0.0, None, ["velocity"]), (0.3719284, None, []), (0.0, "hidden", [])],
    ids=["from zeros", "from a seeded draw", "a copy of what each episode resets"],
)
def test_an_array_that_wanders_is_one_if_it_is_a_constant_again(first, copy, found):
    def velocity(age, second):
        draw = random.Random(age)
        return Value("array", [draw.gauss(0, 1) if age else first for _ in range(8)])

    def hidden(age, second):
        return copy and velocity(age * (age == SAVED), second)

    assert suspects(velocity=velocity, hidden=hidden) == found


@pytest.mark.parametrize(("written", "wanders"), [(1, False), (16, True)], ids=["table", "rollout"])
def test_an_array_whose_entries_outlast_updates_need_not_change_with_them(written, wanders):
    def scores(age, second):
        times = [(age * written + place) // 16 for place in range(16)]
        entries = [random.Random(16 * n + x).gauss(0, 1) * bool(n) for x, n in enumerate(times)]
        return Value("array", [*entries, 16, sum(map(abs, entries)) / 16])

    found = compare(restart_of(weights=kept, scores=scores))

    assert [part.wanders for part in found.suspects["scores"]] == [wanders]


@pytest.mark.parametrize(("is_made_later", "found"), [(True, []), (False, ["scaler.initial"])])
def test_a_constant_may_carry_a_number_that_is_made_only_when_it_is_needed(is_made_later, found):
    def scale(age, second):
        return UNSET if is_made_later and not age else number(8 if age or second else 64)

    def initial(age, second):
        return number(8 if second else 64)

    assert suspects(scaler__scale=scale, scaler__initial=initial) == found


def test_the_name_that_a_loop_had_for_a_part_is_not_listed_beside_the_whole():
    def part(age, second):
        return array(age)._replace(alias="w" * bool(age))

    found = suspects(w=lambda age, second: array(age) if age else None, net__a=lost, net__b=part)

    assert found == ["net"]


def test_a_number_that_the_first_update_works_out_counts_only_if_it_is_proved():
    restart = restart_of(
        weights=kept, alpha=lambda age, second: number(age and age + SAVED * second)
    )

    assert [part.is_passing for part in compare(restart).suspects["alpha"]] == [True]


def test_a_table_that_was_small_at_the_start_stands_for_the_weights():
    def contents(age, second):
        return array(age + SAVED * second) if age > 5 or second else None

    table = {"q": lambda age, second: size(1 + age + SAVED * second), "q[:]": contents}

    assert [each.name for each in compare(restart_of(**table)).arrays] == ["q[:]"]


def test_what_starts_anew_with_each_episode_is_none_however_slow():
    beginnings = set(AGES) - {SAVED}

    def length(age, second):
        return number(0 if age in beginnings else 40 + age % 7)

    assert not suspects(resets=30, sample="episode", length=length)


def test_weights_that_a_background_save_took_a_little_earlier_are_none():
    def weights(age, second):
        return array(age + (SAVED - 10) * second)

    assert not suspects(saved_itself=False, others=weights)


@pytest.mark.parametrize(("resets", "found"), [(0, []), (5, ["level"])])
def test_an_envs_number_is_one_only_if_it_has_outlived_episodes(resets, found):
    assert suspects(resets=resets, level=lambda age, _: number(age, "env")) == found


def test_an_envs_state_is_none_though_it_was_first_seen_far_into_an_episode():
    def state(age, second):
        start = 0.1 * second + random.Random(age + second).random()
        return array(30 if age == LATER else start, "env") if age else None

    restart = restart_of(resets=5, sample="episode", weights=kept, state=state)
    for life in (restart.old, restart.new):
        life.insert(1, life[1]._replace(moment="sample", follows=None))
        life[2] = life[2]._replace(values={**life[2].values, "state": array(0.5, "env")})
    restart = Restart(restart.old, restart.new, restart.saved)

    assert not compare(restart).suspects


@pytest.mark.parametrize(("every", "difference"), [(1, ""), (2 * LATER + 1, None)])
def test_a_resume_is_identical_only_if_an_update_was_compared(every, difference):
    def weights(age, second):
        return array(SAVED + (age - SAVED * (not second)) // every * every)

    restart = restart_of(weights=weights)

    assert first_difference(restart, compare(restart)) == difference


def test_a_number_that_starts_anew_is_in_doubt_if_the_snapshots_are_few():
    many = restart_of(weights=kept, total=lost)
    ages = (0, AGES[-8], SAVED)
    old, new = ([x for x in life if x.number in ages] for life in (many.old, many.new))

    found = [compare(restart) for restart in (Restart(old, new, many.saved), many)]

    assert [(x.doubtful, list(x.suspects)) for x in found] == [
        (["total"], ["total"]),
        ([], ["total"]),
    ]


def test_a_buffer_is_named_whole_and_single_numbers_each_by_itself():
    assert suspects(
        agent__weights=kept,
        agent__buffer__data=lambda age, second: array(age),
        agent__buffer__place=lost,
        stats__steps=lost,
        stats__episodes=lost,
    ) == ["agent.buffer", "stats.steps", "stats.episodes"]


def test_an_object_that_is_none_after_the_restart_is_put_back_whole():
    found = compare(
        restart_of(
            scaler=lambda age, second: None if age else UNSET,
            scaler__count=lambda age, second: number(age) if age else None,
        )
    )

    assert [each.target for each in found.suspects["scaler"]] == ["scaler"]


def test_only_a_generator_that_repeats_its_first_start_is_named():
    restart = restart_of(
        seeded=lambda age, second: Value("generator", [age + 2 * second]),
        unused=lambda age, second: Value("generator", [1]),
    )

    assert compare(restart).generators == ["seeded"]


@pytest.mark.parametrize(
    ("written", "first_after", "scores"),
    [((30, 200), 5, (20, 5)), ((30, 200), 25, None), ((30, 100, 200), 5, None)],
    ids=["worse", "better", "written at other times too"],
)
def test_a_best_model_that_is_written_over_by_a_worse_one(written, first_after, scores):
    def best(age, second):
        return UNSET if age < 30 else number(first_after if second else 10 + 10 * (age >= 200))

    restart = restart_of(weights=kept, best=best)
    saves = [Save(1, t, ["top.pt"]) for t in (*written, SECOND_LIFE + 30)]
    [suspect] = compare(restart).suspects["best"]

    found = best_models.written_over(restart, [suspect.course], saves)

    assert (found and (found.before, found.after)) == scores


@pytest.mark.parametrize(
    ("levels", "comes_back"),
    [
        ([0, -0.3, 0.2, -0.1, -0.5, 0.2, -0.6], True),
        ([0, -0.3, -0.2, 0.2, 0.5, 0.7, 0.9], False),
        ([0, -0.01, 0.02, -0.03, 0.04, 0.5, 0.9], False),
    ],
)
def test_a_loss_that_swings_across_its_start_does_not_build_up(levels, comes_back):
    assert courses._comes_back([[level] for level in levels]) is comes_back


@pytest.mark.parametrize(("scatter", "found"), [(0, ["value"]), (20_000, [])])
def test_what_a_few_updates_throw_anywhere_only_seemed_to_build_up(scatter, found):
    """At few snapshots, an action can by chance be further from its start each time."""
    draw = random.Random(0)

    def value(age, second):
        if age in AGES:
            return array(0.4137 + age**2.5 / 700)
        return array((age - LATER) ** 2.5 / 700 + draw.uniform(-scatter, scatter))

    assert suspects(value=value) == found


def test_a_buffer_builds_up_though_the_first_updates_take_much_of_a_short_life():
    def life(began):
        ages = [0, 12, 30, 45, 70, 95, 135, 200, 260]
        moments = [("start", "sample")[bool(age)] for age in ages]
        taken = [*zip(ages, moments, [None] * 9), (64, "later", 0), (199, "later", 135)]
        return [
            Snapshot(began + age, moment, {"memory": size(age)}, number=age, follows=follows)
            for age, moment, follows in sorted(taken)
        ]

    old = life(0)

    assert courses.Course("memory", Restart(old, life(1000), old[-2])).builds_up()


@pytest.mark.parametrize(("may_be_ahead", "found"), [(False, ["steps"]), (True, [])])
def test_a_count_that_came_back_doubled_is_one_unless_it_can_be_ahead(may_be_ahead, found):
    restart = restart_of(weights=kept, steps=lambda age, second: size(age + 2 * SAVED * second))

    restart.may_be_ahead = may_be_ahead

    assert list(compare(restart).suspects) == found


@pytest.mark.parametrize("is_set_again", [False, True])
def test_a_number_that_is_worked_out_only_once_is_also_tried_far_ahead(is_set_again):
    def threshold(age, second):
        return number(2.5 * (age > 50 and (is_set_again or not second)))

    [part] = compare(restart_of(weights=kept, threshold=threshold)).suspects["threshold"]

    assert part.may_matter_later is not is_set_again


@pytest.mark.parametrize(("is_seeded", "found"), [(True, ["lazy"]), (False, [])])
def test_a_generator_that_is_made_at_its_first_use_is_judged_from_then(is_seeded, found):
    def lazy(age, second):
        return unseeded(age, second and not is_seeded) if age else UNSET

    assert compare(restart_of(lazy=lazy)).generators == found


def test_a_local_is_not_held_against_a_global_of_its_name():
    restart = restart_of(weights=kept, action=lost)
    old = [each._replace(scopes={"action": "__main__"}) for each in restart.old]
    new = [each._replace(scopes={"action": "act"}) for each in restart.new]

    assert not compare(Restart(old, new, old[restart.old.index(restart.saved)])).suspects


@pytest.mark.parametrize(("beside", "found"), [({"<genexpr>:r": "<genexpr>"}, []), ({}, ["r.n"])])
def test_nor_are_its_attributes_if_the_two_are_seen_side_by_side(beside, found):
    restart = restart_of(weights=kept, r__n=lost)
    old = [each._replace(scopes={"r": "<genexpr>"}) for each in restart.old]
    new = [each._replace(scopes={"r": "main", **beside}) for each in restart.new]

    compared = compare(Restart(old, new, old[restart.old.index(restart.saved)]))

    assert list(compared.suspects) == found


def test_an_array_that_stays_at_a_wrong_value_is_put_back_from_its_snapshot():
    restart = restart_of(weights=kept, seen=lambda age, second: array(9000 if second else age))

    [part] = compare(restart).suspects["seen"]

    assert part.saved == [SAVED, 2 * SAVED]


@pytest.mark.parametrize(("alias", "found"), [("other", []), ("", ["other"])])
def test_a_name_that_the_loop_points_at_a_table_that_came_back_is_none(alias, found):
    def other(age, second):
        return age and array(age + 9 * SAVED * second)

    def table(age, second):
        return kept(age, second)._replace(alias=alias * (age > 0 and not second))

    assert list(compare(restart_of(table=table, other=other)).suspects) == found


def test_a_list_that_lost_many_items_is_named_whole():
    members = {f"population[{place}]": lambda age, second: array(age) for place in range(1, 6)}

    assert suspects(**members, **{"population[0]": kept}) == ["population"]


def test_a_count_that_the_first_updates_catch_up_with_is_tried():
    def updates(age, second):
        return integer(age and age + SAVED * second)

    assert suspects(updates=updates) == ["updates"]


def test_what_is_as_it_was_at_an_older_save_is_lost():
    restart = restart_of(weights=lambda age, second: array(age + AGES[-4] * second))
    before = list(compare(restart).suspects)

    restart.older = next(each for each in restart.old if each.number == AGES[-4])

    assert (before, list(compare(restart).suspects)) == ([], ["weights"])


@pytest.mark.parametrize(("again", "found"), [(7.0, ["scale"]), (3.0, [])])
def test_a_scale_that_the_first_batch_fixes_is_tried_if_it_comes_out_otherwise(again, found):
    def scale(age, second):
        return number(again if second else 3.0) if age else UNSET

    assert suspects(scale=scale) == found


def test_an_array_is_named_by_its_owner_and_not_as_an_argument():
    restart = restart_of(
        weights=kept,
        w=lambda age, second: array(age),
        worker__weights=lambda age, second: array(age)._replace(alias="w"),
    )
    scopes = {"weights": "__main__", "worker": "__main__", "w": "play"}
    old, new = ([x._replace(scopes=scopes) for x in life] for life in (restart.old, restart.new))

    found = compare(Restart(old, new, old[restart.old.index(restart.saved)])).suspects

    assert [(name, parts[0].again) for name, parts in found.items()] == [("worker.weights", True)]


def test_an_array_that_may_come_from_the_new_episode_is_put_back_only_at_the_next_turn():
    def values(age, second):
        return array(age + (SAVED + 60) * second)

    [part] = compare(restart_of(resets=5, weights=kept, values=values)).suspects["values"]

    assert part.when == "turn"
