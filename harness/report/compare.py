"""Two JSON reports side by side: which verdicts changed, and which way."""

from __future__ import annotations

import collections
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Optional

import attrs
import msgspec
from rich.console import Console
from rich.text import Text

from harness.core.errors import UsageError, unknown
from harness.core.judge.table import VERDICTS
from harness.report import tables
from harness.report.documents import FORMAT
from harness.report.text import assignments, printable

#: How a cell can differ, the gravest first, with the colour that it is shown in.
_WAYS = {
    "worse": "red",
    "now unknown": "cyan",
    "gone": "cyan",
    "mixed": "yellow",
    "now known": "",
    "better": "green",
    "added": "",
}
_SAME = "the same"


class Run(msgspec.Struct):
    """What is read of a run. Other fields, of earlier and of later releases, are ignored."""

    faults: list[str]
    verdict: str
    name: str = ""
    setup: str = ""
    set: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    # msgspec evaluates this, and Python 3.9 has no `|` for types.
    ray: Optional[str] = None  # noqa: UP045


@attrs.frozen
class Cell:
    """The runs of one scenario and setup. A report that joins folders can have several."""

    old: list[Run] = attrs.Factory(list)
    new: list[Run] = attrs.Factory(list)

    @property
    def way(self) -> str:
        if not (self.old and self.new):
            return "added" if self.new else "gone"
        old, new = (
            {VERDICTS.index(run.verdict) for run in runs if run.verdict != "inconclusive"}
            for runs in (self.old, self.new)
        )
        if old == new:
            return _SAME
        if not (old and new):
            return "now known" if new else "now unknown"
        return "worse" if min(new) < min(old) else "better" if min(new) > min(old) else "mixed"


def read_runs(path: Path) -> list[Run]:
    try:
        # Given bytes, this also reads the UTF-16 and the byte order mark of Windows tools.
        report = json.loads(path.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not a JSON report: {error}") from None
    if not isinstance(report, dict) or not {"format", "runs"} <= report.keys():
        raise UsageError(f'{path} is not from check or matrix: it needs "format" and "runs"')
    if report["format"] != FORMAT:
        raise UsageError(f"{path} has format {report['format']!r}; this release reads {FORMAT}")
    try:
        runs = msgspec.convert(report["runs"], list[Run])
    except (msgspec.ValidationError, UnicodeError) as error:
        raise UsageError(f"{path}: {str(error).replace('`$', '`runs')}") from None
    for number, run in enumerate(runs):
        if run.verdict not in VERDICTS:
            raise UsageError(f"{path}: runs[{number}]: {unknown('verdict', run.verdict, VERDICTS)}")
    if not runs:
        raise UsageError(f"{path} has no runs")
    return runs


def paired(old: Sequence[Run], new: Sequence[Run]) -> list[Cell]:
    """The command is no part of what makes a cell: its Python differs when Ray does."""
    cells: dict[str, Cell] = collections.defaultdict(Cell)
    for run in old:
        cells[_key(run)].old.append(run)
    for run in new:
        cells[_key(run)].new.append(run)
    return list(cells.values())


def _key(run: Run) -> str:
    return json.dumps([run.name, run.faults, run.setup, run.set], sort_keys=True)


def show(out: Console, cells: Sequence[Cell]) -> None:
    ways = list(_WAYS)
    changed = sorted((c for c in cells if c.way != _SAME), key=lambda c: ways.index(c.way))
    old, new = [r for c in cells for r in c.old], [r for c in cells for r in c.new]
    if changed:
        rows: list[list[str | Text]] = []
        for cell in changed:
            run = (cell.old or cell.new)[0]
            setup = run.setup + (f" ({assignments(run.set)})" if run.set else "")
            name = run.name or " + ".join(run.faults)
            words = [name, setup, _verdicts(cell.old), _verdicts(cell.new)]
            rows.append([*words, Text(cell.way, _WAYS[cell.way])])
        sides = _heading("old", old), _heading("new", new)
        tables.show(out, ["scenario", "setup", *sides, "change"], rows)
    notes = [note for cell in changed if cell.old and cell.new for note in _resettings(cell)]
    for line in [*dict.fromkeys(notes), _summary(cells)]:
        out.print(Text(printable(line)), soft_wrap=True)


def _heading(side: str, runs: Sequence[Run]) -> str:
    versions = dict.fromkeys(run.ray for run in runs if run.ray)
    return f"{side} (Ray {', '.join(versions)})" if versions else side


def _verdicts(runs: Sequence[Run]) -> str:
    return ", ".join(dict.fromkeys(run.verdict for run in runs)) or "-"


def _resettings(cell: Cell) -> list[str]:
    """A profile, or a default of RLlib's, may be what changed."""
    old: Mapping[str, Any] = cell.old[0].settings
    new, setup = cell.new[0].settings, cell.new[0].setup
    return [
        f"{setup}: {name} was {old[name]}, and is {new[name]}"
        for name in old
        if name in new and old[name] != new[name]
    ]


def _summary(cells: Sequence[Cell]) -> str:
    counts = collections.Counter(cell.way for cell in cells)
    parts = ", ".join(f"{counts[way]} {way}" for way in [*_WAYS, _SAME] if counts[way])
    blind = sum(c.way == _SAME and _verdicts(c.new) == "inconclusive" for c in cells)
    unjudged = f" ({blind} of them inconclusive both times)" if blind else ""
    return f"{len(cells)} {'cell' if len(cells) == 1 else 'cells'}: {parts}{unjudged}."
