from typing import Any

from numpy.typing import NDArray

from tenure.fstat.grid import Grid

def bins_size(grid: Grid, /) -> int: ...
def totals_size(grid: Grid, /) -> int: ...
def scratch_size(grid: Grid, sums: bool, /) -> int: ...
def first_fault(isa: str, atoms: NDArray[Any], /) -> int: ...
def lines(t0: NDArray[Any], tau: NDArray[Any], values: NDArray[Any], width: int, digits: int, /) -> bytes: ...
def one_cell(
    isa: str, atoms: list[NDArray[Any]], t_atom: int, exponential: bool, t0: int, tau: int, /
) -> float: ...
def fill_tables(
    isa: str,
    grid: Grid,
    atoms: list[NDArray[Any]],
    origin: int,
    bins: NDArray[Any],
    totals: NDArray[Any] | None,
) -> None: ...
def sweep(
    isa: str,
    grid: Grid,
    table: NDArray[Any],
    scratch: NDArray[Any],
    map: NDArray[Any] | None,
    sums: NDArray[Any] | None,
    reference: float,
) -> tuple[float, int, int]: ...
