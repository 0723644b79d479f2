"""What `tenure plan` adds to its summary for a TFLite model. The outcome is None if none was written."""

import click

from tenure.models.tflite import Outcome


def fields(outcome: Outcome | None) -> dict[str, object]:
    """The further members of the JSON object."""
    if outcome is None:
        return {}
    names = ("embedded", "runtime_arena_before", "runtime_arena_after")
    return {name: value for name in names if (value := getattr(outcome.plan, name)) is not None}


def report(outcome: Outcome | None, *, capacity: int | None, quiet: bool) -> None:
    """Print the measurements unless `quiet`, and the warnings in any case."""
    if outcome is None and not quiet:
        click.echo("\nThis is the planned part only. Add -o planned.tflite to embed it and measure the rest.")
    if outcome is not None and outcome.plan.runtime_arena_before is not None and not quiet:
        before, after = outcome.plan.runtime_arena_before, outcome.plan.runtime_arena_after
        click.echo("\nThe arena that starts the model in TFLite Micro, measured with the host's kernels:")
        click.echo(f"before       {before} bytes")
        click.echo(f"after        {after:{len(str(before))}} bytes  outputs identical on random inputs")
    if capacity is not None:
        click.echo(
            "tenure: note: --capacity bounds the planned part only; the runtime's own structures, "
            "variables and its kernels' scratch come on top",
            err=True,
        )
    for caution in outcome.cautions if outcome else ():
        click.echo(f"tenure: warning: {caution}", err=True)
