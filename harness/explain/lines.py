"""Lines as their programs wrote them: without what was put before them, and unwrapped."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from itertools import count
from typing import NamedTuple

from harness.explain.records import message

#: How much of a very long line is read.
LONG = 1200
#: Over how many rows, each way, a line may have been wrapped.
_WRAPS = 30
_CONSOLES = (72, 79, 80, 100, 120, 132)

_PREFIX = re.compile(
    r"""(?:\s*>(?:\s|$)                                 # a forum's quoting
        | \s*\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)\s  # a CI service's clock
        | \[[\d:.,/\ TZ-]{8,30}\]\s                     # any other clock
        | \w{3}\ [\ \d]\d\ [\d:]{8}\ \S+\ \S+:\s        # the system's journal
        | python[\d.]*(?:\.exe)?\ :\s                   # PowerShell, on a first line of errors
        | \s*(?:`|\*\*)(?=[A-Z])                        # Markdown
    )*
    (?:\s*(?:
        \((?P<ray>[^()\n]{0,80}?pid=\w+|raylet|gcs_server)(?:,\ ip=[^)]{1,45})?\)
        | (?P<cut>pid=\d+)\)                            # Ray's, its start eaten by a progress bar
        | \[(?P<rank>(?:rank|default)\d+)\]:
        | \[(?P<mpi>\d+,\d+)\]<std(?:out|err)>:
        | ERROR\ \d\d-\d\d\ [\d:]{8}\ \[?\S+:\d+\]       # vLLM, on each line of a traceback
        | (?P<service>[\w.-]{1,60}[-_]\d+)\s+\|         # Docker Compose
    )\ ?)*""",
    re.VERBOSE,
)
_EXCEPTION = r"(?:[A-Za-z_][\w.]*\.)?(?:[A-Z]\w*)?(?:Error|Exception|Interrupt|error|timeout)\b"
#: The edge of rich's box: in any code page, and in UTF-16 that is read as UTF-8.
MARGIN = r"(?:[│|?\ufffd]|\x02%|%\x02)"
#: How lines begin that cannot be the rest of a wrapped one.
FRESH = re.compile(
    rf"""\s*(?:File\ "|Traceback\ \(|During\ handling|Process\ (?:\S+:|finished)|$
    |\[?\d{{4}}-\d\d-\d\d|\[?(?:WARNING|INFO|DEBUG|ERROR)[:\]]|\([^()]*pid=|\(raylet
    |\[rl-harness\]|Killed\s*$|{MARGIN}\s|[╭╰]|{_EXCEPTION}(?::\ |\s*$)
    |[a-z_]+\.(?:[a-z_]+\.)*[A-Z]\w+:\ )""",
    re.VERBOSE,
)
#: How a message may begin, and how one may end. Either can also stand in the middle of a line.
_OPENING = re.compile(r"[A-Z][a-z]+ [a-z]|[a-z][\w.-]*: |\[[\w .:/-]+\] |  ")
_CLOSING = re.compile(r"""\s(?:'[^']*'|"[^"]*")$""")


class Line(NamedTuple):
    #: The row on which it begins.
    first: int
    process: str | None
    body: str


def split(text: str) -> tuple[str | None, str]:
    """The process that a line's prefix names, and the rest of the line."""
    prefix = _PREFIX.match(text)
    assert prefix is not None
    process = prefix["ray"] or prefix["cut"] or prefix["rank"] or prefix["mpi"] or prefix["service"]
    return process, text[prefix.end() :]


def decode(raw: bytes) -> str:
    # One line is too little to tell code pages apart, and a wrong guess would mislead.
    text = raw.decode(errors="replace").removeprefix("\x1f")
    if text.rstrip().endswith("}") and (body := split(text)[1]).startswith('{"'):
        return text[: -len(body)] + message(body)
    return text


class Lines:
    """The rows of some text, and the lines that they are parts of."""

    def __init__(self, text: bytes) -> None:
        self.rows = text.split(b"\n")
        self._known: dict[int, Line] = {}

    def text(self, row: int) -> str:
        return decode(self.rows[row][:LONG].rstrip(b"\r"))

    def whole(self, row: int) -> Line:
        """With every row that may be part of the line."""
        if row not in self._known:
            self._known[row] = self._joined(row, self._joint)
        return self._known[row]

    def quoted(self, row: int) -> Line:
        """Without the rows that only their length speaks for: any line may be as long as a row."""
        return self._joined(row, self._sure_joint)

    def _joined(self, row: int, joint_of: Callable[[int], str | None]) -> Line:
        first = row
        while first > max(0, row - _WRAPS) and joint_of(first) is not None:
            first -= 1
        process, body = split(self.text(first))
        for later in range(first + 1, min(len(self.rows), row + _WRAPS)):
            joint = joint_of(later)
            if joint is None:
                break
            body = (body.rstrip() if joint else body) + joint + self.text(later)
        return Line(first, process, body)

    def _sure_joint(self, row: int) -> str | None:
        joint = self._joint(row)
        return joint if joint is None or self._reads_on(row) or self._is_wrapped else None

    def _reads_on(self, row: int) -> bool:
        """Whether the words at the break before a row suggest one line."""
        above, text = self.text(row - 1).rstrip(), self.text(row)
        return not (_OPENING.match(text) or (_CLOSING.search(above) and text[:1].isalpha()))

    @cached_property
    def _is_wrapped(self) -> bool:
        """Whether several different lines read on from one row to the next."""
        breaks = (row for row in range(1, len(self._sample)) if self._joint(row) is not None)
        return len({_wording(self.rows[row]) for row in breaks if self._reads_on(row)}) > 1

    def _joint(self, row: int) -> str | None:
        """What joins a row to the one above, or None if it begins a line."""
        spare = (self._cut_at or -1) - len(self.rows[row - 1].rstrip())
        if spare in (0, 1):
            text = self.text(row)
            if not FRESH.match(text) and not FRESH.match(split(text)[1]):
                return " " * spare
        return " " if self._widest and self._overflowed(row, self._widest) else None

    def _overflowed(self, row: int, width: int) -> bool:
        """Whether the row's first word is there because the row above had no room for it."""
        above, word = self.rows[row - 1].rstrip(), self.rows[row][:width].partition(b" ")[0].strip()
        if not word or len(above) + 1 + len(word) <= width or above.lstrip().startswith(b"File "):
            return False
        text = self.text(row)
        return not FRESH.match(text) and split(text)[1] == text

    @cached_property
    def _sample(self) -> list[bytes]:
        return [row.rstrip() for row in self.rows[:3000]]

    @cached_property
    def _cut_at(self) -> int | None:
        """The column at which a console cut lines: more of them end there than after it."""
        wordings: defaultdict[int, set[bytes]] = defaultdict(set)
        for row, bare in zip(self.rows, self._sample):
            # A cut may fall just after a space. More spaces than one are padding.
            wordings[len(bare) + (row[len(bare) :].rstrip(b"\r") == b" ")].add(_wording(bare))
        longer = 0
        for length in sorted(wordings, reverse=True):
            here = len(wordings[length])
            if 40 <= length <= 300 and here > longer and (here > 1 or length in _CONSOLES):
                return length
            longer += here
        return None

    @cached_property
    def _widest(self) -> int | None:
        """The width, if lines may have been broken between words, as PowerShell and mail do."""
        width = max(map(len, self._sample))
        if not 60 <= width <= 200:
            return None
        # The longest line of any text leaves no room for a word, so one such line shows nothing.
        wordings = list(map(_wording, self._sample))
        # A log repeats itself, and one of each pair of rows is enough to look at.
        pairs = dict(zip(zip(wordings, wordings[1:], map(len, self._sample)), count(1)))
        full = {wordings[row - 1] for row in pairs.values() if self._overflowed(row, width)}
        return width if len(full) > 1 else None


def _wording(row: bytes) -> bytes:
    return row[:LONG].translate(None, b"0123456789")
