"""The options that describe runs, which `check`, `matrix` and `explore` share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import attrs
import click

from harness.core.errors import UsageError, unknown
from harness.core.faults import KINDS, keys
from harness.core.options import OPTIONS, Form, Option
from harness.core.plan import Plan
from harness.core.scenarios import STANDARD, Scenario
from harness.frameworks.rllib import settings, workload
from harness.report.outputs import Reports
from harness.report.text import printable
from harness.run.client import config
from harness.run.client.request import Request, read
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


def _flag_of(option: Option) -> Callable[[Any], Any]:
    flags = f"--{option.key}" + f"/--{option.opposite}" * bool(option.opposite)
    forms: dict[Form, dict[str, Any]] = {
        Form.VALUE: {},
        Form.COUNT: {"type": int},
        Form.FLAG: {"is_flag": True, "default": None},
        Form.LIST: {"multiple": True},
        Form.TABLE: {"multiple": True},
    }
    text = f"One of {', '.join(settings.PROFILES)}." if option.name == "profile" else option.help
    return click.option(flags, option.name, metavar=option.metavar, help=text, **forms[option.form])


#: It is not among the others, as `matrix` takes several.
profile_option = _flag_of(OPTIONS["profile"])
_SET_UP = [
    *(_flag_of(option) for name, option in OPTIONS.items() if name not in ("profile", "command")),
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
        return self.given_jobs or (1 if self.request.workload.command else None)

    def standard(self) -> list[Scenario]:
        """The standard scenarios that can reach this workload, but for those of checkpoints."""
        unreachable = bool(self.request.workload.command) and not self.request.workload.intercept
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
    given = _given(options)
    overrides = {**stored.request.workload.overrides, **given.get("overrides", {})}
    request = stored.request.changed(**{**given, "overrides": overrides})
    own = {name: value for name, value in given.items() if OPTIONS[name].per_scenario}
    scenarios = [each.with_options(**own) for each in scenarios or stored.scenarios.values()]
    if request.workload.server and (jobs or 1) > 1:
        raise UsageError("--server listens on one port, so its runs cannot overlap: drop --jobs")
    return Asked(request, scenarios, jobs, None if out is None else Path(out), reports)


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    given = {}
    for name, option in OPTIONS.items():
        if (value := flags.get(name)) not in (None, ()):
            if option.form is Form.TABLE:
                value = dict(map(settings.parse_assignment, flags[name]))
            given[name] = read(option, value, f"--{option.key}")
    return given


def ready(plans: Sequence[Plan]) -> None:
    if not plans[0].workload.command and (missing := workload.missing()):
        raise UsageError(missing)
    if not plans[0].workload.command and (warning := workload.untested(workload.ray_version())):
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
