"""`tenure plan`."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from tenure.cli import options
from tenure.cli.paths import FILE, is_same_file
from tenure.cli.searching import attended
from tenure.cli.summary import misfit_figures, print_summary, save_plan
from tenure.errors import DoesNotFitError, InputError
from tenure.files import STANDARD_STREAM, naming
from tenure.models import read_blocks
from tenure.planning import plan
from tenure.planning.formats import check_plan_suffix, suffix_of
from tenure.planning.formats.csv import lost_by_saving
from tenure.planning.solver import STRATEGIES, watching


def _parse_dim(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"\s*(.+?)\s*=\s*([0-9]{1,19})\s*", text)
    if match is None:
        raise click.BadParameter(f"{text!r} is not NAME=N, such as batch_size=1")
    return match[1], int(match[2])


@click.command()
@click.argument("source", metavar="INPUT", type=FILE)
@click.option(
    "-o", "--output", type=FILE, help="Save the plan as .json or .csv, or embed it in a .tflite copy."
)
@click.option(
    "--capacity",
    type=options.parse_bytes,
    metavar="BYTES",
    help="Stop at the first plan that fits, or fail. 1K and 1KiB are 1024 bytes; 1kB is 1000.",
)
@options.ram
@options.cpu
@click.option("--alignment", type=int, default=1, metavar="N", help="Put every block at a multiple of N.")
@click.option("--strategy", type=click.Choice(list(STRATEGIES)), default="auto", help="Only auto searches.")
@options.effort
@click.option("--time-limit", type=float, metavar="S", help="Settle for the best plan after S seconds.")
@click.option(
    "--dim", "dims", type=_parse_dim, multiple=True, metavar="NAME=N", help="Set an ONNX dimension."
)
@click.option(
    "--in-place", is_flag=True, help="Let a model's views and element-wise steps share their input's bytes."
)
@options.header
@options.report
@options.as_json
def command(
    source: Path,
    output: Path | None,
    ram: int | None,
    cpu: str,
    dims: tuple[tuple[str, int], ...],
    in_place: bool,
    header: Path | None,
    report: Path | None,
    as_json: bool,
    **planning: Any,
) -> None:
    """Find the smallest arena for a model or a list of lifetimes.

    INPUT is an .onnx or .tflite model, or a .csv with the columns id, lower, upper and size.
    A dash as INPUT reads a .csv from standard input. With -o -, the plan goes to standard output as CSV, or
    with --json as JSON, and the figures go to standard error.
    Ctrl-C ends the search, and keeps the best plan so far.
    """
    is_tflite = source.suffix.lower() == ".tflite"
    if output and not (is_tflite and output.suffix.lower() == ".tflite"):
        check_plan_suffix(output)
    options.check_outputs(source, output, header, report)
    if output and is_same_file(source, output):
        _check_nothing_is_lost(source, output, planning["alignment"])
    if len(dict(dims)) < len(set(dims)):
        raise click.UsageError("--dim gives one name two values")
    if is_tflite:
        from tenure.cli.arena import Onlooker, conclude
        from tenure.models.tflite.arena.cpus import cpu_named
        from tenure.models.tflite.planning import plan_model

        if dims:
            raise InputError(f"{source}: --dim applies only to an .onnx model")
        with _reporting_misfit(as_json, output):
            outcome = plan_model(source, cpu_named(cpu), in_place, planning, Onlooker("planning"))
        if planning["capacity"] is not None and ram is None:
            note = f"the whole arena takes {outcome.after.arena} bytes, and --ram bounds that"
            click.echo(f"tenure: note: --capacity bounds the planned part only; {note}", err=True)
        conclude(outcome, source, output, header, report, ram=ram, as_json=as_json)
        return

    if ram is not None or cpu != "host" or header:
        raise InputError(f"{source}: --ram, --cpu and --header apply only to a .tflite model; see --capacity")
    blocks = read_blocks(source, dims=dict(dims) or None, in_place=in_place)
    with _reporting_misfit(as_json, output), attended("planning") as watch, watching(watch), naming(source):
        result = plan(blocks, **planning)
    if output:
        save_plan(result, output, as_json=as_json)
    if report:
        from tenure.planning.report import write_report

        write_report(result, report, source.name)
    print_summary(result, as_json=as_json, err=output is STANDARD_STREAM)


def _check_nothing_is_lost(source: Path, output: Path, alignment: int) -> None:
    """A planned model holds all of the given one, and a saved plan holds all of a plain table."""
    suffixes = suffix_of(source), suffix_of(output)
    if suffixes != (".tflite", ".tflite"):
        # The file is read by the output's name, since standard input can be read only once.
        lost = lost_by_saving(output, alignment) if suffixes == (".csv", ".csv") else "its contents"
        if lost:
            raise InputError(f"{output}: this is the input, which would lose {lost}; write to another file")


@contextmanager
def _reporting_misfit(as_json: bool, output: Path | None) -> Iterator[None]:
    try:
        yield
    except DoesNotFitError as error:
        if as_json:
            click.echo(json.dumps(misfit_figures(error)), err=output is STANDARD_STREAM)
        raise
