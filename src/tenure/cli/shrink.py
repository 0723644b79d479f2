"""`tenure shrink`."""

from pathlib import Path

import click

from tenure.cli import options
from tenure.cli.arena import Onlooker, conclude
from tenure.cli.paths import FILE, is_same_file
from tenure.errors import InputError
from tenure.files import STANDARD_STREAM
from tenure.models.tflite.shrinking import shrink_model, terms_of


@click.command()
@click.argument("source", metavar="MODEL.tflite", type=FILE)
@click.option("-o", "--output", type=FILE, metavar="SMALL.tflite", help="Write the rewritten model.")
@options.ram
@options.cpu
@click.option(
    "--operators",
    metavar="A,B,...",
    help="The only operators that may be added to the model's own. It can use CONCATENATION, PAD and SLICE.",
)
@click.option(
    "--max-extra-macs",
    type=float,
    default=0.1,
    show_default=True,
    metavar="SHARE",
    help="How much the multiply-adds may grow.",
)
@options.effort
@options.header
@options.report
@options.as_json
def command(
    source: Path,
    output: Path | None,
    ram: int | None,
    cpu: str,
    operators: str | None,
    max_extra_macs: float,
    effort: float,
    header: Path | None,
    report: Path | None,
    as_json: bool,
) -> None:
    """Rewrite a TFLite model to give the same outputs in a smaller arena.

    The result runs in the stock TFLite Micro, but may need more kinds of operator. With --ram, it has the
    fewest added operators and multiply-adds that fit. Ctrl-C ends the search, and keeps the best so far.
    """
    if output and output.suffix.lower() != ".tflite":
        raise InputError(f"{output}: the result is a model; end its name in .tflite")
    if source is STANDARD_STREAM:
        raise InputError("a model cannot come from standard input; give its file's name")
    if output and is_same_file(source, output):
        raise InputError(
            f"{output}: this is the input, whose own operators would be lost; write to another file"
        )
    options.check_outputs(source, output, header, report)
    names = None if operators is None else operators.replace(",", " ").split()
    terms = terms_of(ram, cpu, names, max_extra_macs, effort)
    outcome = shrink_model(source, terms, Onlooker("shrinking"))
    conclude(outcome, source, output, header, report, ram=ram, as_json=as_json, rewritten=True)
