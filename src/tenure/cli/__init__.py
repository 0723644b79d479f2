"""The `tenure` command: argument parsing and printing, nothing else."""

import sys
from collections.abc import Sequence
from importlib import import_module

import click

from tenure import __version__
from tenure.errors import DoesNotFitError, InvalidPlanError, TenureError

# Each is a module of this package that defines `command`.
_COMMANDS = ("plan", "shrink", "verify", "fstat", "devices")


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in _COMMANDS else None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="tenure")
def _tenure() -> None:
    """Decide where every tensor lives before anything runs.

    Exit status: 0 done, 1 does not fit or the plan is invalid, 2 bad input or usage.
    """


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    try:
        _tenure(arguments, prog_name="tenure")
    except TenureError as error:
        click.echo(f"tenure: {error}", err=True)
        sys.exit(1 if isinstance(error, DoesNotFitError | InvalidPlanError) else 2)
