"""`rl-harness report`: reports from stored histories, with nothing run again."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs
import click

from harness.cli import outputs
from harness.core.errors import UsageError
from harness.core.history import events
from harness.core.plan import Plan
from harness.core.result import Result
from harness.core.scenarios import STANDARD
from harness.explore.summary import Summary
from harness.frameworks.rllib.settings import PROFILES
from harness.report import exploration, terminal
from harness.report.outputs import Reports, kept
from harness.run import stored
from harness.run.recorder import HISTORY


@click.command()
@click.argument("folders", nargs=-1, required=True, metavar="FOLDER...")
@outputs.report_options
def command(folders: tuple[str, ...], **options: Any) -> None:
    """Report on stored runs, from their histories.

    A FOLDER is one run's, or any folder above it. Controls and the trials of --advise are left
    out, and so is a run that showed nothing and was made again.
    """
    reports = Reports.take(options)
    paths = {path.resolve(): path for folder in folders for path in _histories(Path(folder))}
    found = [run for run in map(_load, paths.values()) if run]
    if not found:
        raise UsageError(f"{', '.join(folders)}: there are only controls and trials of advice")
    results = _in_order(run for run in found if not any(map(run.gave_way_to, found)))
    out = terminal.console()
    if summary := None if folders[1:] else _summary_of(Path(folders[0]), results):
        # A run that was made again has its name twice.
        results = list({result.name: result for result in results}.values())
        exploration.show(out, summary, results)
        outputs.deliver(reports, results, summary)
        return
    cells = {(result.name, result.profile) for result in results}
    survey = len(cells) == len(results) and not any(result.expected for result in results)
    (terminal.show_grid if survey else terminal.show_runs)(out, results)
    terminal.show_notes(out, results, survey=survey)
    outputs.deliver(reports, results)


@attrs.frozen
class _Stored:
    plan: Plan
    result: Result
    #: The folder of the command that made it.
    root: Path
    #: When it started; and, for runs of one second, the number that its folder was given.
    when: tuple[str, int, str]
    conclusive: bool

    def gave_way_to(self, other: _Stored) -> bool:
        """Whether resuming its grid made `other` in its place."""
        again = other.root == self.root and other.when > self.when and other.plan == self.plan
        return again and not self.conclusive


def _summary_of(folder: Path, results: Sequence[Result]) -> Summary | None:
    """If the folder is an exploration's, and still has each run that its findings name."""
    summary = kept(folder) if folder.is_dir() else None
    named = {name for finding in summary.findings for name in finding.runs} if summary else set()
    return summary if named <= {result.name for result in results} else None


def _histories(folder: Path) -> list[Path]:
    try:
        if not folder.exists():
            raise UsageError(f"{folder} does not exist")
        if not folder.is_dir() and folder.name != HISTORY:
            raise UsageError(f"{folder} is not a folder of runs")
        found = sorted(folder.rglob(HISTORY)) if folder.is_dir() else [folder]
        # A run can be killed between making the file and writing its first line.
        found = [path for path in found if path.stat().st_size]
    except OSError as error:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}") from None
    if not found:
        raise UsageError(f"there is no {HISTORY} in or under {folder}")
    return found


def _load(path: Path) -> _Stored | None:
    history = stored.History(path.absolute().parent)
    evidence = history.evidence
    plan = evidence.plan.unmeasured()
    if not plan.experiment.faults or plan.name.startswith("advice for "):
        return None
    result, folder = history.result(), path.resolve().parent
    when = str(evidence.run.started), len(folder.name), folder.name
    examined = bool(evidence.all(events.Cause))
    return _Stored(plan, result, folder.parent, when, examined and result.verdict != "inconclusive")


def _in_order(found: Iterable[_Stored]) -> list[Result]:
    """As `matrix` has them by default. Other scenarios follow, in the order that they ran."""
    results = [run.result for run in sorted(found, key=lambda run: run.when)]
    names: Sequence[str] = [*STANDARD, *(result.name for result in results)]
    profiles = [*PROFILES, *(result.profile for result in results)]
    return sorted(results, key=lambda r: (names.index(r.name), profiles.index(r.profile)))
