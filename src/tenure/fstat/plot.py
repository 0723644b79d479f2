"""Draws a map with its posteriors."""

from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tenure.errors import InputError
from tenure.files import PathLike, replacing
from tenure.fstat.engine import Peak
from tenure.fstat.grid import Axis, Windows

_FORMATS = (".png", ".pdf", ".svg")
_UNITS = (("days", 86400), ("hours", 3600), ("minutes", 60))
# No more cells than pixels along a side, so that the peak is never lost between two of them.
_MOST_CELLS = 600
_LINE, _MARK = "#31688e", "#e8362d"


class Marginals(NamedTuple):
    """The log of the Bayes factor, and the posterior densities of the start and the duration."""

    ln_bayes: float
    t0: NDArray[np.float64]
    tau: NDArray[np.float64]


def check_can_plot(path: PathLike) -> None:
    if Path(path).suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: cannot tell the plot's format; end its name in {', '.join(_FORMATS)}")
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise InputError(f"{path}: a plot needs Matplotlib ({error}); pip install 'tenure[plot]'") from error


def plot_map(
    path: PathLike,
    windows: Windows,
    F: NDArray[np.float32],
    peak: Peak,
    marginals: Marginals | None,
    title: str,
) -> None:
    check_can_plot(path)
    from matplotlib.figure import Figure

    t0, tau = windows.t0, windows.tau
    best_t0, best_tau = t0.at(peak.row), tau.at(peak.column)
    (t0_unit, t0_scale), (tau_unit, tau_scale) = _unit(t0.band), _unit(tau.first + tau.band)

    def across(seconds: Any) -> Any:
        return (seconds - t0.first) / t0_scale

    def up(seconds: Any) -> Any:
        return seconds / tau_scale

    figure = Figure(figsize=(8, 7), dpi=150, layout="constrained")
    summary = f"{windows.window} window, largest 2F = {2 * peak.F:.5g}"
    if marginals is None:
        main = figure.subplots()
    else:
        summary += f", ln B = {marginals.ln_bayes:.5g}"
        (top, corner), (main, side) = figure.subplots(
            2, 2, sharex="col", sharey="row", width_ratios=(5, 1), height_ratios=(1, 5)
        )
        corner.set_axis_off()
        _draw_posterior(top, marginals.t0, across(_edges(t0)), "vertical")
        _draw_posterior(side, marginals.tau, up(_edges(tau)), "horizontal")
        top.set_ylabel("posterior")
        side.set_xlabel("posterior")

    reduced, t0_edges, tau_edges = _reduce(F, t0, tau)
    mesh = main.pcolormesh(across(t0_edges), up(tau_edges), 2.0 * reduced.T, rasterized=True)
    best = f"best: start {best_t0}, {best_tau} s"
    main.plot(across(best_t0), up(best_tau), "+", color=_MARK, ms=12, mew=2, clip_on=False, label=best)
    main.legend(loc="upper right")
    main.set(
        xlabel=f"start ({t0_unit} after GPS {t0.first})",
        ylabel=f"{'decay time' if windows.window == 'exp' else 'duration'} ({tau_unit})",
        xlim=across(t0_edges[[0, -1]]),
        ylim=up(tau_edges[[0, -1]]),
    )
    figure.colorbar(mesh, ax=main, location="bottom", label="2F", aspect=40)
    figure.suptitle(f"{title}\n{summary}".strip(), parse_math=False, usetex=False)
    with replacing(path) as file:
        figure.savefig(file, format=Path(path).suffix.lower()[1:])


def _unit(span: int) -> tuple[str, int]:
    return next(((name, size) for name, size in _UNITS if span >= 3 * size), ("seconds", 1))


def _edges(axis: Axis) -> NDArray[np.float64]:
    """Half way between the axis's times, so that a posterior lines up with the cells that it sums."""
    return axis.first + (np.arange(axis.size + 1) - 0.5) * axis.step


def _reduce(F: NDArray[np.float32], t0: Axis, tau: Axis) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The largest F in each of few enough blocks of cells, and the blocks' edges."""
    rows, columns = (np.r_[0 : size : -(-size // _MOST_CELLS), size] for size in F.shape)
    bands = (F[first:end].max(axis=0) for first, end in pairwise(rows))
    reduced = np.array([np.maximum.reduceat(band, columns[:-1]) for band in bands], float)
    return reduced, _edges(t0)[rows], _edges(tau)[columns]


def _draw_posterior(axes: Any, density: NDArray[np.float64], edges: NDArray[Any], orientation: str) -> None:
    axes.stairs(
        density / density.max(), edges, orientation=orientation, fill=True, color=_LINE, lw=0.8, ec=_LINE
    )
    axes.spines[["top", "right"]].set_visible(False)
    (axes.set_yticks if orientation == "vertical" else axes.set_xticks)([])
