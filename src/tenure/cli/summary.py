"""What `tenure plan` and `tenure verify` write and print about a plan."""

import json
from functools import partial
from pathlib import Path

import click

from tenure.errors import DoesNotFitError
from tenure.files import STANDARD_STREAM
from tenure.planning.assignment import size_without_reuse
from tenure.planning.formats import write_plan
from tenure.planning.result import Plan
from tenure.planning.wording import in_units, verdict


def figures_of(plan: Plan) -> dict[str, object]:
    """The members of the JSON object."""
    figures = {"blocks": len(plan.blocks), "size": plan.size, "lower_bound": plan.lower_bound}
    return {**figures, "optimal": plan.optimal, "no_reuse": size_without_reuse(plan)}


def misfit_figures(error: DoesNotFitError) -> dict[str, object]:
    return {
        "fits": False,
        **{name: getattr(error, name) for name in ("proved", "best_size", "lower_bound", "ids")},
    }


def save_plan(plan: Plan, path: Path, *, as_json: bool) -> None:
    """Standard output has no suffix, so there `--json` chooses the format."""
    write_plan(plan, path, "json" if as_json and path is STANDARD_STREAM else None)


def print_summary(plan: Plan, *, as_json: bool, err: bool = False) -> None:
    echo = partial(click.echo, err=err)
    if as_json:
        echo(json.dumps(figures_of(plan)))
        return
    no_reuse = size_without_reuse(plan)
    width = len(str(max(no_reuse, plan.size, len(plan.blocks))))
    echo(f"blocks       {len(plan.blocks):{width}}")
    for name, size, note in (
        ("arena", plan.size, verdict(plan)),
        ("lower bound", plan.lower_bound, ""),
        ("no reuse", no_reuse, ""),
    ):
        echo(f"{name:12} {size:{width}} bytes  {in_units(size):>10}  {note}".rstrip())
