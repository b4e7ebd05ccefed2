"""An exploration as a page of text: what was seen, the findings, and what was not tried."""

from __future__ import annotations

import collections
import itertools
import re
import textwrap
from collections.abc import Sequence

import attrs
from rich.console import Console
from rich.text import Text

from harness.core.result import Result
from harness.explore import outcomes
from harness.explore.crashes import Mark, Strip
from harness.explore.findings import Problem, briefly
from harness.explore.summary import Summary
from harness.report.terminal import WIDTH
from harness.report.text import answer, loss_lines, printable, protection_lines, steps_lost

_LABEL = 11
_LONGEST_ROW = 6
_NO_FAILURE = ("recovered", "inconclusive")
_PARTICULARS = r"\S*[\d/\\]\S*"


def first_of(finding: Problem, results: Sequence[Result]) -> Result:
    return next(result for result in results if result.name == finding.runs[0])


def outcomes_of(finding: Problem, results: Sequence[Result]) -> dict[str, list[str]]:
    """Its runs, by what they showed. That is left empty where the finding has said it."""
    shown = {r.name: briefly(r.reason, r) for r in results if r.verdict not in _NO_FAILURE}
    own = {name: shown.get(name, "") for name in finding.runs}
    # Runs that differ only in their figures or their folders showed the same.
    gists = {re.sub(_PARTICULARS, "", finding.reason): ""}
    return by_reason(
        {name: gists.setdefault(re.sub(_PARTICULARS, "", said), said) for name, said in own.items()}
    )


def cost_of(result: Result) -> str:
    costs, lost = loss_lines(result), [loss["name"] for loss in result.lost]
    # With the weights gone, the figures of each part add nothing.
    if "weights" in lost:
        costs = [*loss_lines(attrs.evolve(result, lost=[])), f"lost: {', '.join(lost)}"]
    if steps_lost(result) not in ("-", "0"):
        costs.insert(0, f"steps lost: {steps_lost(result)}")
    if result.recovery_seconds is not None:
        costs.insert(0, f"back in {result.recovery_seconds:.1f} s")
    if result.came_back and any(c.get("launches", 1) > 1 for c in result.checks):
        costs.insert(0, "the job ended, and had to be started again")
    unless = f", unless a watchdog of yours takes over {result.deadline:.0f} s (give --deadline)"
    lasting = {
        "crashed": "the rest of the run, until someone steps in",
        "corrupted": "all that is learnt from then on",
        "stalled": f"the rest of the run, while it seems to go on{unless}",
        "starved": f"the rest of the run, while it seems to go on{unless}",
        "degraded": f"part of the pace, for the rest of the run{unless}",
    }
    return "; ".join(filter(None, [lasting.get(result.verdict), *costs])) or "nothing that was seen"


def recovered_lines(recovered: Sequence[Result]) -> list[str]:
    """What each run cost, and what it owed and was allowed to leave unchecked."""
    lines = []
    for result in recovered:
        owed = (check for check in result.checks if "owed" in check)
        unseen = "".join(f"; owed and not checked: {c['name']} ({c['reason']})" for c in owed)
        lines.append(f"{result.name}: {cost_of(result)}{unseen}")
    return lines


def unchecked_lines(recovered: Sequence[Result]) -> list[str]:
    """What else could not be seen, and in which of these runs."""
    runs = collections.defaultdict(list)
    for result in recovered:
        for check in result.checks:
            if check["status"] == "not checked" and "owed" not in check:
                runs[check["name"], check["reason"]].append(result.name)
    return [
        f"{name}, in {'each run' if len(names) == len(recovered) else ', '.join(names)}: {reason}"
        for (name, reason), names in runs.items()
    ]


def inconclusive(results: Sequence[Result]) -> dict[str, list[Result]]:
    """By their reasons."""
    runs = collections.defaultdict(list)
    for result in results:
        if result.verdict == "inconclusive":
            runs[briefly(result.reason, result)].append(result)
    return runs


def by_reason(reasons: dict[str, str]) -> dict[str, list[str]]:
    names = collections.defaultdict(list)
    for name, reason in reasons.items():
        names[reason].append(name)
    return names


def heading_of(summary: Summary, results: Sequence[Result]) -> str:
    count, made = len(summary.findings), f"in {len(results)} run{'s' * (len(results) != 1)}"
    return f"{count or 'No'} finding{'s' * (count != 1)}, {made}"


def heading_of_save(strip: Strip) -> str:
    tried = f"{strip.tried} of its {strip.points} crash points were tried"
    return f"A save: {tried}, and training resumes from {strip.survived or 'none'}"


def said_of(mark: Mark) -> str:
    """What a crash there leads to."""
    if mark.count > 1:
        return f"{mark.outcome}, nor the next {mark.count - 1}"
    if mark.verdict == "recovered":
        return f"resumes after a real kill ({mark.confirmed_by}), though a trial was in doubt"
    if mark.verdict in (None, "inconclusive"):
        return mark.outcome + ", not confirmed" * (mark.outcome in outcomes.FAILURES)
    return f"{mark.outcome} ({mark.confirmed_by})"


def sign_of(mark: Mark) -> str:
    if mark.outcome == outcomes.RESUMES or mark.verdict == "recovered":
        return "ok"
    return "FAILS" if mark.outcome in outcomes.FAILURES else "?"


def strip_lines(strip: Strip) -> list[str]:
    """Points in a row that lead to the same are shown by the first and the last."""
    lines = []
    for (sign, said), group in itertools.groupby(strip.marks, lambda m: (sign_of(m), said_of(m))):
        points = [mark.point for mark in group]
        if len(points) > _LONGEST_ROW:
            points[1:-1] = [f"... {len(points) - 2} more"]
        lines += [f"  {sign:5}  {points[0]}" + f": {said}" * (said != outcomes.RESUMES)]
        lines += [f"  {sign:5}  {point}" for point in points[1:]]
    return lines


class _Page:
    def __init__(self, out: Console) -> None:
        self._out = out

    def line(self, text: str = "", style: str = "") -> None:
        self._out.print(Text(printable(text), style=style), soft_wrap=True)

    def fold(self, text: str, first: str, style: str = "") -> None:
        wrapper = textwrap.TextWrapper(
            WIDTH, first, " " * len(first), break_long_words=False, break_on_hyphens=False
        )
        self.line(wrapper.fill(printable(text)), style)

    def section(self, heading: str, entries: Sequence[str]) -> None:
        if entries:
            self.line(heading, "bold")
            for entry in entries:
                self.fold(entry, "- ")
            self.line()

    def field(self, name: str, texts: Sequence[str], folds: bool = True) -> None:
        """A text that is indented is code, and is never folded."""
        for place, text in enumerate(texts):
            label = ("" if place else f"   {name}").ljust(_LABEL)
            if folds and not text.startswith(" "):
                self.fold(text, label)
            else:
                self.line(label + text)


def show(out: Console, summary: Summary, results: Sequence[Result]) -> None:
    page = _Page(out)
    page.line(answer(results, summary), "bold")
    page.line()
    page.section("What was seen", [*summary.seen, *protection_lines(results, summary)])
    page.line(heading_of(summary, results), "bold")
    page.line()
    for number, finding in enumerate(summary.findings, 1):
        result, shown = first_of(finding, results), outcomes_of(finding, results).items()
        page.fold(f"{finding.verdict}: {finding.reason}", f"{number}. ", "red")
        page.field("when", [", ".join(names) + f": {said}" * bool(said) for said, names in shown])
        page.field("cost", [cost_of(result)])
        page.field("repeat", [result.repeat], folds=False)
        page.field("change", finding.change.splitlines())
        page.line()
    for strip in summary.saves:
        page.line(heading_of_save(strip), "bold")
        page.line("\n".join([*strip_lines(strip), ""]))
    recovered = [result for result in results if result.verdict == "recovered"]
    page.section("Recovered", recovered_lines(recovered))
    page.section("Not checked in those", unchecked_lines(recovered))
    unsure = ((", ".join(r.name for r in runs), why) for why, runs in inconclusive(results).items())
    page.section("Inconclusive", [f"{names}: {why}" for names, why in unsure])
    untried = by_reason(summary.not_tried).items()
    page.section("Not tried", [f"{', '.join(names)}: {reason}" for reason, names in untried])
    if summary.gate:
        heading = "To gate CI on these, put this in pyproject.toml and run `rl-harness check`"
        page.line(heading, "bold")
        page.line(f"\n{summary.gate}")
