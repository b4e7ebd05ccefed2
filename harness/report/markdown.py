"""Results as Markdown, for a CI summary or a bug report.

All that comes from a script, a command or a log is put in code, where no renderer reads markup,
HTML, links, mentions or emoji.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import attrs

from harness.core.result import Result
from harness.explore.summary import Summary
from harness.report import exploration, text


def as_markdown(results: Sequence[Result], summary: Summary | None = None) -> str:
    findings = _of_exploration(summary, results) if summary else _of_runs(results)
    blocks = [f"# {text.answer(results, summary)}", *findings, *_conditions(results, summary)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _of_runs(results: Sequence[Result]) -> Iterator[str]:
    if len({result.setup for result in results}) > 1:
        results = [attrs.evolve(r, name=f"{r.name} ({r.setup})") for r in results]
    for result in results:
        if result.verdict != "recovered" or not result.as_expected or text.warnings_of(result):
            meant = ", as expected" * (result.as_expected and result.verdict != "recovered")
            yield f"## {result.verdict}{meant}: {_code(result.name)}"
            details = [*text.warnings_of(result), *text.loss_lines(result)]
            yield _block([result.reason, *details, *text.advice_lines(result)])
            yield from _repeat(result)
    yield from _recovered(results)


def _of_exploration(summary: Summary, results: Sequence[Result]) -> Iterator[str]:
    for number, finding in enumerate(summary.findings, 1):
        first = exploration.first_of(finding, results)
        yield f"## {number}. {finding.verdict}: {', '.join(map(_code, finding.runs))}"
        yield _block([finding.reason, f"cost: {exploration.cost_of(first)}"])
        yield from ("What to change:", _block([finding.change]), *_repeat(first))
    for strip in summary.saves:
        yield f"## {exploration.heading_of_save(strip)}"
        yield _block(exploration.strip_lines(strip))
    for reason, runs in exploration.inconclusive(results).items():
        yield f"## inconclusive: {', '.join(_code(result.name) for result in runs)}"
        yield from (_block([reason]), *_repeat(runs[0]))
    yield from _recovered(results)
    untried = exploration.by_reason(summary.not_tried).items()
    yield from _section("Not tried", [f"{', '.join(names)}: {why}" for why, names in untried])
    yield from _section("What was seen", summary.seen)


def _recovered(results: Sequence[Result]) -> Iterator[str]:
    recovered = [result for result in results if result.verdict == "recovered"]
    yield from _section("Recovered", exploration.recovered_lines(recovered))
    yield from _section("Not checked", exploration.unchecked_lines(recovered))


def _conditions(results: Sequence[Result], summary: Summary | None) -> Iterator[str]:
    pairs = (
        pair
        for result in results
        for pair in {**result.versions, "ray": result.ray, "host": result.host}.items()
    )
    lines = dict.fromkeys(f"{name}: {version}" for name, version in pairs if version)
    yield from _section("Versions", list(lines))
    yield from text.protection_lines(results, summary)


def _repeat(result: Result) -> Iterator[str]:
    yield from ("To repeat it:", _block([result.repeat], "sh"))


def _section(heading: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield from (f"## {heading}", _block(lines))


def _block(lines: Sequence[str], language: str = "text") -> str:
    content = text.printable("\n".join(lines))
    fence = _ticks(content, least=3)
    return f"{fence}{language}\n{content}\n{fence}"


def _code(name: str) -> str:
    content = text.printable(name).replace("\n", "\\n")
    ticks = _ticks(content, least=1)
    # A space on each side is dropped, and keeps a backtick of the text apart from ours.
    return f"{ticks} {content} {ticks}" if "`" in content else f"{ticks}{content}{ticks}"


def _ticks(content: str, least: int) -> str:
    """More backticks than the text has in a row, so that it cannot end its own code."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", content))])
