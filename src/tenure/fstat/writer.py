"""Writes a map as the text that PyFstat reads."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenure import __version__
from tenure.files import PathLike, replacing
from tenure.fstat import _native
from tenure.fstat.grid import Axis, Windows

_LINES_AT_ONCE = 1 << 13


def write_map(path: PathLike, windows: Windows, F: NDArray[np.float32]) -> None:
    # PyFstat's reader fails on lalpulsar's comments, which begin with %%.
    header = [f"Tenure: {__version__}", f"window: {windows.window}"]
    with replacing(path) as file:
        # Nine digits give a float32 back exactly.
        file.writelines(map_text(header, windows.t0, windows.tau, F, width=0, digits=9))


def map_text(
    header: Iterable[str], t0: Axis, tau: Axis, F: NDArray[Any], *, width: int, digits: int
) -> Iterator[bytes]:
    """The file in pieces. Each cell's 2F has `digits` significant digits, and is padded to `width`."""
    yield "".join(f"# {line}\n" for line in (*header, "t0[s]     tau[s]     2F")).encode()
    cells = F.reshape(-1)
    for first in range(0, cells.size, _LINES_AT_ONCE):
        values = 2 * cells[first : first + _LINES_AT_ONCE].astype(float)
        rows, columns = np.divmod(np.arange(first, first + len(values), dtype=np.int64), F.shape[1])
        yield _native.lines(t0.first + rows * t0.step, tau.first + columns * tau.step, values, width, digits)
