"""A map and what follows from it, whichever device computed it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenure.errors import InputError
from tenure.files import PathLike, check_path
from tenure.fstat.engine import Peak
from tenure.fstat.grid import Windows
from tenure.fstat.plot import Marginals, plot_map
from tenure.fstat.writer import write_map


@dataclass(frozen=True, eq=False, repr=False)
class TransientMap:
    """The F-statistic of one template over a grid of windows. Times are in seconds, and starts are GPS times.

    Attributes:
        F: F, not 2F, as float32, start times by durations. None without `keep_map`. It is a NumPy array, or
            a Tensor if `out` lay on a GPU.
        max_F: The largest F.
        argmax: The row and column of the first cell that has it: the earliest start, then the shortest.
        ln_bayes: The log of the Bayes factor of a transient signal against Gaussian noise, for an amplitude
            prior that is cut off at 1. This and all below are None without `bayes`.
        t0_posterior: The density, per second, in each of `len(t0)` equal parts of the band. A band of zero
            gives [1].
        tau_posterior: The same for the duration.
        t0_mp: The centre of the first part in which `t0_posterior` is highest.
        tau_mp: The same for the duration.
    """

    _windows: Windows
    F: Any
    max_F: float
    argmax: tuple[int, int]
    ln_bayes: float | None = None
    t0_posterior: NDArray[np.float64] | None = None
    tau_posterior: NDArray[np.float64] | None = None
    t0_mp: float | None = None
    tau_mp: float | None = None

    @property
    def window(self) -> str:
        """One of "rect", "exp" and "none"."""
        return self._windows.window

    @property
    def t0(self) -> NDArray[np.int64]:
        """The start time of each row."""
        return self._windows.t0.times()

    @property
    def tau(self) -> NDArray[np.int64]:
        """The duration of each column, which for "exp" is the decay time."""
        return self._windows.tau.times()

    @property
    def t0_ml(self) -> int:
        """The start time at `argmax`."""
        return self._windows.t0.at(self.argmax[0])

    @property
    def tau_ml(self) -> int:
        """The duration at `argmax`."""
        return self._windows.tau.at(self.argmax[1])

    def save(self, path: PathLike) -> None:
        """Write the map as the text that PyFstat reads: t0, tau and 2F for each cell."""
        write_map(path, self._windows, self._map_to_write(path, "TransientMap.save"))

    def plot(self, path: PathLike, *, title: str = "") -> None:
        """Draw the map, and its posteriors if it has them, as a .png, .pdf or .svg. Needs `tenure[plot]`."""
        F, marginals = self._map_to_write(path, "TransientMap.plot"), None
        if self.ln_bayes is not None and self.t0_posterior is not None and self.tau_posterior is not None:
            marginals = Marginals(self.ln_bayes, self.t0_posterior, self.tau_posterior)
        plot_map(path, self._windows, F, Peak(self.max_F, *self.argmax), marginals, title)

    def __repr__(self) -> str:
        bayes = "" if self.ln_bayes is None else f", ln_bayes={self.ln_bayes:.6g}"
        return (
            f"<TransientMap of {self._windows.t0.size} by {self._windows.tau.size} {self.window} windows, "
            f"max_F={self.max_F:.6g}, t0_ml={self.t0_ml}, tau_ml={self.tau_ml}{bayes}>"
        )

    def _map_to_write(self, path: object, operation: str) -> NDArray[np.float32]:
        check_path(path, operation)
        if self.F is None:
            raise InputError(f"{operation}: this result has no map; compute it with keep_map=True")
        return np.asarray(self.F if isinstance(self.F, np.ndarray) else self.F.numpy())
