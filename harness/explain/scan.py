"""One pass over a log: finds every phrase, and reads each in its context."""

from __future__ import annotations

import functools
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from harness.core.causes import NONE
from harness.core.secrets import Secrets
from harness.explain import checkpoints
from harness.explain.context import Context
from harness.explain.frameworks import shown_in
from harness.explain.signatures import Case, Phrase, compiled, phrases
from harness.explain.window import Window, windows

#: Reading context is the costly part. A phrase's first occurrences are all read. After those,
#: its lines in a window are grouped by their wording, and a few stand for the rest.
_READ_ALL = 100
_COMPARED = 2000
_GROUPS = 3
#: With more lines than can be compared, the window is only sampled.
_SAMPLED = 200
#: What differs between repeats of one message: times, process ids, addresses.
_VARYING = b"0123456789abcdef"
_EXCERPT = 240
#: The phrase whose cases are read on the line that ends its traceback.
_TRACEBACK = "Traceback (most recent call last):"
_SEVERAL = re.compile(r"\[repeated (\d{1,9})x across cluster\]")


class Clue(NamedTuple):
    """A line that shows something."""

    case: Case
    phrase: str
    line: int
    text: str
    process: str | None
    #: How many lines it stands for.
    lines: int
    #: How many lines before it showed training going on.
    progress: int
    #: The number of the row on which a wrapped line began.
    begins: int
    #: For an error that points to no cause, its innermost frame.
    raised_at: str | None
    #: For a checkpoint that cannot be loaded, its name.
    checkpoint: str | None


class Scan(NamedTuple):
    evidence: list[Clue]
    progress: int
    frameworks: set[str]


@functools.cache
def _matcher() -> BytesAhoCorasick:
    return BytesAhoCorasick([p.squashed for p in phrases()], matchkind=MatchKind.LeftmostLongest)


def scan(chunks: Iterable[bytes]) -> Scan:
    """The evidence in one log, in the order of its lines."""
    evidence: list[Clue] = []
    seen: Counter[str] = Counter()
    frameworks: set[str] = set()
    progress = 0
    for window in windows(chunks):
        hits, known = _hits(window), len(seen)
        steps = _progress_rows(window, hits)
        # Fallbacks have the most conditions, so they come last, and only on lines that need one.
        settled: set[int] = set()
        for phrase, offsets in sorted(hits, key=lambda hit: hit[0].cases[0].fallback):
            if phrase.cases[0].cause == "progress":
                continue
            for offset, lines in _chosen(window, offsets, seen[phrase.text]):
                before = progress + bisect_left(steps, window.row(offset))
                found = _read(window, phrase, offset, lines, before, settled)
                settled.update(each.begins for each in found if not each.case.fallback)
                evidence += found
            seen[phrase.text] += len(offsets)
        progress += len(steps)
        # A framework names itself as it starts and as it fails, so the rest need not be searched.
        if not window.own.start or len(seen) > known:
            frameworks |= shown_in(window.squashed)
    in_order = sorted(_without_fallbacks(evidence), key=lambda each: each.begins)
    return Scan(in_order, progress, frameworks)


def _hits(window: Window) -> list[tuple[Phrase, list[int]]]:
    starts: defaultdict[int, list[int]] = defaultdict(list)
    for index, start, _ in _matcher().find_matches_as_indexes(window.squashed):
        starts[index].append(start)
    own = window.own
    return [
        (phrases()[index], mine)
        for index, found in starts.items()
        if (mine := found[bisect_left(found, own.start) : bisect_left(found, own.stop)])
    ]


def _progress_rows(window: Window, hits: list[tuple[Phrase, list[int]]]) -> list[int]:
    rows: set[int] = set()
    for phrase, offsets in hits:
        if phrase.cases[0].cause == "progress":
            ends, size = window.ends, len(phrase.squashed)
            found = zip(offsets, map(bisect_right, repeat(ends), offsets))
            rows.update(row for offset, row in found if offset + size <= ends[row])
    # A traceback quotes such words too, as in `reward = step(action)`.
    if len(rows) < _READ_ALL:
        rows = {row for row in rows if _reports_numbers(window, row)}
    return sorted(rows)


def _reports_numbers(window: Window, row: int) -> bool:
    context = Context(window, window.start(row))
    return bool(re.search(r"\d", context.line)) and not context.is_code


def _chosen(window: Window, offsets: list[int], seen: int) -> Iterator[tuple[int, int]]:
    """Which occurrences to read, each with the number of lines that it stands for."""
    if seen + len(offsets) <= _READ_ALL:
        yield from zip(offsets, repeat(1))
        return
    stride = 1 if len(offsets) <= _COMPARED else len(offsets) // _SAMPLED
    groups: defaultdict[bytes, list[int]] = defaultdict(list)
    compared, ends, text = offsets[:-1:stride], window.ends, window.squashed
    for offset, row in zip(compared, map(bisect_right, repeat(ends), compared)):
        start, end = max(ends[row - 1] if row else 0, offset - 80), min(ends[row], offset + 80)
        groups[text[start:end].translate(None, _VARYING)].append(offset)
    # The rarest wording is the likeliest to be news, and the commonest carries the count.
    ranked = sorted(groups.values(), key=len)
    rare = _GROUPS if stride == 1 else 1
    kept = ranked[: rare if seen else _READ_ALL]
    if len(ranked) > len(kept):
        kept.append(ranked[-1])
    rest = len(offsets) - 1 - sum(map(len, kept))
    for group in kept:
        yield group[0], len(group) + (rest if group is kept[-1] else 0)
    yield offsets[-1], 1


def _read(
    window: Window, phrase: Phrase, offset: int, lines: int, before: int, settled: set[int]
) -> list[Clue]:
    if _runs_on(window, phrase, offset):
        return []
    context = Context(window, offset)
    if phrase.text == _TRACEBACK:
        if (raised := context.raised()) is None:
            return []
        context = raised
    if phrase.cases[0].fallback and context.begins in settled:
        return []
    case = next((case for case in phrase.cases if _holds(case, context)), None)
    if case is None and phrase.text.endswith("Error") and not phrase.cases[0].fallback:
        # An `EOFError` that has nothing to do with a pipe is still an exception.
        case = next((case for case in _any_exception() if _holds(case, context)), None)
    if case is None or not case.cause or context.is_code or context.is_heading:
        return []
    if several := _SEVERAL.search(context.line):
        lines *= int(several[1])
    text = _excerpt(context.quote(b"" if phrase.text == _TRACEBACK else phrase.squashed), phrase)
    process = context.process and printable(context.process)
    place = context.raised_at if case.cause == NONE else None
    file = checkpoints.named(context) if case.cause == "corrupt-checkpoint" else None
    place, file = place and printable(place), file and printable(file)
    number, begins = context.number, context.begins
    return [Clue(case, phrase.text, number, text, process, lines, before, begins, place, file)]


@functools.cache
def _any_exception() -> tuple[Case, ...]:
    return next(phrase.cases for phrase in phrases() if phrase.text == "Error:")


def _runs_on(window: Window, phrase: Phrase, offset: int) -> bool:
    """Whether the phrase's number is only part of a longer one, as `signal 9` in `signal 95`."""
    text, end = window.squashed, offset + len(phrase.squashed)
    digits = text[end - 1 : end + 1]
    return len(digits) == 2 and digits.isdigit() and window.row(end) == window.row(end - 1)


def _holds(case: Case, context: Context) -> bool:
    return all(
        bool(compiled(pattern).search(getattr(context, place) or "")) == wanted
        for place, pattern, wanted in case.conditions
    )


def _excerpt(line: str, phrase: Phrase) -> str:
    """The line, or the part of it that has the phrase, with no secret or control character."""
    start, end = 0, _EXCERPT
    if len(line) > _EXCERPT:
        spaced = r"\s*".join(map(re.escape, phrase.squashed.decode()))
        match = re.search(spaced, line, re.IGNORECASE)
        end = max(_EXCERPT, min(len(line), match.end() + 60 if match else 0))
        start = end - _EXCERPT
    text = ("..." if start else "") + line[start:end] + ("..." if end < len(line) else "")
    return printable(Secrets([], {"": text}).masked(text))


def printable(text: str) -> str:
    """Text without control characters, which includes those that reorder or hide other text."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)


def _without_fallbacks(found: list[Clue]) -> list[Clue]:
    """Drops what is said better by other evidence on the same line."""
    best: dict[int, int] = {}
    for each in found:
        best[each.begins] = max(_precedence(each.case), best.get(each.begins, 0))
    return [each for each in found if _precedence(each.case) == best[each.begins]]


def _precedence(case: Case) -> int:
    if not case.fallback:
        return 1000
    # That a line is an exception is the least that can be said of it.
    return 0 if case.cause in ("worker-exception", NONE) else case.depth
