"""Objects that a load has joined, parted or given other keys."""

import numpy as np
import pytest

from harness.core.judge.comparison import compare
from harness.core.judge.snapshots import Value
from tests.core.snapshots import SAVED, array, kept, lost, restart_of, suspects


def test_a_target_that_the_load_made_the_model_itself_is_put_back_as_a_copy():
    found = compare(
        restart_of(
            model__w=kept,
            target=lambda age, second: second and Value("object", [], alias="model"),
            target__w=lambda age, second: not second and array(age // 150 * 150),
        )
    )

    assert [(x.target, x.is_shared) for x in found.suspects["target"]] == [("target", True)]


def test_an_object_that_the_load_left_with_its_first_values_is_found_by_its_other_name():
    found = suspects(
        stats__mean=kept,
        wrapper__stats=lambda age, second: not second and Value("object", [], alias="stats"),
        wrapper__stats__mean=lambda age, second: second and array(0),
    )

    assert found == ["wrapper.stats.mean"]


def test_a_name_that_a_loop_left_on_another_object_accuses_nothing():
    def left(age, second):
        return Value("object", [], alias="actor" if second else "critic")

    def critic(age, second):
        return array(3 * (age + SAVED * second))

    assert set(suspects(actor__w=kept, critic__w=critic, net=left)) <= {"net", "net.w"}


def test_a_dict_with_other_keys_is_named_for_that_and_not_for_its_items():
    table = {
        "visits": lambda age, second: Value("size", [5], text="str" if second else "int"),
        "visits[3]": lost,
    }

    found = compare(restart_of(weights=kept, **table)).suspects

    assert {name: parts[0].how for name, parts in found.items()} == {
        "visits": "has keys of str, not int"
    }


@pytest.mark.parametrize(
    ("load", "how"),
    [
        (lambda x: float(np.float16(x)), ["came back rounded"]),
        (lambda x: round(x, 2), ["came back rounded"]),
        (lambda x: float(np.float32(x)), []),
        (lambda x: x * 1.0003, []),
    ],
    ids=["16 bits", "two decimals", "32 bits", "it took in one more observation"],
)
def test_an_array_that_came_back_with_fewer_digits_is_named_for_that(load, how):
    def moments(age, second):
        values = [(age + SAVED * second) / each for each in (7, 11, 13, 17)]
        return Value("array", [*(map(load, values) if second else values), 4, 0])

    found = compare(restart_of(weights=kept, moments=moments)).suspects

    assert [part.how for part in found.get("moments", [])] == how


@pytest.mark.parametrize(("dtype", "found"), [("float16", ["table.dtype"]), ("float32", [])])
def test_an_array_that_goes_on_in_a_coarser_type_has_lost_its_dtype(dtype, found):
    def table(age, second):
        return kept(age, second)._replace(text=dtype if second else "float64")

    assert suspects(table=table) == found
