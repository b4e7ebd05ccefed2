"""The words that every kind of report uses."""

from __future__ import annotations

import collections
from collections.abc import Mapping, Sequence
from typing import Any

from harness.core.judge.check_results import NOT_APPLICABLE
from harness.core.judge.table import VERDICTS
from harness.core.result import Result
from harness.core.units import show_rounded_size, show_some
from harness.explore.summary import Summary

_WHEN = ("before", "after")
_UNITS = {"optimizer": " steps", "replay-buffer": " entries"}
PROTECTIONS = {
    "private-view": "each run has a private view of your files",
    "stop-any-writer": "a run is stopped before any of its programs changes your files",
    "stop-python-writers": (
        "a run is stopped before its Python code changes your files; "
        "compiled code and other programs are not watched"
    ),
}


def answer(results: Sequence[Result], summary: Summary | None = None) -> str:
    """The line that a report opens with. It has none of the user's text."""
    if summary:
        # A run of which any verdict is expected, as a power cut is, can only be a warning.
        results = [r for r in results if len(r.expected) <= 1 or r.verdict == "recovered"]
    counts = collections.Counter(result.verdict for result in results)
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict])
    unmet = {result.verdict for result in results if not result.as_expected}
    if summary and summary.left_out:
        tally += ", " * bool(tally) + f"{len(summary.left_out)} left out"
    if not tally:
        return "Not known: no fault could be tried"
    if results and not any(result.expected for result in results):
        return f"{_count(len(results), 'run')}: {tally}"
    if unmet - {"inconclusive"}:
        found = ""
        if summary:
            found = f", with {_count(len(summary.findings), 'finding')} from these runs"
        survives = set(counts) <= {"recovered", "inconclusive"}
        return f"{'Not as expected' if survives else 'Training did not survive'}{found}: {tally}"
    if unmet or (summary and summary.left_out):
        return f"Not known whether training survives: {tally}"
    return f"{'Training survived' if set(counts) == {'recovered'} else 'As expected'}: {tally}"


def _count(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"


def protection_lines(results: Sequence[Result], summary: Summary | None = None) -> list[str]:
    """Nothing for runs of a release that did not record it."""
    used = {each.protection for each in (*results, summary) if each}
    lines = [
        f"File protection: {name} ({how})." for name, how in PROTECTIONS.items() if name in used
    ]
    if summary and summary.kept_bytes:
        size = show_rounded_size(summary.kept_bytes)
        lines.append(f"The files of the runs that failed are kept in their folders: {size}.")
    return lines


def printable(text: str) -> str:
    """With each control character spelt out, but for line ends."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def assignments(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def steps_lost(result: Result) -> str:
    if result.steps_lost is None and result.steps_lost_range:
        return " to ".join(map(str, result.steps_lost_range))
    return "-" if result.steps_lost is None else str(result.steps_lost)


def ordered_checks(result: Result) -> list[dict[str, Any]]:
    """Those that apply, the gravest first."""
    order = {"failed": 0, "warning": 1, "not checked": 2}
    apply = (check for check in result.checks if check["status"] != NOT_APPLICABLE)
    return sorted(apply, key=lambda c: (order.get(c["status"], len(order)), "owed" not in c))


def status_of(check: Mapping[str, Any]) -> str:
    waived = ", which --allow-unchecked accepts" * check.get("allowed", False)
    return str(check["status"]) + f", though {check.get('owed')}{waived}" * ("owed" in check)


def warnings_of(result: Result) -> list[str]:
    warned = (check for check in result.checks if check["status"] == "warning")
    return [f"{check['name']}: warning ({check['reason']})" for check in warned]


def check_lines(result: Result) -> list[str]:
    """Every check that applies. Those that need no explaining are only named."""
    lines, names = [], collections.defaultdict(list)
    for check in ordered_checks(result):
        name, status, reason = check["name"], check["status"], check["reason"]
        if status != "passed" and (status != "not checked" or result.came_back):
            said = f"{status_of(check)} ({reason})" if reason not in result.reason else status
            lines.append(f"{name}: {said}")
        else:
            names[status].append(name)
    lines += [f"{status}: {', '.join(each)}" for status, each in names.items()]
    if result.steps_lost_reason:
        lines.append(f"steps lost: {steps_lost(result)}, as {result.steps_lost_reason}")
    return lines + loss_lines(result)


def show_level(level: float | str | None) -> str:
    if level is None:
        return "nothing"
    return f"{level:.4g}" if isinstance(level, float) else str(level)


def loss_lines(result: Result) -> list[str]:
    """What was learnt and is gone, and what became of a pre-emption."""
    lines = [f"updates lost: {result.updates_lost}"] * bool(result.updates_lost)
    for loss in result.lost:
        before, after = (show_level(loss[when]) for when in _WHEN)
        # What `record_update` is given can be anything.
        counted = isinstance(loss["before"], int) and loss.get("framework") != "numpy"
        unit = _UNITS.get(loss["name"].partition(":")[0], "") * counted
        unit *= "where" not in loss
        proof = "; putting it back changes the updates" * loss.get("proved", False)
        name = " in ".join(dict.fromkeys([loss["name"], loss.get("variable", loss["name"])]))
        lines.append(f"lost {name}: {before}{unit} before, {after} after{proof}")
    if harmless := [each["name"] for each in result.reset if each["tried"]]:
        lines.append(f"starts anew, to no effect: {show_some(harmless)}")
    if result.compared and result.came_back:
        unread = ", ".join(result.compared["unread"])
        same = ", and the next updates were identical" * bool(result.identical)
        told = f"{result.compared['values']} values were compared{same}"
        lines.append(told + f"; not read: {unread}" * bool(unread))
    elif any(x["name"] == "learning" and x["status"] == "passed" for x in result.checks):
        lines.append("the known parts were compared, but not the script's other variables")
    if notice := result.preemption:
        saved = f"saved in {notice['seconds']} s" if notice["saved"] else "did not save"
        ended = "was killed when its grace ran out" if notice["killed"] else "exited by itself"
        lines.append(f"given notice, it {saved}, and {ended}")
    return lines


def remedy_lines(result: Result) -> list[str]:
    texts = (f"to mend it: {each['text']}" for each in result.remedies)
    return [line for text in texts for line in text.splitlines()]


def advice_lines(result: Result) -> list[str]:
    advice = result.advice
    if advice is None:
        return remedy_lines(result)
    lines = [f"root cause: {result.cause}"]
    lines += [
        f"  log line {quote['line']}: {quote['text'][:200]}" for quote in result.cause_lines[:2]
    ]
    for tried in advice["tried"]:
        change = " and ".join(
            filter(None, [assignments(tried["set"]), "the guard" * tried["guard"]])
        )
        lines.append(f"tried {change}: {tried['verdict']}")
    if advice["snippet"] is None:
        unsure = any(tried["verdict"] == "inconclusive" for tried in advice["tried"])
        found = "No setting was seen to help" if unsure else "No setting helps"
        return [*lines, f"{found}. What does: {advice['instead']}.", *remedy_lines(result)]
    alone = "No setting helps alone. " if advice["guard"] else ""
    lines.append(f"{alone}Before: {result.verdict}, and no recovery in {result.seconds:g} s.")
    lines.append(
        f"After: recovered in {advice['recovery_seconds']:g} s, with this on Ray {result.ray}:"
    )
    return lines + [f"    {line}" for line in advice["snippet"].splitlines()]
