"""From a group of suspects to the ones that matter, with made-up trials."""

import pytest

from harness.core.judge.narrowing import Outcome, culprits, outcome_of

NAMES = list("abcdefg")


@pytest.mark.parametrize(
    ("matter", "proved"),
    [([], ""), (["c"], "c"), (["a", "g"], "ag"), (["bf"], "bf"), (["de", "a"], "ade")],
)
def test_it_names_those_that_matter_alone_or_only_together(matter, proved):
    def trial(names):
        return Outcome.DIFFERS if any(set(each) <= set(names) for each in matter) else Outcome.SAME

    assert sorted(culprits(NAMES, trial(NAMES), trial).proved) == list(proved)


def test_one_that_breaks_its_trial_hides_no_other():
    def trial(names):
        if "b" in names:
            return Outcome.UNKNOWN
        return Outcome.DIFFERS if "a" in names else Outcome.SAME

    assert culprits(NAMES, trial(NAMES), trial) == (["a"], ["b"])


def test_two_that_each_break_a_trial_without_the_other_are_proved_together():
    def trial(names):
        return [Outcome.SAME, Outcome.UNKNOWN, Outcome.DIFFERS][len({"a", "f"} & set(names))]

    assert sorted(culprits(NAMES, trial(NAMES), trial).proved) == ["a", "f"]


@pytest.mark.parametrize(
    ("digests", "status", "outcome"),
    [
        ({0: 5, 1: 6, 2: 7}, None, Outcome.SAME),
        ({0: 5, 1: 9}, None, Outcome.DIFFERS),
        ({0: 5, 1: 6}, 0, Outcome.DIFFERS),
        ({0: 5}, 1, Outcome.UNKNOWN),
        ({0: 5}, None, Outcome.UNKNOWN),
    ],
    ids=["the same", "other weights", "over sooner", "failed", "no update"],
)
def test_what_a_trial_shows(digests, status, outcome):
    assert outcome_of({0: 5, 1: 6, 2: 7}, digests, status) is outcome
