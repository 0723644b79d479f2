"""Logarithms and cube roots by Tang's table-driven method, for targets that index a table in a register.

A positive x is 2ⁿ c (1 + r), where c is one of 16 centres near 1, and r is exact and at most about 1/32. So
log x is n log 2 + log c + log(1 + r), which takes a table, a short polynomial and no division. Zeros,
infinities and subnormal numbers need no tests, since `exponent` and `scale` give their limits.
"""

import functools
from collections.abc import Sequence
from decimal import ROUND_FLOOR, Context, Decimal, localcontext
from typing import Any

import numpy as np

from tenure.compiler.scalar.arithmetic import fma, fnma, polynomial, rounding_shift, select, sign_of
from tenure.compiler.scalar.graph import Number, Scalar

# Each has an entry for float32 and one for float64.
# These are (log(1 + r) - r + r²/2) / r³ and (∛(1 + r) - 1) / r.
_LOG = (
    (0.33333334, -0.25, 0.20014095, -0.16679),
    (
        *(0.3333333333333333, -0.24999999999999722, 0.19999999999999743, -0.16666666670417576),
        *(0.14285714289176735, -0.12499986306790307, 0.11111098470991049, -0.10018510210545112),
        0.09107995679926333,
    ),
)
_CUBE_ROOT = (
    (0.33333334, -0.111141555, 0.06175072),
    (
        *(0.3333333333333333, -0.11111111111111102, 0.061728395064965254, -0.04115226337729098),
        *(0.030178310061962966, -0.023472017477686024, 0.019027794220800847, -0.015857383318591597),
    ),
)
_EXACT = Context(prec=40)
# Entry k serves the mantissas whose reciprocal rounds to (16 + k) / 32, and entry 0 also those near 1.
_CENTRES = tuple(_EXACT.divide(16 if k < 8 else 32, 16 + k) for k in range(16))

_Pair = tuple[float, float]


def _reduced(x: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """(n, index, r), where the lowest bits of the index number the centre. For a negative x, r is NaN."""
    make, shift = x.builder.make, rounding_shift(x) / 32
    mantissa, n = make("mantissa", x), make("exponent", x)
    index = make("reciprocal", mantissa) + shift
    inverse = index - shift
    return select(inverse < 0.75, n + 1, n), index, fma(mantissa, inverse, -1)


def _lookup(index: Scalar, table: Sequence[_Pair]) -> tuple[Scalar, Scalar]:
    high, low = (index.builder.make("lookup", index, *column) for column in zip(*table, strict=True))
    return high, low


@functools.cache
def _logarithms(base: int | None, dtype: np.dtype[Any]) -> tuple[_Pair, _Pair, list[_Pair]]:
    """The logarithms of e, of 2 and of the centres. Any n log 2 + log c is exact in the first parts."""
    info = np.finfo(dtype)
    with localcontext(_EXACT):
        unit, grid = 1 / Decimal(base).ln() if base else Decimal(1), 2 ** (info.nmant + 1 - info.nexp)

        def split(value: Decimal) -> _Pair:  # The second part is never negative, so log 0 adds no ∞ to -∞.
            high = (value * grid).to_integral_value(ROUND_FLOOR) / grid
            return float(high), float(value - high)

        leading = float(dtype.type(unit))
        of_two = (1.0, 0.0) if base == 2 else split(Decimal(2).ln() * unit)
        return (leading, float(unit - Decimal(leading))), of_two, [split(c.ln() * unit) for c in _CENTRES]


def _log_of_centre(x: Scalar, base: int | None) -> tuple[Scalar, Scalar, Scalar]:
    """(high, low, r), where high + low is the logarithm of x / (1 + r)."""
    _, of_two, table = _logarithms(base, x.builder.dtype)
    n, index, r = _reduced(x)
    high, low = _lookup(index, table)
    return fma(n, of_two[0], high), fma(n, of_two[1], low) if of_two[1] else low, r


def log(x: Scalar, base: int | None = None, small: Number = -0.0) -> Scalar:
    """The logarithm of x, plus `small`."""
    (leading, rest), _, _ = _logarithms(base, x.builder.dtype)
    high, low, r = _log_of_centre(x, base)
    series = [(leading + rest) * term for term in (-0.5, *x.builder.by_format(*_LOG)[:-1])]
    return high + fma(r, leading, fma(r, polynomial(r, (rest, *series)), low + small))


def long_log(x: Scalar) -> tuple[Scalar, Scalar]:
    """log(x) as a sum of two floats, with about a fifth more digits than one."""
    high, low, r = _log_of_centre(x, None)
    # Each sum below adds a smaller term to a larger, or to zero, so its error can be recovered.
    half = r * -0.5
    fraction = fma(r, half, r)
    low = fma(r * r * r, polynomial(r, x.builder.by_format(*_LOG)), low + fma(r, half, r - fraction))
    total = high + fraction
    return total, ((high - total) + fraction) + low


@functools.cache
def _cube_roots(numbers: tuple[Decimal, ...], dtype: np.dtype[Any]) -> list[_Pair]:
    """Each root as it is rounded, and the relative error of that."""
    with localcontext(_EXACT):
        roots = [(number.ln() / 3).exp() for number in numbers]
        return [(high := float(dtype.type(root)), float(root / Decimal(high) - 1)) for root in roots]


def cbrt(x: Scalar) -> Scalar:
    # n is 3 k + j, where j is -1, 0 or 1. The lowest bits of j + shift are 15, 0 or 1.
    builder, shift = x.builder, rounding_shift(x)
    n, index, r = _reduced(abs(x))
    k = fma(n, 1 / 3, shift) - shift
    powers = tuple(map(Decimal, (1, 2, *[1] * 13, 0.5)))
    a, a_error = _lookup(index, _cube_roots(_CENTRES, builder.dtype))
    b, b_error = _lookup(fnma(k, 3, n + shift), _cube_roots(powers, builder.dtype))
    product = a * b
    excess = fma(r, polynomial(r, builder.by_format(*_CUBE_ROOT)), a_error + b_error)
    root = product + fma(product, excess, fma(a, b, -product))
    return builder.make("scale", root, k) ^ sign_of(x)
