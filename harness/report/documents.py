"""Results as JSON and as JUnit XML."""

from __future__ import annotations

import json
from collections.abc import Sequence
from xml.etree import ElementTree

import attrs

from harness.core.result import Result
from harness.explore.summary import Summary
from harness.report.text import advice_lines, answer, check_lines, printable, protection_lines

FORMAT = 1


def as_json(results: Sequence[Result], summary: Summary | None = None) -> str:
    runs = [attrs.asdict(result) for result in results]
    more = {"exploration": attrs.asdict(summary)} if summary else {}
    report = {"format": FORMAT, "answer": answer(results, summary), "runs": runs, **more}
    return json.dumps(report, indent=2) + "\n"


def as_junit(results: Sequence[Result], summary: Summary | None = None) -> str:
    """An unmet expectation is a failure, and an inconclusive run is skipped: never a pass."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="rl-harness")
    for result in results:
        _add_case(suite, result)
    for name, reason in summary.not_tried.items() if summary else ():
        case = _add(suite, "testcase", classname="rl-harness.not-tried", name=name, time="0")
        _add(case, "skipped", message=f"not tried: {reason}")
    suite.set("tests", str(len(suite)))
    said = [answer(results, summary), *protection_lines(results, summary)]
    _add(suite, "system-out").text = "\n".join(said)
    suite.set("failures", str(len(suite.findall("*/failure"))))
    suite.set("skipped", str(len(suite.findall("*/skipped"))))
    suite.set("errors", "0")
    suite.set("time", f"{sum(result.seconds for result in results):.1f}")
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _add_case(suite: ElementTree.Element, result: Result) -> None:
    group = f"rl-harness.{result.profile or 'own-settings'}"
    case = _add(suite, "testcase", classname=group, name=result.name, time=str(result.seconds))
    properties = _add(case, "properties")
    for fault in result.faults:
        _add(properties, "property", name="fault", value=fault)
    for name in (
        "verdict",
        "fired",
        "cause",
        "recovery_seconds",
        "steps_lost",
        "updates_lost",
        "mode",
    ):
        _add(properties, "property", name=name, value=str(getattr(result, name)))
    if result.protection:
        _add(properties, "property", name="protection", value=result.protection)
    for loss in result.lost:
        _add(properties, "property", name="lost", value=loss["name"])
    message = f"{result.verdict}: {result.reason}"
    if result.verdict == "inconclusive" and not result.as_expected:
        _add(case, "skipped", message=message)
    elif result.expected and not result.as_expected:
        _add(case, "failure", message=f"expected {' or '.join(result.expected)}, got {message}")
    _add(case, "system-out").text = printable(
        "\n".join([str(result), *check_lines(result), *advice_lines(result)])
    )
    show_properties(case)


def show_properties(case: ElementTree.Element) -> None:
    """Repeat a test case's properties as text, in its output and in its failure.

    JUnit's usual schema has no properties there, so many CI systems drop them. Some show only the
    text of a failure, and not its message.
    """
    facts = [f"{each.get('name')}: {each.get('value')}" for each in case.iter("property")]
    if case.find("system-out") is None:
        _add(case, "system-out")
    for part in case:
        if part.tag in ("failure", "system-out"):
            said = part.text or part.get("message")
            part.text = "\n".join([said, "", *facts] if said else facts)


def _add(parent: ElementTree.Element, tag: str, **attributes: str) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {k: printable(v) for k, v in attributes.items()})
