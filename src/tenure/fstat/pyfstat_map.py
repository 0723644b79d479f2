"""Maps from PyFstat's arguments, in the form that its searches read. Importing this imports PyFstat."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyfstat.tcw_fstat_map_funcs import pyTransientFstatMap

from tenure import cpu
from tenure.errors import InputError
from tenure.files import PathLike, replacing
from tenure.fstat import _native, lal_vectors
from tenure.fstat.atoms import ATOM, Atoms, checked_atoms
from tenure.fstat.grid import WINDOWS, Axis, Grid, Windows, bins_of, check_overlap, check_steps, whole_data
from tenure.fstat.mapper import PRIOR_FACTOR, Mapper, new_map
from tenure.fstat.result import TransientMap
from tenure.fstat.writer import map_text
from tenure.memory import registry

_OPERATION = "tCWFstatMapVersion='tenure'"
_WAY_OUT = "BSGL and outputTransientFstatMap read F_mn, so turn them off, or take larger steps dt0 and dtau"
# Below this many cells, keeping the map costs less than keeping the atoms.
_LAZY_FROM = 1 << 16


class PyFstatMap(pyTransientFstatMap):  # type: ignore[misc]
    """Most searches read only the maximum, so `F_mn` is made when it is first read."""

    lnBtSG: float | None = math.nan
    t0_MP: float | None = math.nan
    tau_MP: float | None = math.nan

    def __init__(
        self,
        make_map: Callable[[], NDArray[np.float32]],
        maxF: float,
        argmax: tuple[int, int],
        t0: int,
        tau: int,
    ) -> None:
        self._make_map, self._argmax = make_map, argmax
        self.maxF, self.t0_ML, self.tau_ML = maxF, t0, tau

    @cached_property
    def F_mn(self) -> NDArray[np.float32]:
        return self._make_map()

    def get_maxF_idx(self) -> tuple[int, int]:
        return self._argmax

    def write_F_mn_to_file(self, tCWfile: PathLike, windowRange: Any, header: Iterable[str] = ()) -> None:
        """Write the same bytes as PyFstat's own method does."""
        # A search writes a file for each template, and waiting for the disk would take most of its time.
        with replacing(tCWfile, durable=False) as file:
            file.writelines(map_text(header, *_axes(windowRange), np.asarray(self.F_mn), width=11, digits=8))


def map_for_pyfstat(vectors: Any, window_range: Any, bayes: bool, device: str) -> PyFstatMap:
    if device.startswith("cpu") and (cell := _one_cell(vectors, window_range, bayes)):
        return cell
    atoms = checked_atoms(vectors, _OPERATION)
    windows = _windows(atoms, window_range)
    lazy = windows.t0.size * windows.tau.size >= _LAZY_FROM
    result = _compute(atoms, windows, device, bayes=bayes, keep_map=not lazy)
    make_map: Callable[[], NDArray[np.float32]] = partial(np.asarray, result.F)
    if lazy:
        # PyFstat overwrites the atoms for the next template. Bytes copy faster than records do.
        copies = [each.view(np.uint8).copy().view(ATOM) for each in atoms.detectors]
        make_map = partial(_map_alone, atoms._replace(detectors=copies), windows, device)
    found = PyFstatMap(make_map, result.max_F, result.argmax, result.t0_ml, result.tau_ml)
    if bayes:
        found.lnBtSG, found.t0_MP, found.tau_MP = result.ln_bayes, result.t0_mp, result.tau_mp
    return found


def _one_cell(multi_vector: Any, given: Any, bayes: bool) -> PyFstatMap | None:
    """Sum a sampler's single window directly, without tables. Any other grid, or bad input, gives None."""
    kind = given.type
    if given.t0Band or given.tauBand or kind not in (1, 2) or not (given.dt0 and given.dtau):
        return None
    vectors = lal_vectors.vectors(multi_vector) if lal_vectors.is_multi_vector(multi_vector) else []
    lengths = {vector.TAtom for vector in vectors}
    if len(lengths) != 1:
        return None
    t0, tau, atoms = given.t0, given.tau, [lal_vectors.view(vector, ATOM) for vector in vectors]
    F = _native.one_cell(cpu.ISA, atoms, lengths.pop(), WINDOWS[kind] == "exp", t0, tau)
    if not math.isfinite(F):
        return None
    cell = PyFstatMap(partial(np.full, (1, 1), F, np.float32), F, (0, 0), t0, tau)
    if bayes:
        cell.lnBtSG, cell.t0_MP, cell.tau_MP = F + math.log(PRIOR_FACTOR), t0, tau
    return cell


def _map_alone(atoms: Atoms, windows: Windows, device: str) -> NDArray[np.float32]:
    F: NDArray[np.float32] = _compute(atoms, windows, device, bayes=False, keep_map=True).F
    return F


def _compute(atoms: Atoms, windows: Windows, device: str, *, bayes: bool, keep_map: bool) -> TransientMap:
    out = new_map(windows, _OPERATION, _WAY_OUT) if keep_map else None
    mapper = _mapper(
        windows.window == "exp", windows.bins.size, windows.t0.size, windows.tau.size, bayes, device
    )
    return mapper(atoms, windows, out, _OPERATION)


@lru_cache(maxsize=16)
def _mapper(exponential: bool, bins: int, rows: int, columns: int, bayes: bool, device: str) -> Mapper:
    """Only sizes are in the key, since a sampler moves the grid at every step."""
    grid = Grid(int(exponential), bins, t_atom=1, t0=0, dt0=1, rows=rows, tau=1, dtau=1, columns=columns)
    return Mapper(grid, bayes, registry.device(device))


def _axes(given: Any) -> tuple[Axis, Axis]:
    return Axis(given.t0, given.t0Band, given.dt0), Axis(given.tau, given.tauBand, given.dtau)


def _windows(atoms: Atoms, given: Any) -> Windows:
    bins, kind = bins_of(atoms, None, _OPERATION), given.type
    if not 0 <= kind < len(WINDOWS):
        raise InputError(f"{_OPERATION}: the window type {kind} is unknown; it must be 0, 1 or 2")
    if WINDOWS[kind] == "none":
        return whole_data(bins)
    t0, tau = _axes(given)
    windows = Windows(WINDOWS[kind], bins, t0, tau)
    check_steps(windows, _OPERATION)
    # A search must go on if a sampler steps off the data, or if BSGL maps a detector that was off then.
    if len(atoms.detectors) > 1 and (t0.band or tau.band):
        check_overlap(windows, _OPERATION)
    return windows
