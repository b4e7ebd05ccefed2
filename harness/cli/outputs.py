"""The options that name a command's reports, and their writing at its end."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from harness.cli import hangup
from harness.core.result import Result
from harness.explore.summary import Summary
from harness.report.outputs import Reports
from harness.run.client.config import REPORTS

F = TypeVar("F", bound=Callable[..., Any])


def report_options(command: F) -> F:
    for kind, what in reversed(REPORTS.items()):
        option = click.option(f"--{kind}", metavar="FILE", help=f"Write the results as {what}.")
        command = option(command)
    return command


def deliver(reports: Reports, results: Sequence[Result], summary: Summary | None = None) -> None:
    reports.write(results, summary, hangup.lost_output())
