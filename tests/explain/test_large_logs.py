"""A log is read in pieces, and in part when it repeats itself. Neither may change the answer."""

import pytest

from harness.explain import explain_text
from harness.explain.scan import scan
from harness.explain.weigh import weigh
from harness.explain.window import AFTER, BEFORE
from tests.memory import with_peak

FILLER = b"sampled another fragment\n"
EXHAUSTED = (
    b"Traceback (most recent call last):\n"
    b'  File "env.py", line 3, in step\n'
    b"    sock.connect(address)\n"
    b"OSError: [WinError \x1b[31m10048\x1b[0m] Nur jeweils einmal\n"
)


@pytest.mark.parametrize("seam", [0, AFTER], ids=["between pieces", "between windows"])
def test_a_seam_at_any_byte_of_a_traceback_changes_nothing(seam):
    before = FILLER * (2 * BEFORE // len(FILLER))
    log = before + EXHAUSTED + FILLER * 1000
    for cut in range(len(before) + seam, len(before) + seam + len(EXHAUSTED)):
        [finding] = weigh({None: scan([log[:cut], log[cut:]])}).findings
        assert (finding.cause, finding.repeats) == ("port-exhaustion", 1)
        assert finding.line == before.count(b"\n") + 4


def test_one_enormous_line_is_quoted_where_it_matters():
    [finding] = explain_text("x " * 2_000_000 + "Too many open files " + "y " * 2_000_000).findings
    assert (finding.cause, finding.line) == ("too-many-open-files", 1)
    assert "x Too many open files y" in finding.text
    assert len(finding.text) < 300


def test_one_odd_line_among_a_thousand_repeats_is_read():
    retry = "Retrying in 1 s: [Errno 111] Connection refused\n" * 500
    [finding] = explain_text(f"{retry}giving up: [Errno 111] Connection refused\n{retry}").findings
    assert (finding.line, finding.repeats) == (501, 1001)


def test_memory_does_not_grow_with_the_log():
    def peak(pieces):
        return with_peak(lambda: scan(b"loss 0.5 " * 10_000 for _ in range(pieces)))[1]

    peak(1)
    assert peak(100) < 1.5 * peak(10)
