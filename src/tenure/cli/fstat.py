"""`tenure fstat`."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from tenure.cli.paths import FILE, check_targets
from tenure.cli.progress import progress_bar
from tenure.errors import InputError, OutOfMemoryError
from tenure.files import is_standard_output
from tenure.fstat import TransientMap, read_atoms, transient_map
from tenure.fstat.grid import WINDOWS
from tenure.fstat.plot import check_can_plot

_NAME = "{name}"


def _seconds(name: str, help: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(name, type=int, metavar="SECONDS", help=help)


@click.command()
@click.argument("sources", metavar="ATOMS...", nargs=-1, required=True, type=FILE)
@click.option("--window", type=click.Choice(WINDOWS), default="rect", show_default=True, help="Its shape.")
@_seconds("--t0", "The earliest start, as a GPS time. [default: the first atom]")
@_seconds("--t0-band", "How much later the last start may be. [default: all the data]")
@_seconds("--dt0", "The step between starts. [default: one atom]")
@_seconds("--tau", "The shortest duration or decay time. [default: two atoms]")
@_seconds("--tau-band", "How much longer the last may be. [default: all the data]")
@_seconds("--dtau", "The step between durations. [default: one atom]")
@_seconds("--t-atom", "The length of an atom. [default: told from the times]")
@click.option("--device", default="cpu", show_default=True, help="Where to compute: cpu, cuda, cuda:1, ...")
@click.option(
    "-o", "--output", metavar="MAP", type=FILE, help="Write the map as the text that PyFstat reads."
)
@click.option("--plot", metavar="PNG", type=FILE, help="Draw the map and its posteriors (.png, .pdf, .svg).")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each file, a line each.")
def command(
    sources: tuple[Path, ...], output: Path | None, plot: Path | None, as_json: bool, **options: Any
) -> None:
    """Find the best transient window in each file of F-statistic atoms.

    ATOMS are text files from PyFstat or lalpulsar. With several, put {name} in MAP and PNG: it stands for
    each file's name without its suffix. A bad file is reported, and the others still run.
    A dash stands for standard input, or as MAP for standard output.
    """
    jobs = [(source, _named(output, source), _named(plot, source)) for source in sources]
    advice = f"put {_NAME} in its name, as in '{_NAME}_map.dat', and give the inputs different names"
    check_targets([target for _, *targets in jobs for target in targets], sources, advice)
    if plot:
        check_can_plot(plot)
    failed = False
    for done, (source, map_path, plot_path) in enumerate(jobs):
        try:
            # The bar is erased before each result is printed, and so stays below them.
            with progress_bar("mapping") as update:
                if len(jobs) > 1:
                    update(done / len(jobs), f"{done} of {len(jobs)} files")
                fields = _run(source, map_path, plot_path, options)
        except (InputError, OutOfMemoryError) as error:
            click.echo(f"tenure: {error}", err=True)
            failed = True
        else:
            click.echo(
                json.dumps(fields) if as_json else _in_words(fields),
                err=bool(output and is_standard_output(output)),
            )
    if failed:
        raise SystemExit(2)


def _named(pattern: Path | None, source: Path) -> Path | None:
    return Path(str(pattern).replace(_NAME, source.stem)) if _NAME in str(pattern) else pattern


def _run(
    source: Path, map_path: Path | None, plot_path: Path | None, options: dict[str, Any]
) -> dict[str, Any]:
    atoms, name = read_atoms(source), click.format_filename(source)
    try:
        result = transient_map(atoms, bayes=True, keep_map=bool(map_path or plot_path), **options)
    except (InputError, OutOfMemoryError) as error:
        raise type(error)(f"{name}: {_with_option_names(str(error))}") from None
    if map_path:
        result.save(map_path)
    if plot_path:
        result.plot(plot_path, title=click.format_filename(source, shorten=True))
    return {"file": name, "detectors": len(atoms), "atoms": sum(map(len, atoms)), **_fields(result)}


def _with_option_names(message: str) -> str:
    message = message.removeprefix("transient_map: ").replace(
        "pass keep_map=False", "leave out -o and --plot"
    )
    return re.sub(r"\b(t_atom|t0_band|tau_band)\b", lambda name: f"--{name[0].replace('_', '-')}", message)


def _fields(result: TransientMap) -> dict[str, Any]:
    windows = result._windows
    return {
        "t_atom": windows.bins.t_atom,
        "window": result.window,
        "shape": [windows.t0.size, windows.tau.size],
        "max_2F": 2 * result.max_F,
        **{
            name: getattr(result, name)
            for name in ("max_F", "t0_ml", "tau_ml", "ln_bayes", "t0_mp", "tau_mp")
        },
    }


def _in_words(fields: dict[str, Any]) -> str:
    return (
        "{file}: {atoms} atoms of {t_atom} s, {detectors} detector{s}, "
        "{shape[0]} by {shape[1]} {window} windows\n"
        "  best window      t0 {t0_ml:12}    tau {tau_ml:9}    2F   {max_2F:.8g}\n"
        "  posterior modes  t0 {t0_mp:14.1f}  tau {tau_mp:11.1f}  ln B {ln_bayes:.8g}"
    ).format(**fields, s="" if fields["detectors"] == 1 else "s")
