"""`tenure plan`."""

import json
import os
import re
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import click

from tenure.cli.progress import progress_bar
from tenure.cli.summary import print_summary
from tenure.errors import DoesNotFitError, InputError
from tenure.models import read_blocks
from tenure.planning import Plan, plan
from tenure.planning.formats import check_plan_suffix, naming
from tenure.planning.solver import STRATEGIES, watching

_FILE = click.Path(path_type=Path, readable=False)
_BYTES = re.compile(r"([0-9]{1,30}(?:\.[0-9]{1,30})?)\s*(?:([kmgt])(i?b?)|b|bytes)?")


def _parse_bytes(text: str) -> int:
    if re.fullmatch(r"0x[0-9a-f]{1,16}", text.lower()):
        return int(text, 16)
    match = _BYTES.fullmatch(text.strip().lower())
    if match is None or (match[2] is None and "." in match[1]):
        raise click.BadParameter(f"{text!r} is not a size; write it like 65536, 64KiB or 1.5MiB")
    base = 1000 if match[3] == "b" else 1024
    return int(Fraction(match[1]) * base ** " kmgt".index(match[2] or " "))


def _parse_dim(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"\s*(.+?)\s*=\s*([0-9]{1,19})\s*", text)
    if match is None:
        raise click.BadParameter(f"{text!r} is not NAME=N, such as batch_size=1")
    return match[1], int(match[2])


@click.command()
@click.argument("source", metavar="INPUT", type=_FILE)
@click.option(
    "-o", "--output", type=_FILE, help="Save the plan as .json or .csv, or embed it in a .tflite copy."
)
@click.option(
    "--capacity",
    type=_parse_bytes,
    metavar="BYTES",
    help="Stop at the first plan that fits, or fail. 1K and 1KiB are 1024 bytes; 1kB is 1000.",
)
@click.option("--alignment", type=int, default=1, metavar="N", help="Put every block at a multiple of N.")
@click.option("--strategy", type=click.Choice(list(STRATEGIES)), default="auto", help="Only auto searches.")
@click.option("--effort", type=float, default=1.0, metavar="X", help="How much to search; 1 is some seconds.")
@click.option("--time-limit", type=float, metavar="S", help="Settle for the best plan after S seconds.")
@click.option(
    "--dim", "dims", type=_parse_dim, multiple=True, metavar="NAME=N", help="Set an ONNX dimension."
)
@click.option(
    "--in-place", is_flag=True, help="Let ONNX views and element-wise steps share their input's bytes."
)
@click.option("--report", type=_FILE, metavar="FILE.html", help="Draw the plan as a web page.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")
def command(
    source: Path,
    output: Path | None,
    dims: tuple[tuple[str, int], ...],
    in_place: bool,
    report: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find the smallest arena for a model or a list of lifetimes.

    INPUT is an .onnx or .tflite model, or a .csv with the columns id, lower, upper and size.
    Ctrl-C ends the search, and keeps the best plan so far.
    """
    is_tflite = source.suffix.lower() == ".tflite"
    target = output if is_tflite and output and output.suffix.lower() == ".tflite" else None
    _check_outputs(None if target else output, target, report)
    if len(dict(dims)) < len(set(dims)):
        raise click.UsageError("--dim gives one name two values")
    if target and (dims or in_place):
        raise InputError(f"{source}: --dim and --in-place apply only to an .onnx model")
    outcome = None
    with _reporting_misfit(as_json):
        if target:
            from tenure.models.tflite import embed

            outcome = embed(source, target, _attended, **options)
            result: Plan = outcome.plan
        else:
            blocks = read_blocks(source, dims=dict(dims) or None, in_place=in_place)
            with _attended(), naming(source):
                result = plan(blocks, **options)
            if output:
                result.save(output)
    if report:
        from tenure.planning.report import write_report

        write_report(result, report, source.name)
    if not is_tflite:
        print_summary(result, as_json=as_json)
        return
    from tenure.cli import tflite

    print_summary(result, as_json=as_json, extra=tflite.fields(outcome))
    tflite.report(outcome, capacity=options["capacity"], quiet=as_json)


def _check_outputs(saved: Path | None, model: Path | None, report: Path | None) -> None:
    """Catch a mistyped name now, and not after the search."""
    if saved:
        check_plan_suffix(saved)
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{report}: a report is a web page; end its name in .html")
    for path in filter(None, (saved, model, report)):
        if not os.path.isdir(path.parent):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
            raise InputError(f"{path}: cannot write: there is no folder {path.parent}")


@contextmanager
def _reporting_misfit(as_json: bool) -> Iterator[None]:
    try:
        yield
    except DoesNotFitError as error:
        if as_json:
            figures = {name: getattr(error, name) for name in ("proved", "best_size", "lower_bound", "ids")}
            click.echo(json.dumps({"fits": False, **figures}))
        raise


@contextmanager
def _attended() -> Iterator[None]:
    """Show progress. The first Ctrl-C ends only the search, and the second ends the program."""
    stopped = False

    def on_interrupt(number: int, frame: object) -> None:
        nonlocal stopped
        if stopped:
            raise KeyboardInterrupt
        stopped = True

    def watch(size: int, bound: int, share: float) -> bool:
        note = f"best {size} bytes, bound {bound}; Ctrl-C keeps it" if size else ""
        update(share, "finishing; Ctrl-C again quits" if stopped else note)
        return stopped

    may_handle = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGINT, on_interrupt) if may_handle else None
    try:
        with progress_bar("planning") as update, watching(watch):
            yield
    finally:
        if previous is not None:
            signal.signal(signal.SIGINT, previous)
        if stopped:
            click.echo("tenure: interrupted; the search ended early", err=True)
