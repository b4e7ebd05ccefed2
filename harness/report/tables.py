"""A table in a terminal, in which no word is broken to make it fit."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from harness.report.text import printable

_GAP = 2


def show(
    out: Console,
    headings: Sequence[str],
    rows: Sequence[Sequence[str | Text]],
    figures: Collection[str] = (),
) -> None:
    """Where its words are too long for that, each row is a name with its cells below it."""
    cells = [[_text(cell) for cell in row] for row in (headings, *rows)]
    widths = _widths(list(zip(*cells)), out.width - _GAP * (len(headings) - 1))
    if widths:
        table = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False, show_edge=False)
        for heading, width in zip(cells[0], widths):
            side = "right" if heading.plain in figures else "left"
            table.add_column(heading, width=width, justify=side)  # type: ignore[arg-type]
        for row in cells[1:]:
            table.add_row(*row)
        out.print(table)
    for name, *rest in () if widths else cells[1:]:
        out.print(name, soft_wrap=True)
        for heading, cell in zip(cells[0][1:], rest):
            if cell.plain not in ("", "-"):
                line = Text.assemble("  ", heading, ": ", Text(" ").join(cell.split()))
                out.print(line, soft_wrap=True)
    out.print()


def _widths(columns: Sequence[Sequence[Text]], room: int) -> list[int] | None:
    """Each column has room for its longest word. Those that are nearest to whole get the rest."""

    def longest(column: Sequence[Text], separator: str | None) -> int:
        pieces = (piece for cell in column for piece in cell.plain.split(separator))
        return max(map(cell_len, pieces), default=1)

    widths = [longest(column, None) for column in columns]
    wanted = [longest(column, "\n") - width for column, width in zip(columns, widths)]
    if sum(widths) > room:
        return None
    for place in sorted(range(len(widths)), key=wanted.__getitem__):
        widths[place] += min(wanted[place], room - sum(widths))
    return widths


def _text(cell: str | Text) -> Text:
    return Text(printable(cell)) if isinstance(cell, str) else cell
