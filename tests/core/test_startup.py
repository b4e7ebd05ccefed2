"""A script with no progress is given up within a minute, unless it may still be starting."""

import pytest

from harness.core.history import events
from harness.core.judge import awaited, verdict
from harness.core.plan import Plan
from tests.core.stories import _Told


def starting(seconds, *, library=None, cpu=1.0, grows=0, reads=0, saves=None, plan=(), **fields):
    """It uses so much each second, and every four seconds saves to the path that `saves` gives."""
    story = _Told(Plan.of(name="control", command=["train"], **dict(plan))).add("launched")
    if library:
        story.add("library", package=library)
    for t in range(4, seconds + 1, 4):
        story.t = t
        used = {"cpu": cpu * t, "memory": 40 + grows * t, "read": reads * t}
        story.add("starting", **{"processes": 1, **used, **fields})
        if saves:
            story.add("writing", save=str(t), path=saves.format(t), pid=1)
            story.add("saved", save=str(t), paths=[saves.format(t)])
        story.look()
    return story


@pytest.mark.parametrize(
    ("how", "said"),
    [
        ({}, "it is computing; it has imported no library whose envs or updates can be seen"),
        ({"cpu": 0.001}, "it is nearly idle"),
        ({"library": "torch", "saves": "q.npy"}, "has saved 11 times, last to q.npy"),
    ],
)
def test_one_that_could_never_show_progress_is_given_up_within_a_minute(how, said):
    result = starting(60, **how).result

    assert (result.verdict, 40 < result.seconds < 60) == ("inconclusive", True)
    assert said in result.reason
    assert "record_update" in result.reason


@pytest.mark.parametrize(
    ("how", "said"),
    [
        ({"library": "jax"}, "it is computing; it has not saved"),
        ({"library": "torch", "cpu": 0}, "it is nearly idle"),
        ({"library": "torch", "saves": "shard{}.npy"}, "last to shard48.npy"),
        ({"grows": 1}, "it is loading data"),
        ({"reads": 1, "saves": "progress.npy"}, "it is loading data"),
        ({"connected": True, "cpu": 0}, "it is talking to another program"),
        ({"may_import": True}, "it is computing"),
        ({"processes": 2}, "it is computing; it has not saved"),
        ({"plan": {"warm": True}}, "it is computing; it has not saved"),
    ],
)
def test_one_that_may_be_starting_is_described_and_waited_for(how, said):
    assert said in awaited.of(starting(48, **how).evidence, 49).words
    assert starting(596, **how).verdict is None
    assert starting(604, **how).verdict == "inconclusive"


@pytest.mark.parametrize(("how", "deadline"), [({}, 200), ({"library": "jax"}, 1000)])
def test_a_deadline_makes_either_wait_longer(how, deadline):
    story = starting(2000, plan={"reach": {"startup": deadline}}, **how)

    assert deadline <= story.result.seconds < deadline + 5


def test_a_run_gets_the_time_that_its_control_needed_to_start():
    control = _Told(Plan.of(name="control", command=["train"]), judged=False)
    control.t = 500
    control.add("trainer", trainer="script").add("joined", runner="r", trainer="script", pool="p")
    control.add("steps", counts={"r": 1})
    story = _Told(Plan.of(name="story", command=["train"], faults=["kill"]))
    story.record(events.Control(control.events))

    assert verdict.decide(story.evidence, 900) is None
    assert verdict.decide(story.evidence, 1100).reason == "no env step was seen"
