"""The windows of a map: their shape, start times and durations, and the bins that they are laid over."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tenure.errors import InputError
from tenure.fstat.atoms import MAX_TIME, Atoms, atom_length
from tenure.planning.block import as_integer

WINDOWS = ("none", "rect", "exp")
"""The index of each name is lalpulsar's number for that window."""

MAX_BINS = 2**22
_YEAR = 365 * 86400


class Grid(NamedTuple):
    """What the kernels take, field for field as in kernels/grid.h. `t0` counts from the first bin."""

    exponential: int
    bins: int
    t_atom: int
    t0: int
    dt0: int
    rows: int
    tau: int
    dtau: int
    columns: int


class Bins(NamedTuple):
    """The equal stretches of time in which all detectors' atoms are added up."""

    origin: int
    size: int
    t_atom: int

    @property
    def end(self) -> int:
        return self.origin + self.size * self.t_atom


class Axis(NamedTuple):
    """The times from `first` up to and including `first + band`."""

    first: int
    band: int
    step: int

    @property
    def size(self) -> int:
        return self.band // self.step + 1

    def at(self, index: int) -> int:
        return self.first + index * self.step

    def times(self) -> NDArray[np.int64]:
        return np.arange(self.first, self.at(self.size), self.step, dtype=np.int64)


class Windows(NamedTuple):
    window: str
    bins: Bins
    t0: Axis
    tau: Axis

    def grid(self) -> Grid:
        window, (origin, bins, t_atom), t0, tau = self
        return Grid(
            int(window == "exp"),
            bins,
            t_atom,
            t0.first - origin,
            t0.step,
            t0.size,
            tau.first,
            tau.step,
            tau.size,
        )


def bins_of(atoms: Atoms, t_atom: object, operation: str) -> Bins:
    if t_atom is None:
        t_atom = atom_length(atoms, operation) if atoms.t_atom is None else atoms.t_atom
    length = _seconds(t_atom, f"{operation}: t_atom", 1)
    if atoms.t_atom not in (None, length):
        raise InputError(
            f"{operation}: t_atom is {length} s, but lalpulsar gives the atom length as {atoms.t_atom} s"
        )
    size = (atoms.last - atoms.first) // length + 1
    if size > MAX_BINS:
        raise InputError(
            f"{operation}: the times from {atoms.first} to {atoms.last} make {size} bins of {length} s, "
            f"and the limit is {MAX_BINS}; check the times and t_atom"
        )
    return Bins(atoms.first, size, length)


def whole_data(bins: Bins) -> Windows:
    """The single window that covers all the data, which is what "none" means."""
    return Windows(
        "none", bins, Axis(bins.origin, 0, bins.t_atom), Axis(bins.end - bins.origin, 0, bins.t_atom)
    )


def choose_windows(window: object, bins: Bins, given: dict[str, Any], operation: str) -> Windows:
    """`given` has the grid's six numbers by name. Those that are None are chosen to cover the data."""
    if not isinstance(window, str) or window not in WINDOWS:
        raise InputError(f"{operation}: the window {window!r} is unknown; choose 'rect', 'exp' or 'none'")
    if window == "none":
        return whole_data(bins)

    def number(name: str, default: int, least: int = 0) -> int:
        return default if given[name] is None else _seconds(given[name], f"{operation}: {name}", least)

    shortest = 2 * bins.t_atom
    t0 = number("t0", bins.origin)
    tau = number("tau", shortest, least=int(window == "exp"))
    windows = Windows(
        window,
        bins,
        Axis(t0, number("t0_band", max(bins.end - shortest - t0, 0)), number("dt0", bins.t_atom, -MAX_TIME)),
        Axis(
            tau,
            number("tau_band", max(bins.end - bins.origin - tau, 0)),
            number("dtau", bins.t_atom, -MAX_TIME),
        ),
    )
    check_steps(windows, operation)
    check_overlap(windows, operation)
    # The default band reaches the data from any start, and so would hide a t0 that is no GPS time.
    if given["t0_band"] is None and bins.origin - t0 > _YEAR:
        raise InputError(
            f"{operation}: t0 = {t0} misses the data, which begins at {bins.origin}, by over a year; "
            "t0 is in GPS seconds, and a start this early needs a t0_band"
        )
    return windows


def check_steps(windows: Windows, operation: str) -> None:
    for name, step in (("dt0", windows.t0.step), ("dtau", windows.tau.step)):
        if step < 1:
            raise InputError(
                f"{operation}: the step {name} is {step or 'zero'}, but must be at least 1; "
                "for a single value, set the band to 0 instead"
            )


def check_overlap(windows: Windows, operation: str) -> None:
    window, bins, t0, tau = windows
    end = t0.at(t0.size - 1) + tau.at(tau.size - 1) * (3 if window == "exp" else 1)
    if end <= bins.origin or t0.first >= bins.end:
        raise InputError(
            f"{operation}: the grid misses the data: its windows lie between {t0.first} and {end}, and the "
            f"atoms between {bins.origin} and {bins.end}; t0 is in GPS seconds"
        )


def _seconds(value: object, what: str, least: int) -> int:
    seconds = as_integer(value, what, least)
    if seconds > MAX_TIME:
        raise InputError(f"{what} must be at most {MAX_TIME} seconds, not {seconds}")
    return seconds
