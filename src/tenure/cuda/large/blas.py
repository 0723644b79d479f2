"""Products and triangular solutions, by cuBLAS. Each means what the kernel of its name does.

cuBLAS takes column-major matrices. A row-major one is passed as the column-major matrix that its memory also
is, which is its transpose.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from tenure.cuda.large.places import Place
from tenure.cuda.large.schedule import Schedule
from tenure.cuda.libraries import BLAS

# From cublasFillMode_t and cublasSideMode_t. cublasOperation_t and cublasDiagType_t are 1 for a transpose and
# for a unit diagonal.
LOWER, UPPER = 0, 1
_LEFT, _RIGHT = 0, 1


def multiply(schedule: Schedule, out: Place, a: Place, b: Place, alpha: int = 1, beta: int = 0) -> None:
    """out = alpha a b + beta out, where out is not read if beta is 0."""
    if not out.is_column_major:
        out, a, b = out.T, b.T, a.T
    sizes = int(not a.is_column_major), int(not b.is_column_major), out.rows, out.cols, a.cols
    steps = [x.step(schedule.batch) for x in (a, b, out)]
    count: tuple[int, ...] = (schedule.systems,)
    matrices: list[tuple[object, ...]]
    if schedule.systems == 1:
        routine, matrices, count = "gemm", [(x, x.leading) for x in (a, b, out)], ()
    elif None not in steps:
        routine = "gemm_strided_batched"
        matrices = [(x, x.leading, step) for x, step in zip((a, b, out), steps, strict=True)]
    else:
        routine, matrices = "gemm_batched", [(schedule.pointers(x), x.leading) for x in (a, b, out)]
    scale, keep = (np.array(x, schedule.dtype) for x in (alpha, beta))
    schedule.call(BLAS, routine, *sizes, scale, *matrices[0], *matrices[1], keep, *matrices[2], *count)


def _accumulate(sign: int, schedule: Schedule, out: Place, a: Place, b: Place, c: Place) -> None:
    if c != out:
        schedule.sweep("copy", out, c)
    multiply(schedule, out, a, b, sign, 1)


def _gemm(schedule: Schedule, out: Place, a: Place, b: Place, c: Place, alpha: Place, beta: Place) -> None:
    """cuBLAS has one alpha and one beta for a whole batch, and here each system has its own."""
    product = (
        schedule.temporary(out.rows, out.cols)
        if out.is_column_major
        else schedule.temporary(out.cols, out.rows).T
    )
    multiply(schedule, product, a, b)
    schedule.sweep("scale_and_add", out, product, c, alpha, beta)


def triangle(a: Place, is_lower: bool) -> int:
    """Which triangle of the memory holds that triangle of the matrix."""
    return LOWER if is_lower == a.is_column_major else UPPER


def _substitute(is_lower: bool, is_unit: bool, schedule: Schedule, b: Place, a: Place) -> None:
    # A row-major b is the transpose of a right-hand side of xᵀ aᵀ = bᵀ.
    side, stored = (_LEFT, b) if b.is_column_major else (_RIGHT, b.T)
    form = side, triangle(a, is_lower), int(a.is_column_major != b.is_column_major), int(is_unit)
    head = *form, stored.rows, stored.cols, np.array(1, schedule.dtype)
    if schedule.systems == 1:
        schedule.call(BLAS, "trsm", *head, a, a.leading, b, b.leading)
    else:
        matrices = schedule.pointers(a), a.leading, schedule.pointers(b), b.leading
        schedule.call(BLAS, "trsm_batched", *head, *matrices, schedule.systems)


def _solve(is_lower: bool, schedule: Schedule, b: Place, a: Place) -> None:
    not_finite, singular = schedule.flags()
    schedule.sweep("check_diagonal", a.diagonal, singular)
    schedule.sweep("find_not_finite", a if is_lower else a.T, not_finite, singular, value=1)
    schedule.sweep("find_not_finite", b, not_finite, singular)
    _substitute(is_lower, False, schedule, b, a)
    schedule.sweep("conclude", b, not_finite, singular, schedule.states, value=schedule.code)


PRODUCTS: dict[str, Callable[..., None]] = {
    "matmul": multiply,
    "matmul_add": partial(_accumulate, 1),
    "matmul_subtract": partial(_accumulate, -1),
    "gemm": _gemm,
}
SOLUTIONS: dict[str, Callable[..., None]] = {
    "solve_lower": partial(_solve, True),
    "solve_upper": partial(_solve, False),
    "solve_unit_lower": partial(_substitute, True, True),
    "solve_unit_upper": partial(_substitute, False, True),
}
