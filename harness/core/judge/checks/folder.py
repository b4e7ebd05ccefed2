"""Did this run read what an earlier one wrote, such as the checkpoint of its control?"""

from __future__ import annotations

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge.case import Case
from harness.core.judge.check_results import CheckResult, passed, warning


def check(case: Case) -> CheckResult:
    return of(case.evidence)


def of(evidence: Evidence) -> CheckResult:
    if reused := evidence.first(events.Reused):
        advice = "put {run} in the command, or give --cwd {run}, for a new folder each run"
        reason = f"the script read {reused.path}, which an earlier run wrote: {advice}"
        return warning(reason, final=True, path=reused.path)
    return passed("the script was not seen to read an earlier run's files", final=True)
