"""The elementwise operations that are exact or correctly rounded, and the pieces of the others."""

import math
from collections.abc import Sequence

from tenure.compiler.scalar.graph import Number, Scalar


def select(mask: Scalar, a: Number, b: Number) -> Scalar:
    return mask.builder.make("select", mask, a, b)


def fma(a: Scalar, b: Number, c: Number) -> Scalar:
    """c + a b, which is rounded twice on a target without multiply-adds."""
    return a.builder.make("fma", a, b, c)


def fnma(a: Scalar, b: Number, c: Number) -> Scalar:
    """c - a b"""
    return a.builder.make("fnma", a, b, c)


def sqrt(x: Scalar) -> Scalar:
    return x.builder.make("sqrt", x)


def equal(a: Scalar, b: Number) -> Scalar:
    return a.builder.make("equal", a, b)


def not_equal(a: Scalar, b: Number) -> Scalar:
    return a.builder.make("not_equal", a, b)


def signbit(x: Scalar) -> Scalar:
    return x.builder.make("signbit", x)


def sign_of(x: Scalar) -> Scalar:
    """Zero, with the sign of x."""
    return x & x.builder.literal(-0.0)


def copysign(magnitude: Scalar, sign: Scalar) -> Scalar:
    return abs(magnitude) | sign_of(sign)


def at_least(x: Scalar, low: Number) -> Scalar:
    """A NaN in x passes, here and in `at_most`."""
    return select(x < low, low, x)


def at_most(x: Scalar, high: Number) -> Scalar:
    return select(x > high, high, x)


def rounding_shift(x: Scalar) -> float:
    """Adding this rounds a small number to a whole one, and leaves that in the lowest bits."""
    return 1.5 * math.ldexp(1, x.builder.fraction_bits)


def rint(x: Scalar) -> Scalar:
    if x.builder.fused:
        return x.builder.make("rint", x)
    size, shift = abs(x), math.ldexp(1, x.builder.fraction_bits)
    return select(size < shift, copysign((size + shift) - shift, x), x)


def floor(x: Scalar) -> Scalar:
    if x.builder.fused:
        return x.builder.make("floor", x)
    whole = rint(x)
    return select(whole > x, whole - 1, whole)


def upper_half(x: Scalar) -> Scalar:
    """The upper half of x's digits. A product of two such halves is exact."""
    return x & x.builder.pattern(-(1 << (x.builder.fraction_bits // 2 + 1)))


def polynomial(x: Scalar, coefficients: Sequence[float]) -> Scalar:
    """With coefficients from the lowest power up."""
    value = x.builder.literal(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        value = fma(x, value, coefficient)
    return value


def one_where(mask: Scalar) -> Scalar:
    return select(mask, 1.0, 0.0)


def _as_mask(x: Scalar) -> Scalar | None:
    if x.operation == "literal" and (x.equals(1) or x is x.builder.literal(0)):
        return x.builder.truth(x.equals(1))
    is_stored_mask = x.operation == "select" and x.inputs[1].equals(1) and x.inputs[2] is x.builder.literal(0)
    return x.inputs[0] if is_stored_mask else None


def where(mask: Scalar, a: Scalar, b: Scalar) -> Scalar:
    is_set, p, q = not_equal(mask, 0), _as_mask(a), _as_mask(b)
    return one_where((is_set & p) | (~is_set & q)) if p and q and p is not q else select(is_set, a, b)


def minimum(a: Scalar, b: Scalar) -> Scalar:
    if (p := _as_mask(a)) and (q := _as_mask(b)):
        return one_where(p & q)
    return select(not_equal(a, a), a, select(a < b, a, b))


def maximum(a: Scalar, b: Scalar) -> Scalar:
    if (p := _as_mask(a)) and (q := _as_mask(b)):
        return one_where(p | q)
    return select(not_equal(a, a), a, select(a > b, a, b))


def sign(x: Scalar) -> Scalar:
    return select(x > 0, 1.0, select(x < 0, -1.0, x + 0.0))


def fmod(a: Scalar, b: Scalar) -> Scalar:
    # While the quotient is short, each step here is exact.
    builder, x, y = a.builder, abs(a), abs(b)
    times, upper = rint(x / y), upper_half(y)
    rest = fnma(times, y - upper, fnma(times, upper, x))
    builder.check(
        (times > builder.by_format(2.0**9, 2.0**24)) | (x + y > builder.by_format(2.0**126, 2.0**1022))
    )
    return copysign(select(rest < 0, rest + y, rest), a)


def singular_where(mask: Scalar, x: Scalar) -> Scalar:
    x.builder.check(not_equal(mask, 0))
    return x


def any_nonzero(terms: Sequence[Scalar]) -> Scalar:
    bits = terms[0]
    for term in terms[1:]:
        bits |= term
    return not_equal(bits, 0)


def least_square(x: Scalar) -> float:
    """A sum of squares below this may have lost digits to underflow."""
    return float(x.builder.by_format(2.0**-100, 2.0**-960))


def norm(*terms: Scalar) -> Scalar:
    total = terms[0] * terms[0]
    for term in terms[1:]:
        total = fma(term, term, total)
    total.builder.check(equal(total, math.inf) | ((total < least_square(total)) & any_nonzero(terms)))
    return sqrt(total)


def hypot(a: Scalar, b: Scalar) -> Scalar:
    a.builder.check(equal(abs(a), math.inf) | equal(abs(b), math.inf))  # An infinity wins over a NaN.
    return norm(a, b)


def scaled_prod(*factors: Scalar) -> Scalar:
    product = factors[0]
    for factor in factors[1:-1]:
        product *= factor
        product.builder.check((abs(product) < least_square(product)) | equal(abs(product), math.inf))
    return product * factors[-1] if len(factors) > 1 else product
