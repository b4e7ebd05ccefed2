"""The same logs as people really have them. Each shape must leave every sample's cause as it is."""

import gzip
import io
import json
import re
import textwrap

import pytest

from harness.explain import explain_text, reading
from harness.explain.sources import explain_stream


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def wrapped(width):
    return each_line(lambda s: "\n".join(s[at : at + width] for at in range(0, len(s), width)))


def coloured(escape):
    def colour(line):
        line = re.sub(
            r"^(\(\w* ?pid=\d+\))",
            f"{escape}[2m{escape}[36m\\1{escape}[0m".replace("\\x", "\\\\x"),
            line,
        )
        return re.sub(r"\b\w+Error\b", lambda name: f"{escape}[1;31m{name[0]}{escape}[0m", line)

    return each_line(colour)


def interleaved(text):
    return each_line(lambda line: f"{line}\n(RolloutWorker pid=999) loading a level")(text)


#: Shapes that keep each line where it was.
IN_PLACE = {
    "colours": coloured("\x1b"),
    "colours that lost their escape": coloured(""),
    "colours spelt out": coloured("\\x1b"),
    "no indentation": each_line(str.strip),
    "quoted": each_line(lambda line: f"> {line}"),
    "indented": each_line(lambda line: f"    {line}"),
    "no-break spaces": lambda text: text.replace(" ", "\N{NO-BREAK SPACE}"),
    "curly quotes": lambda text: re.sub(
        r'"([^"\n]*)"', r"“\1”", re.sub(r"'([^'\n]*)'", "\u2018\\1\u2019", text)
    ),
    "CI clock": each_line(lambda line: f"2025-01-01T10:00:00.1234567Z {line}"),
    "bracketed clock": each_line(lambda line: f"[2025-01-01 10:00:00] {line}"),
    "journal": each_line(lambda line: f"Jan 01 10:00:00 box python[41]: {line}"),
    "Docker Compose": each_line(lambda line: f"trainer-1  | {line}"),
    "padded": each_line(lambda line: line.ljust(120)),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR CR LF": lambda text: text.replace("\n", "\r\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
}
MOVED = {
    **{f"wrapped at {width}": wrapped(width) for width in (60, 79, 80, 100, 120)},
    "wrapped, CRLF": lambda text: wrapped(80)(text).replace("\n", "\r\n"),
    "wrapped at words": each_line(lambda line: textwrap.fill(line, 76)),
    "double-spaced": lambda text: text.replace("\n", "\n\n"),
    "interleaved": interleaved,
    "fenced": lambda text: f"It fails like this:\n```\n{text}```\nAny ideas?\n",
    "JSON lines": each_line(lambda line: json.dumps({"log": line + "\n", "stream": "stderr"})),
}
ENCODINGS = [
    *("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp850", "cp866", "gbk", "shift_jis"),
]


def answer(explanation):
    return explanation.cause, [finding.line for finding in explanation.findings[:1]]


def explain_bytes(data):
    return explain_stream(io.BytesIO(data), "log")


@pytest.mark.parametrize("shape", IN_PLACE)
def test_a_shape_keeps_the_cause_and_its_line(samples, shape):
    seen = {s.title: answer(explain_text(IN_PLACE[shape](s.text))) for s in samples}
    assert seen == {s.title: answer(explain_text(s.text)) for s in samples}


@pytest.mark.parametrize("shape", MOVED)
def test_a_shape_that_moves_lines_keeps_the_cause(samples, shape):
    seen = {s.title: explain_text(MOVED[shape](s.text)).cause for s in samples}
    assert seen == {s.title: s.cause for s in samples}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_an_encoding_keeps_the_cause_and_its_line(samples, encoding):
    seen = {s.title: answer(explain_bytes(s.text.encode(encoding, "replace"))) for s in samples}
    assert seen == {s.title: answer(explain_text(s.text)) for s in samples}


def test_a_wrapped_line_is_quoted_whole():
    line = (
        "ConnectionAbortedError: [WinError 10053] " + "An established connection was aborted " * 4
    )
    assert explain_text(wrapped(80)(line)).findings[0].text == line.strip()


def test_powershell_appends_utf16_to_other_text():
    data = b"starting\r\n" * 30 + "MemoryError\r\n".encode("utf-16-le")
    assert answer(explain_bytes(data)) == ("out-of-memory", [31])


@pytest.mark.parametrize("hole", [4, 4097, 3_000_000])
def test_a_log_that_was_truncated_under_its_writer_begins_with_zeros(hole):
    assert answer(explain_bytes(bytes(hole) + b"starting\nMemoryError\n")) == ("out-of-memory", [2])


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("line", ["Обучение идёт хорошо", "训练开始了", "Η εκπαίδευση"])  # noqa: RUF001
def test_utf16_in_another_script_is_not_taken_for_binary(encoding, line):
    data = (f"{line}\r\n" * 50 + "Too many open files\r\n").encode(encoding)
    assert answer(explain_bytes(data)) == ("too-many-open-files", [51])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_a_letter_across_two_chunks_is_quoted_whole(encoding, monkeypatch):
    monkeypatch.setattr(reading, "CHUNK", 3)
    line = "MemoryError: 内存不足, désolé"
    assert explain_bytes(line.encode(encoding)).findings[0].text == line


def test_a_traceback_that_powershell_appended_keeps_its_line(samples):
    [text] = [sample.text for sample in samples if sample.title == "a pipe in rich's traceback"]
    assert answer(explain_bytes(b"starting\n" + text.encode("utf-16-le"))) == (
        "ipc-peer-exited",
        [8],
    )


def test_gzip_in_several_members():
    data = gzip.compress(b"starting\n") + gzip.compress(b"MemoryError\n")
    assert answer(explain_bytes(data)) == ("out-of-memory", [2])


def test_gzip_that_was_cut_short_is_read_as_far_as_it_goes():
    data = gzip.compress(b"starting\nMemoryError\n" + b"".join(b"%d\n" % n for n in range(9000)))
    assert answer(explain_bytes(data[: len(data) // 2])) == ("out-of-memory", [2])


@pytest.mark.parametrize(
    "after",
    [
        "Cleaning up the temporary folders of this run before the job exits, please wait\ndone",
        "cleaning up",
        "[cleanup] removing /tmp/run",
        "wandb: Waiting for the upload to finish",
    ],
)
def test_the_next_message_is_not_quoted_whatever_the_errors_length(after):
    for length in range(1, 70):
        error = f"ModuleNotFoundError: No module named '{'m' * length}'"
        frame = f'  File "/{"p" * 43}/train.py", line 3, in <module>\n    import m'
        [finding] = explain_text(
            f"Traceback (most recent call last):\n{frame}\n{error}\n{after}\n"
        ).findings
        assert finding.text == error


def test_an_error_after_a_progress_bar_is_quoted_without_the_bar():
    bar = "".join(f"\r{done}%|####| {done}/100" for done in range(100))
    [finding] = explain_text(f"start\n{bar}\rMemoryError: no room\n").findings
    assert (finding.line, finding.text) == (2, "MemoryError: no room")
