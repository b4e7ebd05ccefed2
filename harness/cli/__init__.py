"""The `rl-harness` command: finds the subcommand, and turns errors into exit statuses."""

from __future__ import annotations

import importlib
import io
import os
import sys
import traceback
from typing import NoReturn

import click

from harness.cli import hangup
from harness.core.errors import HarnessError, UsageError, unknown
from harness.core.secrets import Secrets

#: Each is a module here with a `command`, imported only when it is asked for.
COMMANDS = (
    "explore",
    "check",
    "matrix",
    "report",
    "compare",
    "serve",
    "proxy",
    "doctor",
    "probe",
    "explain",
)

BAD_USAGE = 2
HARNESS_FAILED = 4
INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            raise unknown("command", cmd_name, COMMANDS)
        command: click.Command = importlib.import_module(f"harness.cli.{cmd_name}").command
        return command


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="rl4rs-harness")
@click.pass_context
def _group(context: click.Context) -> None:
    """Inject real faults into real RL training, and learn whether it survives."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help())
        context.exit(BAD_USAGE)
    if context.invoked_subcommand in ("explore", "check", "matrix", "report"):
        hangup.let_printing_fail()
    if context.invoked_subcommand == "report":
        hangup.ignore()  # It has no runs to stop, and is soon done.


def main() -> NoReturn:
    """Run the command line. A subcommand returns its exit status, or None for 0."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        sys.exit(_group.main(prog_name="rl-harness", standalone_mode=False))
    except click.ClickException as error:
        _fail(error.format_message(), BAD_USAGE)
    except UsageError as error:
        _fail(str(error), BAD_USAGE)
    except HarnessError as error:
        _fail(str(error), HARNESS_FAILED)
    except click.Abort:
        _fail("interrupted", INTERRUPTED)
    except Exception:
        # Python's own status for this is 1, which here would blame the user's training.
        traceback.print_exc()
        sys.exit(HARNESS_FAILED)


def _fail(message: str, status: int) -> NoReturn:
    # The message may quote a command from a file, so it is searched too.
    message = Secrets([*sys.argv, "", message], os.environ).masked(message)
    line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in message)
    click.echo(f"rl-harness: {line}", err=True)
    sys.exit(status)
