"""What a device must provide in order to compute maps."""

from importlib import import_module
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from tenure.fstat.grid import Grid
from tenure.memory import Arena, Device


class Peak(NamedTuple):
    """The first of the highest cells, in row-major order."""

    F: float
    row: int
    column: int


class Engine(Protocol):
    """Serves one call at a time, on any grid with the window and the sizes that it was made for."""

    @property
    def arena(self) -> Arena: ...

    @property
    def sums(self) -> NDArray[np.float64] | None:
        """With `bayes`, the last sweep's sums of exp(F - reference): each row's, then each column's.

        They mean nothing if F exceeded the reference by 700.
        """

    def load(self, grid: Grid, detectors: list[NDArray[np.void]], origin: int) -> None:
        """Take checked atoms, whose first bin starts at `origin`, for the sweeps that follow."""

    def sweep(self, grid: Grid, out: Any, reference: float) -> Peak:
        """The map goes to `out`, if given: a contiguous array, or a Tensor on the engine's GPU."""


# Each has a `make_engine` like the one below, and is imported when its kind of device is first used.
_MODULES = {"cpu": "tenure.fstat.host", "cuda": "tenure.cuda.maps"}


def make_engine(grid: Grid, bayes: bool, device: Device) -> Engine:
    engine: Engine = import_module(_MODULES[device.kind]).make_engine(grid, bayes, device)
    return engine
