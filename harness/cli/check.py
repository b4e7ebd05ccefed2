"""`rl-harness check`: does training survive these faults?"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import click

from harness.cli import batch, outputs, runs
from harness.core.faults import keys
from harness.core.judge.table import VERDICTS
from harness.core.plan import Experiment, Workload
from harness.core.result import Result
from harness.core.scenarios import STANDARD, Scenario
from harness.report import terminal
from harness.report.outputs import new_root
from harness.report.text import printable
from harness.run.client.grid import Room

FAILED, INCONCLUSIVE = 1, 3

#: What no setting mends. With no arguments, `check` shows these too, and does not fail for them.
_KNOWN_GAPS = {
    "block": ("degraded",),
    "freeze": ("degraded",),
    # The driver of Ray 2.51 can outlive its raylet, and go on with no samples.
    "raylet-death": ("crashed", "starved"),
    "agent-death": ("crashed", "starved"),
    # RLlib writes over its checkpoint, and leaves the KL coefficient out. The guard mends both.
    "preempt": ("regressed",),
    "kill-after-save": ("regressed",),
    "kill-in-save": ("crashed", "regressed"),
    "disk-full": ("crashed", "regressed"),
}


@click.command()
@runs.run_options
@runs.profile_option
@click.option("--expect", metavar="VERDICT", multiple=True, help="Default: recovered.")
@click.option("--advise", is_flag=True, help="Find the change that helps, by running again.")
@outputs.report_options
def command(expect: tuple[str, ...], advise: bool, **options: Any) -> int:
    """Inject faults into training, and judge whether it recovers.

    With no COMMAND, it trains a small PPO on the reference env server. A COMMAND is your own
    training script, unmodified: each run really starts it, but is not allowed to change your files.
    """
    expected = tuple(map(keys.one_of(*VERDICTS), expect))
    asked = runs.read_options(options)
    scenarios = asked.scenarios or _tour(asked)
    plans = [asked.request.plan(attrs.evolve(s, expect=expected or s.expect)) for s in scenarios]
    runs.ready(plans)
    root = asked.out or new_root("check")
    finished: dict[int, Result] = {}
    try:
        with batch.started(root, bool(asked.request.workload.command)) as running:
            running.carry_out(plans, finished, Room.on_this_host(asked.jobs, plans), advise=advise)
    finally:
        if results := batch.in_order(finished):
            out = terminal.console()
            terminal.show_runs(out, results)
            terminal.show_notes(out, results)
            out.print(printable(f"Histories and logs: {root}"), soft_wrap=True)
            outputs.deliver(asked.reports, results)
    return status_of(results)


def status_of(results: Sequence[Result]) -> int:
    unmet = {result.verdict for result in results if not result.as_expected}
    return FAILED if unmet - {"inconclusive"} else INCONCLUSIVE if unmet else 0


def _tour(asked: runs.Asked) -> list[Scenario]:
    """`memory-pressure` needs a quiet machine, so it runs only when it is named."""
    asked_for = asked.request.changed(warm=None)
    is_plain = asked_for.workload in (Workload(), Workload(profile="recommended"))
    gaps = _KNOWN_GAPS if is_plain and asked_for.experiment == Experiment() else {}
    of_checkpoints = [each for each in STANDARD.values() if each.needs_saves]
    return [
        attrs.evolve(scenario, expect=gaps.get(scenario.name, scenario.expect))
        for scenario in (*asked.standard(), *(of_checkpoints if gaps else ()))
        if not scenario.has("memory-pressure")
    ]
