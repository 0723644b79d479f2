"""`tenure verify`."""

from pathlib import Path

import click

from tenure.cli.paths import FILE
from tenure.cli.summary import print_summary
from tenure.planning import Plan


@click.command()
@click.argument("source", metavar="PLAN", type=FILE)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")
def command(source: Path, as_json: bool) -> None:
    """Check a plan from any tool.

    PLAN is a .json plan, or a .csv of lifetimes with an offset column.
    A dash reads either from standard input.
    """
    plan = Plan.load(source)
    if not as_json:
        click.echo(f"{click.format_filename(source)}: valid")
    print_summary(plan, as_json=as_json)
