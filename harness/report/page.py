"""Results as one HTML page, which has no script and loads nothing."""

from __future__ import annotations

import collections
import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

import attrs
import jinja2
import markupsafe

from harness.core import history
from harness.core.causes import CAUSES
from harness.core.result import Result
from harness.explore.summary import Summary
from harness.report import exploration, state_table, timeline
from harness.report.text import (
    advice_lines,
    answer,
    assignments,
    loss_lines,
    ordered_checks,
    printable,
    protection_lines,
    status_of,
    steps_lost,
)
from harness.system.files import tail

#: Each verdict's sign and meaning, from the best to the worst.
_VERDICTS = {
    "recovered": ("✓", "every runner stepped again, and training went on"),
    "degraded": ("◐", "training goes on, but with fewer or slower workers"),
    "starved": ("○", "iterations finish, with no steps in them"),
    "stalled": ("‖", "no iteration finishes, or no update is made"),
    "regressed": ("↶", "training came back without something that it had learnt"),
    "crashed": ("✕", "training ended for good"),
    "corrupted": ("≠", "training goes on with wrong data or weights"),
    "inconclusive": ("?", "the run does not show enough either way"),
}

_LOG_BYTES = 64 * 1024
_LOG_LINES = 12
_LINE_LENGTH = 240
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


@attrs.frozen
class _Run:
    anchor: str
    result: Result
    column: str
    timeline: timeline.Timeline | None
    #: Why there is no timeline.
    no_timeline: str
    log: list[str]
    advice: list[str]
    state: list[state_table.Row]


def as_html(results: Sequence[Result], summary: Summary | None = None) -> str:
    """Timelines and log lines are read from each result's files, if those are still there."""
    columns = _columns(results)
    runs = [_run(f"run-{n}", *pair) for n, pair in enumerate(zip(results, columns), 1)]
    rows: dict[tuple[str, ...], dict[str, list[_Run]]] = {}
    for run in runs:
        row = rows.setdefault((run.result.name, *run.result.faults), {})
        row.setdefault(run.column, []).append(run)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("harness.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        assignments=assignments,
        steps_lost=steps_lost,
        ordered_checks=ordered_checks,
        loss_lines=loss_lines,
        status_of=status_of,
    )
    templates.globals.update(
        exploration=exploration,
        verdicts=_VERDICTS,
        causes=CAUSES,
        marks=timeline.MARKS,
        height=timeline.HEIGHT,
        course_box=f"0 0 {state_table.WIDTH} {state_table.HEIGHT}",
    )
    page = templates.get_template("page.html").render(
        answer=answer(results, summary),
        protection=protection_lines(results, summary),
        runs=runs,
        summary=summary,
        results=results,
        anchors={run.result.name: run.anchor for run in runs},
        rows=rows,
        columns=list(dict.fromkeys(columns)),
        counts=collections.Counter(result.verdict for result in results),
        rays=list(dict.fromkeys(result.ray for result in results if result.ray)),
        hosts=list(dict.fromkeys(result.host for result in results if result.host)),
        modes={result.mode for result in results},
    )
    return page + "\n"


def _as_text(value: object) -> object:
    plain = isinstance(value, str) and not isinstance(value, markupsafe.Markup)
    return printable(str(value).replace("\t", "    ")) if plain else value


def _columns(results: Sequence[Result]) -> list[str]:
    """The heading that each result stands under. Two versions of Ray never share one."""
    several = len({result.ray for result in results if result.ray}) > 1
    return [r.setup + (f", Ray {r.ray}" if several and r.ray else "") for r in results]


def _run(anchor: str, result: Result, column: str) -> _Run:
    chart, why, state = None, "its history could not be read", state_table.rows_of(result, [])
    damaged = (OSError, ValueError, LookupError, TypeError, AttributeError)
    with contextlib.suppress(*damaged), Path(result.history).open("rb") as file:
        events = history.decode(file)
        chart, why = timeline.timeline_of(events), "no step was taken"
        state = state_table.rows_of(result, events)
    lines = _COLOUR.sub("", tail(Path(result.log), _LOG_BYTES)).replace("\r\n", "\n").split("\n")
    log = [_shortened(line) for line in lines if line.strip()][-_LOG_LINES:]
    # The root cause and its lines have a place of their own.
    advice = advice_lines(attrs.evolve(result, cause_lines=[]))[bool(result.advice) :]
    return _Run(anchor, result, column, chart, why, log, advice, state)


def _shortened(line: str) -> str:
    return line if len(line) <= _LINE_LENGTH else line[:_LINE_LENGTH] + "…"
