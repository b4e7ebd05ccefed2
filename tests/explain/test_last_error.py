"""With no known cause, the last error is still quoted, with where it was raised."""

import pytest

from harness.explain import explain_text
from harness.explain.render import as_json, as_text

TRACEBACK = """starting
Traceback (most recent call last):
  File "train.py", line 30, in <module>
    main()
  File "/srv/arm/policy.py", line 12, in act
    return table[key]
{}
"""


@pytest.mark.parametrize(
    "error", ["KeyError: 'obs'", "StopIteration", "arm.JointStuck: elbow", "struct.error: short"]
)
def test_an_exception_of_any_name_is_quoted_with_its_innermost_frame(error):
    explanation = explain_text(TRACEBACK.format(error))
    assert (explanation.cause, explanation.last_error[:2]) == ("none", (7, error))
    assert as_json(explanation)["raised_at"] == "/srv/arm/policy.py, line 12, in act"
    assert "raised at /srv/arm/policy.py, line 12, in act" in as_text(explanation)


def test_a_notebook_names_the_place_in_its_own_way():
    log = "File /srv/arm/policy.py:12, in Policy.act(self)\n---> 12 table[key]\n\nKeyError: 3\n"
    assert explain_text(log).raised_at == "/srv/arm/policy.py, line 12, in Policy.act"


def test_an_error_with_no_traceback_does_not_borrow_an_earlier_ones_place():
    explanation = explain_text(TRACEBACK.format("KeyError: 1") + "ValueError: 2\n")
    assert (explanation.last_error.text, explanation.raised_at) == ("ValueError: 2", None)


@pytest.mark.parametrize(
    "line",
    [
        "[ERROR] the level is missing",
        "2025-01-01 10:00:00 - arm - ERROR - the level is missing",
        "train.py: error: the level is missing",
        "2025-01-01 10:00:00 ERROR arm.py:4 -- LookupError: the level is missing",
    ],
)
def test_an_error_that_was_only_logged_is_quoted(line):
    assert explain_text(f"starting\n{line}\n").last_error[:2] == (2, line)


def test_an_exception_says_more_than_a_later_logged_error():
    assert explain_text("KeyError: 'obs'\n[ERROR] giving up\n").last_error.line == 1


def test_a_logged_error_that_training_outlived_is_not_quoted():
    assert explain_text("[ERROR] no sound card\niteration 1 reward 20.0\n").last_error is None


def test_a_quoted_line_keeps_no_secret():
    url = "http://:s3cr3t-of-mine@127.0.0.1:5000/?token=0123456789abcdef"

    found = explain_text(f"ConnectionRefusedError: [Errno 111] Connection refused: {url}")

    assert found.findings[0].text.endswith("http://:***@127.0.0.1:5000/?token=***")
