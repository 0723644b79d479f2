"""Runs an engine for one template after another, and turns what it finds into results."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenure.errors import InputError, OutOfMemoryError
from tenure.fstat.atoms import Atoms
from tenure.fstat.capacity import require_memory
from tenure.fstat.engine import Engine, Peak, make_engine
from tenure.fstat.grid import Axis, Grid, Windows
from tenure.fstat.result import TransientMap
from tenure.memory import Device, registry

# Up to here, a sum of exp(F) over any grid fits in a double. A louder map is swept again from its peak.
_LOUDEST_IN_ONE_SWEEP = 600.0
# Marginalising over the amplitudes, with a prior cut off at 1, leaves this factor (arXiv:1104.1704).
PRIOR_FACTOR = 70.0
_WAY_OUT = "pass keep_map=False, which still gives the maximum and the Bayes factor, or take larger steps"


class Mapper:
    """Computes maps on any grid of one window and size. It pools engines, one for each running call.

    Taking and giving back an engine are single list operations, so threads need no lock.
    """

    def __init__(self, grid: Grid, bayes: bool, device: Device) -> None:
        self.device = device
        self._bayes = bayes
        self._idle = [make_engine(grid, bayes, device)]

    def __call__(self, atoms: Atoms, windows: Windows, out: Any, operation: str) -> TransientMap:
        grid = windows.grid()
        engine = self._take(grid)
        try:
            engine.load(grid, atoms.detectors, windows.bins.origin)
            peak = engine.sweep(grid, out, 0.0)
            if math.isinf(peak.F):
                raise InputError(
                    f"{operation}: F overflows float32 at t0 = {windows.t0.at(peak.row)}; the atoms must be "
                    "normalised so that in noise the mean of |fa|² is a2"
                )
            bayes = _marginalise(engine, windows, peak) if self._bayes else ()
            return TransientMap(windows, out, peak.F, (peak.row, peak.column), *bayes)
        finally:
            self._idle.append(engine)

    def _take(self, grid: Grid) -> Engine:
        if self.device._closed:
            self.device = registry.device(self.device)
        try:
            while (engine := self._idle.pop()).arena.device._closed:
                pass
        except IndexError:
            return make_engine(grid, self._bayes, self.device)
        return engine


def require_room_for_map(windows: Windows, operation: str, way_out: str = _WAY_OUT) -> None:
    rows, columns = windows.t0.size, windows.tau.size
    require_memory(4 * rows * columns, f"{operation}: a map of {rows} by {columns} windows", way_out)


def new_map(windows: Windows, operation: str, way_out: str = _WAY_OUT) -> NDArray[np.float32]:
    require_room_for_map(windows, operation, way_out)
    try:
        return np.empty((windows.t0.size, windows.tau.size), np.float32)
    except MemoryError as error:
        raise OutOfMemoryError(f"{operation}: no memory for the map ({error}); {way_out}") from None


def _marginalise(
    engine: Engine, windows: Windows, peak: Peak
) -> tuple[float, NDArray[np.float64], NDArray[np.float64], float, float]:
    grid, reference = windows.grid(), 0.0
    if peak.F > _LOUDEST_IN_ONE_SWEEP:
        reference = peak.F
        engine.sweep(grid, None, reference)
    assert engine.sums is not None
    by_t0, by_tau = engine.sums[: grid.rows], engine.sums[grid.rows :]
    total = float(by_t0.sum())
    ln_bayes = reference + math.log(total * PRIOR_FACTOR / (grid.rows * grid.columns))
    t0_posterior, t0_mp = _posterior(by_t0, total, windows.t0)
    tau_posterior, tau_mp = _posterior(by_tau, total, windows.tau)
    return ln_bayes, t0_posterior, tau_posterior, t0_mp, tau_mp


def _posterior(sums: NDArray[np.float64], total: float, axis: Axis) -> tuple[NDArray[np.float64], float]:
    """The density and its mode. As in lalpulsar, the band is cut into equal parts, not into steps."""
    width = axis.band / axis.size
    density = sums / (total * (width or 1))
    return density, axis.first + (int(density.argmax()) + 0.5) * width
