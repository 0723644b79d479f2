"""Transient F-statistic maps on a GPU. The kernels are in native/cuda/kernels/maps.h.

The host bins the atoms, which takes time in proportion to their number. The GPU does all that takes time in
proportion to the map, and gives back the peak and a sum for each row and column.
"""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenure.cuda.device import CudaDevice
from tenure.fstat.engine import Peak
from tenure.fstat.grid import Grid
from tenure.fstat.host import HostTables
from tenure.memory import Arena, Tensor, asarray
from tenure.planning import Block, plan

SOURCE = '#include "cuda/kernels/maps.h"\n'
_KERNELS = ("rect_band", "exp_band", "scan_columns", "scan_rows", "add_parts", "narrow_peaks")

_BAND_CELLS, _BAND_ROWS = 1 << 22, 1 << 12
# Waiting for the GPU cannot be interrupted, so no more work than this is left pending.
_PENDING_BANDS = 32
_THREADS, _WARP = 128, 32
# A reduction gives each row or column enough threads to have about this many in all, within a limit that
# keeps the second step, where one thread adds up their results, short too.
_BUSY_THREADS, _MOST_PARTS = 1 << 16, 256
# A multiprocessor has four schedulers, and each should have two warps to choose from.
_SLIDERS_PER_MULTIPROCESSOR = 256
# A guess, from their instructions, at how many bins a window sums in the time of a slide by one row.
_BINS_PER_ROW = 8

_WINDOW_DOUBLES, _CELL_DOUBLES = 14, 3
_NULL = np.uint64(0)
_BANDS, _NARROW, _DONE = range(3)


class CudaEngine:
    def __init__(self, grid: Grid, bayes: bool, device: CudaDevice) -> None:
        self._kernels = {name: device._kernel(SOURCE, f"tenure_{name}") for name in _KERNELS}
        self._multiprocessors = device._context.gpu.multiprocessors
        self._host = HostTables(grid, bayes, "cpu", _CELL_DOUBLES)
        self.sums = self._host.sums
        self._height = min(grid.rows, _BAND_ROWS, max(_BAND_CELLS // grid.columns, 1))
        self._row_parts = _parts(self._height, grid.columns)
        self._column_parts = _parts(grid.columns, self._height)

        scanners = self._column_parts * grid.columns
        lifetimes = {
            "table": (_BANDS, _DONE, self._host.table.size, "float64"),
            "band": (_BANDS, _NARROW, self._height * grid.columns, "float32"),
            "windows": (_BANDS, _NARROW, grid.exponential * grid.columns * _WINDOW_DOUBLES, "float64"),
            "row parts": (_BANDS, _NARROW, bayes * self._row_parts * self._height, "float64"),
            "column parts": (_BANDS, _DONE, bayes * scanners, "float64"),
            "sums": (_BANDS, _DONE, bayes * (grid.rows + grid.columns), "float64"),
            "peaks": (_BANDS, _DONE, scanners * _CELL_DOUBLES, "float64"),
            "few peaks": (_NARROW, _DONE, _MOST_PARTS * _CELL_DOUBLES, "float64"),
            "peak": (_NARROW, _DONE, _CELL_DOUBLES, "float64"),
        }
        blocks = [
            Block(id, lower, upper, size * np.dtype(dtype).itemsize)
            for id, (lower, upper, size, dtype) in lifetimes.items()
        ]
        self.arena = Arena(plan(blocks, alignment=256, strategy="greedy"), device)
        self._on_gpu = {id: self.arena.tensor(id, size, dtype) for id, (*_, size, dtype) in lifetimes.items()}

    def load(self, grid: Grid, detectors: list[NDArray[np.void]], origin: int) -> None:
        self._host.load(grid, detectors, origin)
        self._on_gpu["table"].copy_from(self._host.table)

    def sweep(self, grid: Grid, out: Any, reference: float) -> Peak:
        cells = None if out is None else asarray(out).reshape(-1)
        for count, row in enumerate(reversed(range(0, grid.rows, self._height)), 1):
            if count % _PENDING_BANDS == 0:
                self.arena.device.synchronize()
            rows = min(self._height, grid.rows - row)
            target = None if cells is None else cells[row * grid.columns : (row + rows) * grid.columns]
            if target is not None and not target.device._host:
                self._run_band(grid, row, rows, target, reference)
                continue
            band = self._on_gpu["band"][: rows * grid.columns]
            self._run_band(grid, row, rows, band, reference)
            if target is not None:
                target.copy_from(band)
        return self._finish(grid)

    def _run_band(self, grid: Grid, row: int, rows: int, cells: Tensor, reference: float) -> None:
        gpu, bayes = self._on_gpu, self.sums is not None
        pin = cells._pin()
        where = struct.pack(f"{len(grid)}q", *grid), struct.pack("2qQ", row, rows, pin.address)
        if grid.exponential:
            stint = _stint(grid, self._height, self._multiprocessors)
            threads, windows = (
                -(-rows // stint) * grid.columns,
                gpu["windows"] if stint == self._height else _NULL,
            )
            self._launch("exp_band", threads, *where, stint, gpu["table"], windows)
        else:
            self._launch("rect_band", cells.size, *where, gpu["table"])
        parts, sums = self._column_parts, gpu["column parts"] if bayes else _NULL
        self._launch("scan_columns", parts * grid.columns, *where, parts, reference, gpu["peaks"], sums)
        if bayes:
            parts, sums = self._row_parts, gpu["row parts"]
            self._launch("scan_rows", parts * rows, *where, parts, reference, sums)
            self._launch("add_parts", rows, sums, parts, rows, gpu["sums"][row:])

    def _finish(self, grid: Grid) -> Peak:
        gpu, parts = self._on_gpu, self._column_parts
        few = _MOST_PARTS
        self._launch("narrow_peaks", few, gpu["peaks"], parts * grid.columns, few, gpu["few peaks"])
        self._launch("narrow_peaks", 1, gpu["few peaks"], few, 1, gpu["peak"])
        if self.sums is not None:
            totals = gpu["sums"][grid.rows :]
            self._launch("add_parts", grid.columns, gpu["column parts"], parts, grid.columns, totals)
            asarray(self.sums).copy_from(gpu["sums"])
        asarray(self._host.scratch).copy_from(gpu["peak"])
        F, row, column = self._host.scratch.tolist()
        return Peak(F, int(row), int(column))

    def _launch(self, name: str, threads: int, *parameters: Any) -> None:
        typed = (
            np.int64(x) if type(x) is int else np.float64(x) if type(x) is float else x for x in parameters
        )
        block = _THREADS if threads >= _THREADS * self._multiprocessors else _WARP
        self._kernels[name].launch(-(-threads // block), block, *typed)


def _stint(grid: Grid, height: int, multiprocessors: int) -> int:
    """How many of a band's rows one thread slides an exponential window over.

    A thread for each column leaves most of a GPU idle, unless there are many thousands. So columns are cut
    into stints, provided that summing the longest window afresh costs less than the cut saves.
    """
    stint = -(-height // max(multiprocessors * _SLIDERS_PER_MULTIPROCESSOR // grid.columns, 1))
    longest = min(grid.bins, 3 * (grid.tau + grid.columns * grid.dtau) // grid.t_atom)
    return stint if height == grid.rows or longest < _BINS_PER_ROW * (height - stint) else height


def _parts(lines: int, length: int) -> int:
    """How many threads share each of so many rows or columns."""
    return max(min(_BUSY_THREADS // lines, length, _MOST_PARTS), 1)


def make_engine(grid: Grid, bayes: bool, device: CudaDevice) -> CudaEngine:
    return CudaEngine(grid, bayes, device)
