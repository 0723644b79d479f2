"""What `tenure plan` and `tenure verify` print about a plan."""

import json

import click

from tenure.errors import DoesNotFitError
from tenure.planning.result import Plan, size_without_reuse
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


def print_summary(plan: Plan, *, as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(figures_of(plan)))
        return
    no_reuse = size_without_reuse(plan)
    width = len(str(max(no_reuse, plan.size, len(plan.blocks))))
    click.echo(f"blocks       {len(plan.blocks):{width}}")
    for name, size, note in (
        ("arena", plan.size, verdict(plan)),
        ("lower bound", plan.lower_bound, ""),
        ("no reuse", no_reuse, ""),
    ):
        click.echo(f"{name:12} {size:{width}} bytes  {in_units(size):>10}  {note}".rstrip())
