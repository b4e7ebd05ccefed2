"""What surrounds a phrase: its whole line, the process that wrote it, and its traceback."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from harness.explain.lines import FRESH, LONG, MARGIN, decode, split
from harness.explain.window import Window, squash

#: How many rows a traceback may span.
_TRACEBACK_ROWS = 160

_FRAME = re.compile(r'\s*File\s*"[^"]*",\s*line\s*\d+(?P<source>,\s*in\s*\S+\s*$)?')
_HEADER = re.compile(
    r"Traceback\s*\(most\s*recent|ray(::|_)[\w.:<>]+\(\)\s*(\(|$)|recent call first"
)
_NOTEBOOK_HEADER = re.compile(r"(\w+)\s+Traceback\s*\(most\s*recent")
_CODE = re.compile(
    rf"""\s*"?\s*(?:raise\s+[\w.]+(?:\(|\s*$|\s+from\b)|except\b.*:|\#\s|-+>\s*\d+\s
    |{MARGIN}+\s+(?:[❱>?\ufffd'q]+\s*)?\d+\s              # rich
    |(?:-+>\s*)?(?:\[\d+\]\(\S+:|<a\ href=\S+>\d+</a>)       # a notebook in VS Code
    |(?:print|logger\.\w+|logging\.\w+|warnings\.warn)\(|(?:el)?if\s.*:\s*$|class\s+\w+\(
    |from\s+[\w.]+\s+import\s)""",
    re.VERBOSE,
)
_STATEMENT = re.compile(r"[\w.\[\], ]+(?:=|\w\()|(?:return|assert|raise|with) ")
#: A notebook and rich number the code around a failing line, and Python underlines that line.
_BYSTANDER = re.compile(r"[\s│]*(?:\d+(?:\s|$)|[~^]+\s*$)")
_RAISED = re.compile(r"(?:[A-Za-z_][\w<>]*\.)*(?:[A-Z]\w*[a-z]\w*|error)(?::\s|:?$)")
#: A frame as Python prints it, and as a notebook does.
_PLACE = re.compile(
    r'File\s*(?:"(?P<file>[^"]+)",\s*line\s*(?P<line>\d+)|(?P<cell>\S+):(?P<row>\d+))'
    r"(?:,\s*in\s*(?P<function>[\w.<>]+))?"
)
_ARROW = re.compile(r"\s*-+>\s*\d+\s")


class Context:
    """The surroundings of one place in a window. Each part is worked out only if asked for."""

    def __init__(self, window: Window, offset: int) -> None:
        self._window = window
        self._lines = window.lines
        self._offset = offset
        self._row = window.row(offset)
        self._line = self._lines.whole(self._row)
        self.number = window.number(self._row)
        self.begins = window.first_row + self._line.first
        self.process = self._line.process

    @cached_property
    def line(self) -> str:
        """The line, unwrapped and without its prefix; of a very long one, the part nearby."""
        raw = self._lines.rows[self._row]
        if len(raw) <= LONG and b"\r" not in raw.rstrip(b"\r"):
            return self._line.body.strip()
        column = self._window.column(self._offset)
        # A progress bar leaves many lines' worth of text, each after a carriage return.
        before = raw[max(0, column - LONG // 2) : column].rpartition(b"\r")[2]
        after = raw[column : column + LONG // 2].partition(b"\r")[0]
        return split(decode(before + after))[1].strip()

    def quote(self, phrase: bytes) -> str:
        """The line, without a neighbour that is not surely part of it, unless the phrase is."""
        sure = self._lines.quoted(self._row).body.strip()
        return sure if sure in self.line and phrase in squash(sure.encode()) else self.line

    @cached_property
    def is_code(self) -> bool:
        """Whether a traceback only quotes this line from a program."""
        if _CODE.match(self.line) or _FRAME.match(self.line):
            return True
        if _BYSTANDER.match(self.line):
            return any(_ARROW.match(self._lines.whole(row).body) for row in self._rows(-12, 12))
        frame = _FRAME.match(next(self.earlier(), ""))
        # A frame in Cython or in `exec` has no source, so the exception may come straight after.
        quoted = bool(frame and frame["source"] and '.py"' in frame[0])
        return quoted and not FRESH.match(self.line) and bool(_STATEMENT.match(self.line))

    @cached_property
    def is_heading(self) -> bool:
        """Whether this is a notebook's heading for an exception that it then prints in full."""
        heading = _NOTEBOOK_HEADER.match(self.line)
        if heading is None:
            return False
        later = (self._lines.whole(row) for row in self._rows(1, 3 * _TRACEBACK_ROWS))
        return any(line.body.lstrip().startswith(f"{heading[1]}:") for line in later)

    @cached_property
    def traceback(self) -> str:
        """This line and the frames above it, up to the line before their header."""
        found = [self.line]
        earlier = (body for body in self.earlier() if not _BYSTANDER.match(body))
        for body in earlier:
            found.append(body)
            if _HEADER.search(body):
                found.append(next(earlier, ""))
                break
        else:
            # No header: keep only frames and their code, as in a traceback pasted in part.
            frames = [
                at for at, body in enumerate(found[:20]) if re.search(r"\.pyx?\b|^\s*at ", body)
            ]
            kept = {0, *frames, *(at - 1 for at in frames if at)}
            found = [found[at] for at in sorted(kept)]
        return "\n".join(reversed(found))

    @cached_property
    def raised_at(self) -> str | None:
        """The innermost frame of the traceback that ends in this line."""
        for body in reversed(self.traceback.split("\n")[:-1]):
            if frame := _PLACE.search(body):
                place = f"{frame['file'] or frame['cell']}, line {frame['line'] or frame['row']}"
                return place + (f", in {frame['function']}" if frame["function"] else "")
            if _RAISED.match(body.strip()):
                break
        return None

    def raised(self) -> Context | None:
        """The exception of the traceback that this line heads, whatever its class is called."""
        for row in self._rows(1, _TRACEBACK_ROWS):
            line = self._lines.whole(row)
            if (
                line.first == row
                and line.process == self.process
                and _RAISED.match(line.body.strip())
            ):
                found = Context(self._window, self._window.start(row))
                # A frame that was wrapped leaves its function's name on a row of its own.
                wrapped = next(found.earlier(), "").rstrip().endswith(" in")
                if found.raised_at and not found.is_code and not wrapped:
                    return found
        return None

    @cached_property
    def near(self) -> str:
        """The few lines on either side, whoever wrote them."""
        return "".join(
            self.line if r == self._row else self._lines.text(r) for r in self._rows(-3, 6)
        )

    @cached_property
    def onward(self) -> str:
        """This line and the same process's next few, where a long message goes on."""
        later = {line.first: line for line in map(self._lines.whole, self._rows(1, 12))}
        later.pop(self._line.first, None)
        own = [line.body for line in later.values() if line.process == self.process]
        return "\n".join([self.line, *[body for body in own if body.strip()][:4]])

    def earlier(self) -> Iterator[str]:
        """The same process's lines before this one, the nearest first."""
        row = self._line.first - 1
        while row >= max(0, self._row - _TRACEBACK_ROWS):
            line = self._lines.whole(row)
            row = line.first - 1
            if line.process == self.process and line.body.strip():
                yield line.body

    def _rows(self, start: int, stop: int) -> range:
        return range(max(0, self._row + start), min(len(self._lines.rows), self._row + stop))
