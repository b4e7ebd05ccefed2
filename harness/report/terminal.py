"""Results as tables in a terminal."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import IO

from rich.console import Console
from rich.text import Text

from harness.core.result import Result
from harness.frameworks.rllib.workload import untested
from harness.report import tables
from harness.report.text import (
    advice_lines,
    answer,
    assignments,
    check_lines,
    printable,
    protection_lines,
    status_of,
    steps_lost,
)

_COLOURS = {"recovered": "green", "degraded": "yellow", "inconclusive": "cyan"}
#: Of a file or a pipe, such as a CI job's log.
WIDTH = 80


def console(file: IO[str] | None = None, stderr: bool = False) -> Console:
    made = Console(file=file, stderr=stderr, highlight=False, markup=False, emoji=False)
    if not made.is_terminal:
        made.width = WIDTH
    return made


def show_runs(out: Console, results: Sequence[Result]) -> None:
    """The answer, a row a run, and then the proof that each fired."""
    _show_answer(out, results)
    setups = collections.Counter(name for name, _ in {(r.name, r.setup) for r in results})
    names = [r.name + f" ({r.setup})" * (setups[r.name] > 1) for r in results]
    rows: list[list[str | Text]] = []
    for result, name in zip(results, names):
        seconds = "-" if result.recovery_seconds is None else f"{result.recovery_seconds:.1f} s"
        rows.append([name, _verdict(result), seconds, steps_lost(result), result.cause])
    figures = ("back in", "steps lost")
    tables.show(out, ["scenario", "verdict", *figures, "root cause"], rows, figures)
    for result, name in zip(results, names):
        more = result.fired - len(result.proofs)
        proofs = [*result.proofs, *[f"and {more} more"] * (more > 0)] or ["never fired"]
        out.print(_text(f"{name}: {'; '.join(proofs)}"), soft_wrap=True)
    out.print()


def show_grid(out: Console, results: Sequence[Result]) -> None:
    """The answer, and then a row a scenario and a column a profile."""
    _show_answer(out, results)
    profiles = list(dict.fromkeys(result.profile for result in results))
    rows: list[list[str | Text]] = []
    for name in dict.fromkeys(result.name for result in results):
        cells = {r.profile: _verdict(r, timed=True) for r in results if r.name == name}
        rows.append([name, *(cells.get(profile, "") for profile in profiles)])
    tables.show(out, ["scenario", *(profile or "its own settings" for profile in profiles)], rows)


def _show_answer(out: Console, results: Sequence[Result]) -> None:
    out.print(Text(answer(results), style="bold"), soft_wrap=True)
    out.print()


def show_notes(out: Console, results: Sequence[Result], survey: bool = False) -> None:
    """Why each run got its verdict, what was not checked, and what all of them were made with."""
    lines = []
    for result in results:
        # The built-in workload's runs are many and alike, and so is a grid's. Reports have them.
        detailed = bool(result.command) and not survey
        failed = not (survey or result.verdict == "recovered")
        if result.verdict == "inconclusive" or detailed or failed:
            name = f"{result.name}, {result.profile}" if survey else result.name
            hung = "; its shutdown hung" if result.hung_shutdown else ""
            lines.append(f"{name}: {result.verdict}: {result.reason}{hung}")
            checks = check_lines(result) if detailed and result.fired else []
            lines += [f"  {line}" for line in (*checks, *advice_lines(result))]
    notes = [*_unchecked(results, survey), *(n for r in results for n in _conditions(r, survey))]
    notes += protection_lines(results)
    if judged := [result.as_expected for result in results if result.expected]:
        notes.append(f"As expected: {sum(judged)} of {len(judged)}.")
    for line in [*lines, *[""] * bool(lines), *dict.fromkeys(notes)]:
        out.print(_text(line), soft_wrap=True)


def _unchecked(results: Sequence[Result], survey: bool) -> list[str]:
    """For runs whose checks are not listed one by one: their warnings, and what was not seen."""
    counts = collections.Counter(
        f"{check['name']}: {status_of(check)} ({check['reason']})"
        for result in results
        for check in result.checks * (survey or not result.command)
        if check["status"] == "warning"
        or (check["status"] == "not checked" and result.verdict == "recovered")
    )
    return [
        line + f", in {count} of {len(results)} runs" * (count < len(results))
        for line, count in counts.items()
    ]


def _conditions(result: Result, survey: bool) -> list[str]:
    notes = []
    if result.set and not survey:
        notes.append(f"Set: {assignments(result.set)}")
    if result.lacking:
        where = f"Ray {result.ray} as used here" if result.ray else "a script without RLlib"
        notes.append(f"Not applied, as {where} lacks it: {', '.join(result.lacking)}")
    if result.recovery_seconds is not None and result.mode == "warm":
        notes.append(
            "Warm runs restart faster than real ones. For true recovery times, use --cold."
        )
    if result.command and result.verdict == "crashed" and "--restart" not in result.repeat:
        notes.append("If a scheduler would start your script again, give --restart N.")
    if result.command and (warning := untested(result.ray)):
        notes.append(warning)
    if result.host and "Wine" in result.host:
        notes.append(f"Host: {result.host}")
    return notes


def _verdict(result: Result, timed: bool = False) -> Text:
    text = Text(result.verdict, style=_COLOURS.get(result.verdict, "red"))
    if timed and result.recovery_seconds is not None:
        text.append(f"\n{result.recovery_seconds:.1f} s {result.mode}", style="dim")
    if result.expected and result.expected != ["recovered"]:
        wanted = "as expected" if result.as_expected else f"expected {' or '.join(result.expected)}"
        text.append(f"\n({wanted})", style="dim")
    return text


def _text(text: str) -> Text:
    return Text(printable(text))
