"""What a snapshot sees of a container, whatever its keys and its items are."""

import collections
import enum
import importlib.util

import numpy as np
import pytest

from harness.core.judge.snapshots import owners_of
from harness.observer import helpers
from harness.observer.state import values
from harness.observer.state.variables import Walk

NEEDS_TORCH = pytest.mark.skipif(
    not importlib.util.find_spec("torch"), reason="torch is not installed"
)


class Team(enum.Enum):
    RED = 1


@pytest.fixture
def variables_of(monkeypatch):
    """Those of a script that has only these globals, or that runs this source."""
    monkeypatch.setattr(helpers, "is_own", lambda file: file == "train.py")
    monkeypatch.setattr("harness.observer.state.variables._MOST_DEPTH", 3)

    def walk(source="", **script):
        script["walk"] = Walk
        exec(compile(f"{source}\nfound = list(walk())", "train.py", "exec"), script)
        return {each.name: each for each in script["found"]}

    return walk


@pytest.mark.parametrize(
    ("key", "name"),
    [
        (np.int64(3), "rating[3]"),
        (Team.RED, "rating[Team.RED]"),
        (("net.0]", np.int32(1)), "rating[('net.0]', 1)]"),
        (0.5, "rating[0.5]"),
        (2**47, "rating[0]"),
    ],
    ids=["numpy's integer", "an enum", "a tuple", "a float", "an address"],
)
def test_an_item_has_the_same_name_in_each_process(variables_of, key, name):
    assert variables_of(rating={key: 1200})[name].value == 1200
    assert owners_of(name) == ("rating",)


def test_a_number_that_closures_share_is_one_variable(variables_of):
    source = "def make(p):\n return lambda: p, lambda: p\nget, use = make(0.5)\nother = 0.5"

    found = variables_of(source)

    assert [found[name].alias for name in ("get.p", "use.p", "other")] == ["", "get.p", ""]


def test_locals_of_functions_with_one_name_have_a_name_each(variables_of):
    source = "def wrapper(n):\n return wrapper(n - 1) if n else list(snapshot())"

    found = variables_of(f"{source}\nsnapshot, walk = walk, lambda: wrapper(2)")

    assert [found[name].value for name in ("n", "wrapper:n", "wrapper:wrapper:n")] == [2, 1, 0]


@pytest.mark.parametrize("label", ["hard", Team.RED])
def test_the_labels_in_a_long_list_are_told_apart(label):
    assert values.contents_of(["easy"] * 40) != values.contents_of([label] * 40)


def test_a_set_of_labels_is_not_sampled_as_its_order_is_new_in_each_process():
    assert values.contents_of({f"task {number}" for number in range(40)}) is None


def test_only_numbers_and_labels_are_told_whole():
    assert values.as_json(collections.deque([1, "easy"])) == '[1, "easy"]'
    assert values.as_json({2: 0.5}) == "[[2, 0.5]]"
    assert values.as_json([1, "a text that is too long to be the name of a phase"]) == ""


@pytest.mark.trainers
@NEEDS_TORCH
def test_tensors_are_seen_in_a_long_list_by_their_parameter_and_in_any_layout(variables_of):
    import torch

    kernel = torch.arange(2400.0).view(2, 3, 20, 20)
    last = kernel.to(memory_format=torch.channels_last)

    assert values.sample_of(last) == values.sample_of(kernel) is not None
    assert values.contents_of([kernel] * 40) != values.contents_of([kernel + 1] * 40)
    assert variables_of(average={kernel: last})["average[0]"].value is last


@pytest.mark.trainers
@NEEDS_TORCH
def test_only_parameters_and_buffers_are_part_of_a_model(variables_of):
    import torch

    layer = torch.nn.BatchNorm1d(2)
    layer.summed_loss = torch.zeros(1)

    found = variables_of(layer=layer)

    names = ("layer.weight", "layer.running_mean", "layer.summed_loss")
    assert [found[name].within for name in names] == ["module", "module", ""]


@pytest.mark.trainers
@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@NEEDS_TORCH
def test_so_are_those_of_a_torchscript_module(variables_of):
    import torch

    found = variables_of(layer=torch.jit.script(torch.nn.BatchNorm1d(2)))

    assert [found[f"layer.{x}"].within for x in ("weight", "running_mean")] == ["module"] * 2


def test_an_object_whose_parts_cannot_be_listed_is_named_and_breaks_nothing(variables_of):
    class Pair(tuple):
        _fields = ("first",)

    source = "whole = walk()\nlist(whole)\nunread = whole.unread\ndel whole"

    assert variables_of(source, pair=Pair([1, 2]))["unread"].value == ["pair"]
