"""The options that describe runs, which `check`, `matrix` and `explore` share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import attrs
import click

from harness.core.errors import UsageError, unknown
from harness.core.faults import KINDS, keys
from harness.core.plan import Plan
from harness.core.scenarios import STANDARD, Scenario
from harness.frameworks.rllib import settings, workload
from harness.report.outputs import Reports
from harness.report.text import printable
from harness.run.client import config
from harness.run.client.request import Request
from harness.run.cluster import Cluster

F = TypeVar("F", bound=Callable[..., Any])

_FAULTS = [
    click.option(
        "--fault",
        "faults",
        metavar="SPEC",
        multiple=True,
        help=f"KIND[:key=value,...]. All of them make one run. Kinds: {', '.join(KINDS)}.",
    ),
    click.option(
        "--scenario",
        "scenarios",
        metavar="NAME",
        multiple=True,
        help=f"Each is a run: one from pyproject.toml, or {', '.join(STANDARD)}.",
    ),
]
_SET_UP = [
    click.option(
        "--set", "overrides", metavar="KEY=VALUE", multiple=True, help="A setting of RLlib's."
    ),
    click.option("--runners", type=int, metavar="N", help="For the built-in workload. Default: 2."),
    click.option("--client", metavar="reference|plain", help="For the built-in workload."),
    click.option("--deadline", metavar="TIME", help="From the last firing to the verdict."),
    click.option(
        "--hold",
        metavar="TIME",
        help="How long a recovery must last. Default for a COMMAND: at least 10s.",
    ),
    click.option(
        "--restart", type=int, metavar="N", help="Start a COMMAND that fails again, up to N times."
    ),
    click.option(
        "--resume",
        metavar="WORDS",
        help="Added to a COMMAND at each restart. {newest:GLOB} is the match that changed last.",
    ),
    click.option(
        "--exact", is_flag=True, default=None, help="A resume must repeat its updates bit for bit."
    ),
    click.option(
        "--cwd",
        metavar="FOLDER",
        help="Where a COMMAND runs. Here and in a COMMAND, {run} is a new folder for each run.",
    ),
    click.option(
        "--allow-loss",
        metavar="NAME",
        multiple=True,
        help="A part that a resume may lose, such as replay-buffer, or a variable: agent.memory*.",
    ),
    click.option(
        "--allow-unchecked",
        metavar="CHECK",
        multiple=True,
        help="A check that may stay `not checked`, though the fault calls for it.",
    ),
    click.option(
        "--writable",
        metavar="PATH",
        multiple=True,
        help="Let runs really change what is under this path.",
    ),
    click.option("--intercept", metavar="HOST:PORT", help="Send this address through the proxy."),
    click.option("--server", metavar="COMMAND", help="Start your env server as part of each run."),
    click.option("--guard", is_flag=True, default=None, help="Train as if with harness.guard."),
    click.option(
        "--warm/--cold",
        default=None,
        help="Fork processes from a preloaded one, or start them. Default: warm, but cold for "
        "a COMMAND.",
    ),
    click.option(
        "--jobs",
        type=click.IntRange(1, 256),
        metavar="N",
        help="Runs at once. Default: as many as fit, but one for a COMMAND.",
    ),
    click.option("--config", "config_file", metavar="FILE", help="Default: ./pyproject.toml."),
    click.option("--out", metavar="FOLDER", help="For histories and logs."),
    click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND...]"),
]


def run_options(command: F) -> F:
    return _with(_FAULTS, set_up_options(command))


def set_up_options(command: F) -> F:
    """All but those that name faults."""
    return _with(_SET_UP, command)


def _with(options: Sequence[Callable[[F], F]], command: F) -> F:
    for option in reversed(options):
        command = option(command)
    return command


@attrs.frozen
class Asked:
    request: Request
    #: Empty if neither the command line nor the file names any.
    scenarios: list[Scenario]
    given_jobs: int | None
    out: Path | None
    reports: Reports

    @property
    def jobs(self) -> int | None:
        """None is as many as fit. Two runs of a script may get in each other's way."""
        return self.given_jobs or (1 if self.request.command else None)

    def standard(self) -> list[Scenario]:
        """The standard scenarios that can reach this workload, but for those of checkpoints."""
        unreachable = bool(self.request.command) and not self.request.intercept
        usual = (each for each in STANDARD.values() if not each.needs_saves)
        return [each for each in usual if not (unreachable and each.needs_proxy)]


def seconds_of(option: str, text: str) -> float:
    try:
        return keys.seconds(text)
    except UsageError as error:
        raise UsageError(f"--{option}: {error}") from None


def read_options(options: dict[str, Any]) -> Asked:
    """The command line overrides the file."""
    file = options.pop("config_file")
    stored = config.load(None if file is None else Path(file))
    named = {kind: name for kind in config.REPORTS if (name := options.pop(kind)) is not None}
    reports = Reports.take({**stored.reports, **named})
    faults, names = options.pop("faults", ()), options.pop("scenarios", ())
    known = {**STANDARD, **stored.scenarios}
    scenarios = [Scenario.of(*faults)] if faults else []
    for name in dict.fromkeys(names):
        if name not in known:
            raise unknown("scenario", name, known)
        scenarios.append(known[name])
    jobs, out = options.pop("jobs"), options.pop("out")
    overrides = dict(map(settings.parse_assignment, options.pop("overrides")))
    for name in ("deadline", "hold"):
        options[name] = None if options[name] is None else seconds_of(name, options[name])
    for name in ("server", "resume"):
        options[name] = config.split_command(options[name] or "") or None
    given = {name: value for name, value in options.items() if value not in (None, ())}
    request = attrs.evolve(
        stored.request, overrides={**stored.request.overrides, **overrides}, **given
    )
    scenarios = [
        attrs.evolve(
            each,
            settings={**each.settings, **overrides},
            profile=given.get("profile", each.profile),
            deadline=given.get("deadline", each.deadline),
            hold=given.get("hold", each.hold),
            restart=given.get("restart", each.restart),
        )
        for each in scenarios or stored.scenarios.values()
    ]
    if request.server and (jobs or 1) > 1:
        raise UsageError("--server listens on one port, so its runs cannot overlap: drop --jobs")
    return Asked(request, scenarios, jobs, None if out is None else Path(out), reports)


def ready(plans: Sequence[Plan]) -> None:
    if not plans[0].command and (missing := workload.missing()):
        raise UsageError(missing)
    if not plans[0].command and (warning := workload.untested(workload.ray_version())):
        click.echo(warning, err=True)


def join(address: str | None, plans: Sequence[Plan]) -> Cluster | None:
    """The cluster that is to make the runs. With none, this machine must be ready for them."""
    if address is None:
        ready(plans)
        return None
    cluster = Cluster(address)
    click.get_current_context().call_on_close(cluster.close)
    click.echo(printable(cluster.description), err=True)
    return cluster
