"""The `training_check` fixture, and the table of its runs at the end of the session."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from harness.core.faults import Fault
    from harness.core.result import Result
    from harness.run.client.checker import Checker

_RESULTS: pytest.StashKey[list[Result]] = pytest.StashKey()
#: An attribute of a test's report, which is how results get from xdist's workers to the table.
_CARRIED = "rl_harness_runs"


@pytest.fixture(scope="session")
def _rl_harness_checker(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Checker]:
    from harness.run.client.checker import Checker

    with contextlib.closing(Checker(tmp_path_factory.mktemp("runs"))) as checker:
        yield checker


@pytest.fixture
def training_check(
    request: pytest.FixtureRequest, _rl_harness_checker: Checker
) -> Callable[..., Result]:
    """`training_check(*faults, **options)` makes one run of `rl-harness check`, and returns it.

    The test fails if a fault never fired, unless it was given `must_fire=False`. It is skipped if
    the fault cannot be made on this host, or if the built-in workload has no Ray to run on.
    """

    from harness.report.outputs import Reports
    from harness.run.client.config import REPORTS
    from harness.run.client.keywords import KEYWORDS, plan_of

    def check(*faults: str | Fault, must_fire: bool = True, **options: Any) -> Result:
        __tracebackhide__ = True
        reports = Reports.take(options)
        plan = plan_of(*faults, **options)
        if reason := _rl_harness_checker.lack(plan):
            pytest.skip(reason)
        result = _rl_harness_checker.run(plan)
        request.node.stash.setdefault(_RESULTS, []).append(result)
        reports.write([result])
        if must_fire and result.unfired:
            pytest.fail(f"{result}\nfault never fired: {'; '.join(result.unfired)}", pytrace=False)
        return result

    # So that editors, and `inspect`, show every option.
    *options, _ = inspect.signature(check).parameters.values()
    keyword = inspect.Parameter.KEYWORD_ONLY
    options += [
        inspect.Parameter(x, keyword, default=None) for x in ("scenario", *KEYWORDS, *REPORTS)
    ]
    check.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
    return check


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if not (results := item.stash.get(_RESULTS, None)):
        return
    import attrs

    if report.failed:
        report.sections.append(("training runs", "\n".join(map(str, results))))
    if call.when == "teardown":
        setattr(report, _CARRIED, [attrs.asdict(result) for result in results])
        for result in results:
            names = ("verdict", "cause", "recovery_seconds", "steps_lost")
            properties = [*(("fault", f) for f in result.faults), ("faults_fired", result.fired)]
            report.user_properties += [*properties, *((n, getattr(result, n)) for n in names)]


def pytest_terminal_summary(terminalreporter: Any) -> None:
    reports = [report for group in terminalreporter.stats.values() for report in group]
    carrying = sorted((r for r in reports if hasattr(r, _CARRIED)), key=lambda r: r.location[:2])
    if not carrying:
        return
    import io

    from harness.core.result import Result
    from harness.report import terminal

    text = io.StringIO()
    results = [Result(**fields) for report in carrying for fields in getattr(report, _CARRIED)]
    out = terminal.console(text)
    if terminalreporter.isatty:
        out.width = terminalreporter._screen_width
    terminal.show_runs(out, results)
    terminalreporter.section("training under faults")
    for line in text.getvalue().rstrip().splitlines():
        terminalreporter.write_line(line.rstrip().replace("\N{BOX DRAWINGS LIGHT HORIZONTAL}", "-"))
