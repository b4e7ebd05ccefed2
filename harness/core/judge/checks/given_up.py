"""Did an algorithm or a trial fail, and stay failed? Its script may still exit 0."""

from __future__ import annotations

from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult, failed, not_applicable, passed


def check(case: Case) -> CheckResult:
    if case.evidence.crash:
        return not_applicable("the script itself failed")
    for reason in case.evidence.abandoned.values():
        return failed("crashed", reason)
    if raised := case.trainer.raised:
        return failed("crashed", f"training raised {raised}, and did not start again")
    if not case.trainer.set_ups:
        return not_applicable("no framework runs algorithms or trials for it")
    return passed("no algorithm or trial was left failed")
