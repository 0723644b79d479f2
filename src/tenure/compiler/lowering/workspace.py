"""The workspace of LAPACK's routines, in elements.

Each size is the routine's documented minimum, plus room for its blocked algorithm, plus a cell for each of
the integers that native/compiler/serial/lapack.cpp takes from the front.
"""

from tenure.compiler.ir.layout import Shape

_BLOCK = 64  # LAPACK's largest block of reflections
_SLACK = _BLOCK * (_BLOCK + 1) + 1024  # That block's triangular factor, and the terms that do not grow


def lu(a: Shape) -> int:
    return min(a)


def qr(a: Shape) -> int:
    return _BLOCK * a[1] + _SLACK


def qr_complete(a: Shape) -> int:
    return _BLOCK * max(a) + _SLACK


def eigvalsh(a: Shape) -> int:
    return (_BLOCK + 11) * a[0] + _SLACK


def eigh(a: Shape) -> int:
    return eigvalsh(a) + 2 * a[0] ** 2


def svdvals(a: Shape) -> int:
    return (3 * _BLOCK + 18) * a[1] + a[0] + _SLACK


def svd(a: Shape) -> int:
    return svdvals(a) + 4 * a[1] ** 2


def svd_full(a: Shape) -> int:
    return svd(a) + _BLOCK * a[0]


def least_squares(a: Shape, b: Shape, cutoff: Shape) -> int:
    # Divide and conquer takes 73 cells a column, and 11 more for each of at most 32 levels.
    return svdvals(a) + (73 + 11 * 32 + b[1]) * a[1] + _BLOCK * b[1]
