"""The `tenure` command: argument parsing and printing, nothing else."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from tenure import __version__
from tenure.errors import DoesNotFitError, InputError, InvalidPlanError, TenureError

# Each is a module of this package that defines `command`.
_COMMANDS = ("plan", "shrink", "verify", "fstat", "devices")


@contextmanager
def _printing() -> Iterator[None]:
    """Report a failure to print. Readers and writers of files report their own, with the path."""
    try:
        yield
    except OSError as error:
        if error.filename is not None:
            raise
        _discard(1)
        raise InputError(f"standard output: cannot write: {error.strerror or error}") from error


def _discard(descriptor: int) -> None:
    """At exit, Python would flush the failed stream again, and change the status to 120."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


class _LazyGroup(click.Group):
    # Click would turn a broken pipe into status 1, which means that a plan does not fit.
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _printing():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _printing():
            return super().invoke(ctx)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in _COMMANDS else None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="tenure")
def _tenure() -> None:
    """Decide where every tensor lives before anything runs.

    Exit status: 0 done, 1 does not fit or the plan is invalid, 2 bad input, bad usage or a failed write.
    """


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    try:
        _tenure(arguments, prog_name="tenure")
    except TenureError as error:
        try:
            click.echo(f"tenure: {error}", err=True)
        except OSError:
            _discard(2)
        sys.exit(1 if isinstance(error, DoesNotFitError | InvalidPlanError) else 2)
