"""A restarted runner that acts with older weights than its predecessor had."""

import pytest

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import stale_weights
from harness.core.plan import Plan


def history(*weights, fault=True, control=None):
    """A runner's looks, one a second. `|` is its restart, and `*` marks weights as made."""
    plan = Plan.of(name="run", faults=("kill",) * fault)
    found = [events.Run(plan), events.SetUp("pool"), events.Joined("runner", "pool", t=0.5)]
    found += [events.Control(control)] if control else []
    for t, digest in enumerate(weights, 1):
        if digest == "|":
            found += [events.Fired(0, "killed", t=t - 0.2)] * fault
            found += [events.Died(runner="runner", t=t - 0.1), events.Joined("runner", "pool", t=t)]
        else:
            found.append(events.Acting("runner", digest[0], digest.endswith("*"), t=t))
    return found


def is_stale(*weights, usual=("a", "b", "c")):
    run = Evidence.of(history(*weights, control=history(*usual, fault=False)))
    return stale_weights.result(run) is not None


@pytest.mark.parametrize(
    ("weights", "stale"),
    [
        ("a b | a c", True),
        ("a b | x* c", True),
        ("a b | b c", False),
        ("a b | c d", False),
        ("a* b* | c* d*", False),
    ],
    ids=["the first ones", "random ones", "the same", "newer", "copied in place"],
)
def test_a_restarted_runners_first_weights(weights, stale):
    assert is_stale(*weights.split()) is stale


def test_a_script_that_goes_back_with_no_fault_is_not_accused():
    assert not is_stale("a", "b", "|", "a", usual=("a", "b", "a"))
