"""What `tenure plan` and `tenure shrink` write and print for a TFLite model."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

import click

from tenure.cli.searching import attended, waiting
from tenure.cli.summary import figures_of, misfit_figures, save_plan
from tenure.files import STANDARD_STREAM
from tenure.models.tflite.footprint import Footprint
from tenure.models.tflite.header import write_header
from tenure.models.tflite.outcome import Attendant, Outcome
from tenure.models.tflite.work import multiply_adds
from tenure.planning.solver import Watcher
from tenure.planning.wording import in_units, verdict


class Onlooker(Attendant):
    """Shows progress in the terminal."""

    def __init__(self, title: str) -> None:
        self._title = title

    def searching(self) -> AbstractContextManager[Watcher]:
        return attended(self._title)

    def checking(self) -> AbstractContextManager[None]:
        return waiting("running in TFLite Micro")


def conclude(
    outcome: Outcome,
    source: Path,
    output: Path | None,
    header: Path | None,
    report: Path | None,
    *,
    ram: int | None,
    as_json: bool,
    rewritten: bool = False,
) -> None:
    """Write the files and print the figures. A model that does not fit gets its report, but nothing else."""
    misfit = outcome.misfit(ram)
    if output and not misfit:
        if output.suffix.lower() == ".tflite":
            outcome.write(output)
        else:
            save_plan(outcome.plan, output, as_json=as_json)
    if header and not misfit:
        write_header(outcome.after, header)
    if report:
        _write_report(outcome, report, source.name, rewritten)
    echo = partial(click.echo, err=output is STANDARD_STREAM)
    if as_json:
        fit = misfit_figures(misfit) if misfit else {} if ram is None else {"fits": True}
        echo(json.dumps(_figures(outcome) | fit))
    else:
        echo("\n".join((*_table(outcome, rewritten), "")))
        for topic, text in _notes(outcome, rewritten):
            echo(f"{topic:13} {text}")
    for caution in outcome.cautions:
        click.echo(f"tenure: warning: {caution}", err=True)
    if misfit:
        raise misfit


def _figures(outcome: Outcome) -> dict[str, object]:
    after, plan = outcome.after, outcome.plan
    arenas = {name: getattr(plan, name) for name in ("runtime_arena_before", "runtime_arena_after")}
    return {
        **figures_of(plan),
        "embedded": plan.embedded,
        **{name: arena for name, arena in arenas.items() if arena is not None},
        "arena": after.arena,
        "planned": after.planned,
        "persistent": after.persistent,
        "cpu": after.cpu.name,
        "measured": after.measured,
        "basis": after.basis,
        "checked": outcome.checked,
        "peak_operator": after.labels[after.usage.peak_time],
        "added_operators": outcome.added_operators,
        "extra_macs": outcome.extra_macs,
        "advice": outcome.advice,
        **({"reason": outcome.reason} if outcome.reason else {}),
    }


def _table(outcome: Outcome, rewritten: bool) -> Iterator[str]:
    before, after = outcome.before, outcome.after
    saved = f"{1 - after.arena / before.arena:.1%} smaller" if after.arena < before.arena else ""
    rows = [
        ("arena", before.arena, after.arena, f"bytes  {in_units(after.arena)}  {saved}"),
        ("  planned", before.planned, after.planned, "bytes  tensors, and the kernels' scratch"),
        (
            "  persistent",
            before.persistent,
            after.persistent,
            "bytes  the runtime's own structures, and variables",
        ),
    ]
    if rewritten:
        old, new = before.model, after.model
        rows += [
            ("operators", len(old.nodes), len(new.nodes), ""),
            (
                "multiply-adds",
                multiply_adds(old.nodes),
                multiply_adds(new.nodes),
                f"{outcome.extra_macs:+.1%}",
            ),
            ("file", len(old.content), len(new.content), "bytes"),
        ]
    width = max(len("before"), *(len(str(figure)) for row in rows for figure in row[1:3]))
    for name, first, second, note in [("", "before", "after", ""), *rows]:
        yield f"{name:13} {first:>{width}}  {second:>{width}} {note}".rstrip()


def _notes(outcome: Outcome, rewritten: bool) -> Iterator[tuple[str, str]]:
    plan = outcome.plan
    yield "figures", outcome.after.basis
    if outcome.reason:
        yield "unchanged", outcome.reason
    else:
        yield "check", "outputs identical on random inputs" if outcome.checked else "could not be run"
    if not (rewritten and outcome.reason):
        yield "plan", f"{plan.size} bytes for {len(plan.blocks)} blocks; {verdict(plan)}"
    yield "peak", _peak(outcome.after)
    if rewritten:
        added = ", ".join(outcome.added_operators)
        yield "firmware", f"must add {added} to its resolver" if added else "needs no new operators"
    for index, sentence in enumerate(outcome.advice):
        yield "" if index else "would help", f"{sentence}."


def _peak(footprint: Footprint) -> str:
    usage = footprint.usage
    label = footprint.labels[usage.peak_time]
    # A custom operator's name comes from the model, and must not reach the terminal as control codes.
    return f"{usage.peak} bytes are live at operator {label if label.isprintable() else repr(label)}"


def _write_report(outcome: Outcome, path: Path, title: str, rewritten: bool) -> None:
    from tenure.planning.report import Panel, write_panels

    sides = {"Before": outcome.before, "After": outcome.after}
    panels = [
        Panel(side.layout, heading, side.labels, side.arena, side.planned) for heading, side in sides.items()
    ]
    write_panels(panels, path, title, list(_notes(outcome, rewritten)))
