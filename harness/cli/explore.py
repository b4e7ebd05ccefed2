"""`rl-harness explore`: how does this training break?"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import attrs
import click

from harness.cli import batch, outputs, resuming, runs
from harness.cli.check import INCONCLUSIVE, status_of
from harness.core.errors import UsageError
from harness.core.faults import keys
from harness.explore.trials import GROUPS
from harness.report import exploration, terminal
from harness.report.outputs import Reports, keep
from harness.report.text import printable, protection_lines
from harness.run import stored
from harness.run.client import scouting
from harness.run.client.controls import Control
from harness.run.client.exploration import Budget, Exploration, scout
from harness.run.client.grid import Room

_OVERLAP = 3


@click.command()
@click.option("--only", metavar="|".join(GROUPS), multiple=True, help="Try only such faults.")
@click.option("--budget", metavar="TIME", default="5m", help="For all the runs. Default: 5m.")
@runs.set_up_options
@runs.profile_option
@click.option("--advise", is_flag=True, help="Find the change that helps, by running again.")
@click.option("--fresh", is_flag=True, help="Start again, even if this was left unfinished.")
@click.option("--ray-address", metavar="HOST:PORT", help="Spread the runs over this Ray cluster.")
@outputs.report_options
def command(
    only: tuple[str, ...],
    budget: str,
    advise: bool,
    fresh: bool,
    ray_address: str | None,
    **options: Any,
) -> int:
    """Find out how your training breaks, with no fault named.

    One fault-free run shows what COMMAND is made of. Then the faults that could cost it most are
    tried first, until the budget is spent. No run may change your files.
    """
    groups = list(map(keys.one_of(*GROUPS), only))
    seconds, never_again = runs.seconds_of("budget", budget), options["restart"] == 0
    asked = runs.read_options(options)
    if not asked.request.workload.command:
        raise UsageError("give the command that trains after --, as in: explore -- python train.py")
    first = scouting.plan_for(asked.request)
    cluster = runs.join(ray_address, [first])
    folder = resuming.Folder("explore", [first], asked.out, fresh)
    with batch.started(folder.root, True, cluster, keeps_all_files=False) as running:
        allowed = Budget(seconds)
        scouted = scout(asked.request, running, allowed, folder.resumed, asked.given_jobs != 1)
        if isinstance(scouted, Control):
            folder.close()
            return _give_up(scouted, asked.reports)
        room = Room(asked.given_jobs or (None if scouted.overlaps else 1), least=_OVERLAP)
        if cluster:
            room = Room(asked.given_jobs or cluster.room, elsewhere=True)
        explored = Exploration(asked.request, scouted, groups, never_again, running)
        try:
            explored.carry_out(folder.finished, room, allowed, advise)
            if explored.is_whole:
                folder.close()
        finally:
            running.progress.end()
            _report(explored, folder.root, asked.reports)
    whole = any(result.expected == ["recovered"] for result in explored.results)
    return status_of(explored.results) or (0 if whole and explored.is_whole else INCONCLUSIVE)


def _give_up(control: Control, reports: Reports) -> int:
    result = attrs.evolve(stored.load(control.folder), reason=control.failure or "")
    lines = [f"inconclusive: {result.reason}", *(f"  {q['text']}" for q in result.cause_lines[:4])]
    lines += protection_lines([result])
    terminal.console().print(printable("\n".join(lines)), soft_wrap=True)
    outputs.deliver(reports, [attrs.evolve(result, expected=["recovered"])])
    return INCONCLUSIVE


def _report(explored: Exploration, root: Path, reports: Reports) -> None:
    out, results, summary = terminal.console(), explored.results, explored.summary()
    exploration.show(out, summary, results)
    out.print(printable(f"Histories and logs: {root}"), soft_wrap=True)
    outputs.deliver(reports, results, summary)
    keep(root, summary)
