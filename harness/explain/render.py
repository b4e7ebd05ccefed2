"""An explanation as one screen of text, and as JSON."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

from harness.core.causes import CAUSES, NONE
from harness.explain.advice import advice_for
from harness.explain.results import Explanation, Finding, Quote

_WIDTH = 100
#: How many findings a section shows. The JSON has them all.
_SHOWN = 4
_OWN_SCRIPT = "  For your own training, in a new folder, add: --cwd '{run}' -- python train.py"


def as_json(explanation: Explanation) -> dict[str, Any]:
    advice, last = advice_for(explanation), explanation.last_error
    return {
        "format": 1,
        "cause": explanation.cause,
        "findings": [
            {**finding._asdict(), "evidence": [quote._asdict() for quote in finding.evidence]}
            for finding in explanation.findings
        ],
        "notes": list(explanation.notes),
        "harmless": [quote._asdict() for quote in explanation.harmless],
        "last_error": last._asdict() if last else None,
        "raised_at": explanation.raised_at,
        "frameworks": list(explanation.frameworks),
        "checkpoint": explanation.checkpoint,
        "advice": list(advice.steps),
        "command": advice.command,
    }


def as_text(explanation: Explanation) -> str:
    cause, findings, last = explanation.cause, explanation.findings, explanation.last_error
    advice, file = advice_for(explanation), explanation.checkpoint
    if cause == NONE:
        meaning = (
            "the log does not show why it failed" if last else "the log shows no known failure"
        )
    else:
        meaning = CAUSES[cause]
    followed = [finding for finding in findings if finding.role == "consequence"]
    others = [finding for finding in findings if finding.role == "other"]
    reproduce = "Reproduce it" if advice.exact else "No fault makes this cause; to test its effect"
    sections = {
        "Evidence": _evidence(findings[0]) if findings else (),
        "The checkpoint that cannot be loaded": [f"  {file}"] if file else (),
        "What followed from it": _briefly(followed),
        "Also in the log": _briefly(others),
        "Last error": _last_error(explanation),
        "Harmless here": [_quote(quote, 1) for quote in explanation.harmless[:2]],
        "What to do": [_wrap(step, "  - ") for step in advice.steps],
        reproduce: [f"  {advice.command}", _OWN_SCRIPT] if advice.command else (),
    }
    parts = ["\n".join([f"Cause: {cause} ({meaning})", *(_wrap(n, "") for n in explanation.notes)])]
    for title, lines in sections.items():
        if body := "\n".join(lines):
            parts.append(f"{title}:\n{body}")
    return "\n\n".join(parts)


def _evidence(finding: Finding) -> Iterator[str]:
    for index, quote in enumerate(finding.evidence):
        yield _quote(quote, 1 if index else 4)
    if finding.repeats > 1:
        several = len(finding.processes) > 1
        where = f", in {len(finding.processes)} processes" if several else ""
        yield f"  seen {finding.repeats:,} times{where}"


def _last_error(explanation: Explanation) -> Iterator[str]:
    if explanation.last_error:
        yield _quote(explanation.last_error, 2)
    if explanation.raised_at:
        yield f"  raised at {explanation.raised_at}"


def _briefly(findings: list[Finding]) -> Iterable[str]:
    for finding in findings[:_SHOWN]:
        times = f" x{finding.repeats:,}" if finding.repeats > 1 else ""
        yield _quote(finding.evidence[0], 1, f"{finding.cause}{times}, ")
    if len(findings) > _SHOWN:
        yield _wrap("and " + ", ".join(finding.cause for finding in findings[_SHOWN:]), "  ")


def _quote(quote: Quote, lines: int, label: str = "") -> str:
    where = f"{quote.file}, line {quote.line}" if quote.file else f"line {quote.line}"
    start = f"  {label}{where}: "
    if lines > 1:
        return _wrap(start[2:] + quote.text, "  ", "      ")
    room = max(50, _WIDTH - len(start))
    return start + (quote.text if len(quote.text) <= room else quote.text[: room - 3] + "...")


def _wrap(text: str, first: str, rest: str | None = None) -> str:
    indent = " " * len(first) if rest is None else rest
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=first,
        subsequent_indent=indent,
        break_on_hyphens=False,
        break_long_words=False,
    )
