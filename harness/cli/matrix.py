"""`rl-harness matrix`: every scenario against every profile."""

from __future__ import annotations

from typing import Any

import attrs
import click

from harness.cli import batch, outputs, resuming, runs
from harness.frameworks.rllib.settings import PROFILES
from harness.report import terminal
from harness.report.text import printable
from harness.run.client.grid import Room


@click.command()
@runs.run_options
@click.option(
    "--profile", "profiles", metavar="NAME", multiple=True, help=f"Default: {', '.join(PROFILES)}."
)
@click.option("--fresh", is_flag=True, help="Start again, even if this grid was interrupted.")
@click.option("--ray-address", metavar="HOST:PORT", help="Spread the runs over this Ray cluster.")
@outputs.report_options
def command(
    profiles: tuple[str, ...], fresh: bool, ray_address: str | None, **options: Any
) -> None:
    """Run every scenario under every profile, as a survey with no expectations.

    After an interruption, the same command goes on from the cells that had finished.
    """
    asked = runs.read_options(options)
    plans = [
        asked.request.plan(attrs.evolve(scenario.with_options(profile=profile), expect=()))
        for scenario in asked.scenarios or asked.standard()
        for profile in dict.fromkeys(profiles or PROFILES)
    ]
    cluster = runs.join(ray_address, plans)
    folder = resuming.Folder("matrix", plans, asked.out, fresh)
    finished = folder.finished(plans)
    try:
        room = Room.on_this_host(asked.jobs, plans)
        if cluster:
            room = Room(asked.jobs or cluster.room, elsewhere=True)
        with batch.started(folder.root, bool(asked.request.workload.command), cluster) as running:
            running.carry_out(plans, finished, room)
        folder.close()
    finally:
        if results := batch.in_order(finished):
            out = terminal.console()
            terminal.show_grid(out, results)
            terminal.show_notes(out, results, survey=True)
            out.print(printable(f"Histories and logs: {folder.root}"), soft_wrap=True)
            outputs.deliver(asked.reports, results)
