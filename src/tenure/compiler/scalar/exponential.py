"""Exponentials, logarithms and powers. The polynomials are those of native/compiler/kernels/exponential.h."""

import math
from fractions import Fraction

import numpy as np

from tenure.compiler.scalar import tabulated
from tenure.compiler.scalar.arithmetic import (
    at_least,
    at_most,
    equal,
    fma,
    fnma,
    not_equal,
    polynomial,
    rounding_shift,
    select,
    sign_of,
    upper_half,
)
from tenure.compiler.scalar.graph import Number, Scalar

# Each table has an entry for float32 and one for float64. This one is (exp(r) - 1 - r) / r² on ±0.35.
_EXP = (
    (0.5, 0.16666667, 0.041666456, 0.0083333105, 0.0013934532, 0.0001989197),
    (
        *(0.5, 0.1666666666666667, 0.04166666666666667, 0.008333333333325551, 0.0013888888888883332),
        *(0.00019841269876840357, 2.480158732699005e-05, 2.755725286336732e-06, 2.755727183153613e-07),
        *(2.5106262550879078e-08, 2.0915433598076003e-09),
    ),
)
# log(1 + f) = 2 s + s³ (2/3 + s² P(s²)), where s = f / (2 + f).
_LOG = (
    (0.4, 0.2857153, 0.22204751, 0.19120778),
    (
        *(0.4, 0.2857142857142937, 0.22222222221654733, 0.1818181833565416, 0.15384594934597917),
        *(0.13334806212100603, 0.11706195689881364, 0.11723603622905411),
    ),
)
# Constants in two parts, of which the first is short enough to multiply exactly.
_LOG_TWO = ((0.693115234375, 3.194618329871446e-05), (0.6931471824645996, -1.904654299957768e-09))
_LOG2_E = (1.4423828125, 0.00031222838896340733)
_LOG10_TWO = (0.301025390625, 4.605038981195214e-06)
_LOG10_E = (0.434326171875, -3.168997174817235e-05)


def _bias(x: Scalar) -> int:
    return int(x.builder.by_format(127, 1023))


def _power_of_two(n: Scalar) -> Scalar:
    """n is whole, and the result is normal."""
    return (n + (rounding_shift(n) + _bias(n))) << n.builder.fraction_bits


def _reduced(x: Scalar) -> tuple[Scalar, Scalar, float]:
    """(n, first, low), where x = n (log 2 - low) + first, exactly."""
    high, low = x.builder.by_format(*_LOG_TWO)
    n = fma(x, 1 / math.log(2), rounding_shift(x)) - rounding_shift(x)
    return n, fnma(n, high, x), low


def _scaled(fraction: Scalar, n: Scalar) -> Scalar:
    """fraction 2ⁿ, where 2ⁿ itself may be out of range."""
    if n.builder.has_tables:
        return n.builder.make("scale", fraction, n)
    shift, bits = rounding_shift(n) + _bias(n), n.builder.fraction_bits
    half = fma(n, 0.5, shift)
    return fraction * (half << bits) * _power_of_two(n - (half - shift))


def exp(x: Scalar) -> Scalar:
    # Systems below the range compute exp(0), since arithmetic that underflows is slow.
    builder = x.builder
    vanishes = x < builder.by_format(-104, -746)
    n, first, low = _reduced(at_most(select(vanishes, 0.0, x), builder.by_format(89, 710)))
    r, fit = fnma(n, low, first), builder.by_format(*_EXP)
    if builder.fused:
        return select(vanishes, 0.0, _scaled(polynomial(r, (1, 1, *fit)), n))
    return select(vanishes, 0.0, _scaled(_one_plus(first, n * -low), n))


def exp2(x: Scalar) -> Scalar:
    vanishes = x < x.builder.by_format(-151, -1076)
    x = at_most(select(vanishes, 0.0, x), x.builder.by_format(128, 1024))
    n = (x + rounding_shift(x)) - rounding_shift(x)
    r = (x - n) * math.log(2)
    return select(vanishes, 0.0, _scaled(polynomial(r, (1, 1, *x.builder.by_format(*_EXP))), n))


def _one_plus(first: Scalar, correction: Scalar) -> Scalar:
    """exp(first + correction), with little more error than that of its last rounding."""
    leading = 1 + first
    return leading + (((1 - leading) + first) + _beyond_first(first, correction))


def _beyond_first(first: Scalar, correction: Scalar) -> Scalar:
    """exp(first + correction) - 1 - first"""
    r = first + correction
    return fma(r * r, polynomial(r, r.builder.by_format(*_EXP)), correction)


def _half_expm1(x: Scalar) -> Scalar:
    n, first, low = _reduced(x)
    half = _power_of_two(n - 1)
    return fma(half, _beyond_first(first, n * -low), fma(half, first, half - 0.5))


def _is_negligible(x: Scalar) -> Scalar:
    return abs(x) < float(np.finfo(x.builder.dtype).eps) / 4


def expm1(x: Scalar) -> Scalar:
    half = _half_expm1(at_most(at_least(x, -40), x.builder.by_format(89, 710)))
    return select(_is_negligible(x), x, half + half)


def tanh(x: Scalar) -> Scalar:
    size = at_most(abs(x), 20)
    half = _half_expm1(size + size)
    return select(_is_negligible(x), x, (half / (half + 1)) ^ sign_of(x))


def _binade(x: Scalar) -> tuple[Scalar, Scalar]:
    """A positive x as 2ⁿ m, where m lies between √½ and √2. Subnormal numbers are rare."""
    builder, bits = x.builder, x.builder.fraction_bits
    builder.check((x > 0) & (x < float(np.finfo(builder.dtype).smallest_normal)))
    root, one = (int(np.array(v, builder.dtype).view(f"i{builder.dtype.itemsize}")) for v in (0.5**0.5, 1))
    moved = builder.make("integer_add", x, builder.pattern(one - root))
    n = ((moved >> bits) | builder.literal(2.0**bits)) - (2.0**bits + _bias(x))
    return n, builder.make("integer_add", moved & builder.pattern((1 << bits) - 1), builder.pattern(root))


def _log_excess(f: Scalar, small: Number) -> Scalar:
    """log(1 + f) - f + small. Writing 2 s as f - s f keeps the rounding of s out of the leading term."""
    s = f / (2 + f)
    z = s * s
    return fnma(s, fnma(z, polynomial(z, (2 / 3, *f.builder.by_format(*_LOG))), f), small)


def _with_special_logs(x: Scalar, logarithm: Scalar) -> Scalar:
    return select(x <= 0, select(x < 0, math.nan, -math.inf), select(x < math.inf, logarithm, x))


def log(x: Scalar, small: float | Scalar = -0.0) -> Scalar:
    """log(x) + small"""
    if x.builder.has_tables:
        return tabulated.log(x, small=small)
    (n, m), (high, low) = _binade(x), x.builder.by_format(*_LOG_TWO)
    return _with_special_logs(x, fma(n, high, (m - 1) + _log_excess(m - 1, fma(n, low, small))))


def log1p(x: Scalar) -> Scalar:
    total = 1 + x
    error = (x - (total - 1)) / total  # At -1 and at ∞ this is NaN, which the comparison below drops.
    return select(equal(total, 1), x, log(total, select(error > -1, error, -1.0)))


def _log_to_base(x: Scalar, of_two: tuple[float, float], of_e: tuple[float, float]) -> Scalar:
    """The leading products are exact, so a power of the base gives a whole number."""
    n, m = _binade(x)
    upper = upper_half(m - 1)
    large = n * of_two[0]
    total = fma(upper, of_e[0], large)
    low = fma(upper, of_e[1], _log_excess(m - 1, (m - 1) - upper) * sum(of_e))
    low = fma(n, of_two[1], low) if of_two[1] else low
    return _with_special_logs(x, total + (fma(upper, of_e[0], large - total) + low))


def log2(x: Scalar) -> Scalar:
    return tabulated.log(x, 2) if x.builder.has_tables else _log_to_base(x, (1, 0), _LOG2_E)


def log10(x: Scalar) -> Scalar:
    return tabulated.log(x, 10) if x.builder.has_tables else _log_to_base(x, _LOG10_TWO, _LOG10_E)


def cbrt(x: Scalar) -> Scalar:
    if x.builder.has_tables:
        return tabulated.cbrt(x)
    # |x| = 2³ᵏ a, where a lies between 0.35 and 2.83.
    size, (n, m) = abs(x), _binade(abs(x))
    k = fma(n, 1 / 3, rounding_shift(n)) - rounding_shift(n)
    a = m * _power_of_two(fnma(k, 3, n))
    # The inverse root needs no division. With e = 1 - a y³, it is y (1 + e/3 + 2e²/9 + 14e³/81 + ...).
    y = polynomial(a, (1.8612, -1.6729, 1.1435, -0.3852, 0.0493))
    for terms in x.builder.by_format((3,), (3, 1)):
        e = fnma(a * y, y * y, 1)
        y = fma(y * e, polynomial(e, (1 / 3, 2 / 9, 14 / 81)[:terms]), y)
    # The square of half the digits is exact, which leaves the last step a single rounding.
    square = y * y
    guess = upper_half(a * square)
    upper = upper_half(guess * guess)
    step = fnma(guess * guess - upper, guess, fnma(upper, guess, a)) * (square * (1 / 3))
    root = guess + fma(step * step, square * guess, step)
    return select((size > 0) & (size < math.inf), (root * _power_of_two(k)) ^ sign_of(x), x)


def power(x: Scalar, y: Scalar) -> Scalar:
    """It needs multiply-adds, which give the rounding error of a product exactly."""
    builder, size = x.builder, abs(x)
    builder.check(equal(size, math.inf) | (abs(y) >= 2.0 ** (builder.fraction_bits - 1)))
    high, low = tabulated.long_log(size) if builder.has_tables else _long_log(size)
    # The second part of the logarithm is not negligible, so the reduction comes between the two products.
    tail, shift = y * low, rounding_shift(x)
    n = fma(fma(y, high, tail), 1 / math.log(2), shift) - shift
    two_high, two_low = builder.by_format(*_LOG_TWO)
    first, second = fma(y, high, n * -two_high), fnma(n, two_low, tail)
    r = first + second
    result = _scaled(_one_plus(r, (first - r) + second), n)
    beyond = abs(y * high) > builder.by_format(105, 747)  # So is a base of zero, whose logarithm is -∞.
    result = select(beyond, select(y * high > 0, math.inf, 0.0), result)

    whole = y + shift  # Its lowest bit says whether it is odd.
    signed = select(equal(whole - shift, y), result ^ (x & (whole << (builder.bits - 1))), result)
    result = select((x < 0) & not_equal(whole - shift, y), math.nan, signed)
    return select(equal(x, 1) | equal(y, 0), 1.0, result)


def _long_log(x: Scalar) -> tuple[Scalar, Scalar]:
    """log(x) as a sum of two floats, with about a fifth more digits than one."""
    builder, (n, m) = x.builder, _binade(x)
    f = m - 1
    inverse = 1 / (m + 1)
    s = f * inverse
    s_low = fnma(s, f, fnma(s, 2, f)) * inverse
    z = s * s
    cube = z * s
    cube_low = fma(s, fma(s, s, -z), fma(z, s, -cube))
    third = float(builder.dtype.type(2 / 3))
    series = fma(z, polynomial(z, builder.by_format(*_LOG)), float(Fraction(2, 3) - Fraction(third)))
    # Each sum below adds a smaller term to a larger, or to zero, so its error can be recovered.
    twice = s + s
    fraction = fma(cube, third, twice)
    low = fma(cube, third, twice - fraction) + fma(
        cube_low, third, fma(s_low, fma(z, z + 1, 1) * 2, cube * series)
    )
    two_high, two_low = builder.by_format(*_LOG_TWO)
    total = fma(n, two_high, fraction)
    low = (fma(n, two_high, -total) + fraction) + fma(n, two_low, low)
    return select(x > 0, total, select(equal(x, 0), -math.inf, x)), low
