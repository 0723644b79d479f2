"""Circular functions and their inverses, with the polynomials of native/compiler/kernels/trigonometric.h."""

import math

from tenure.compiler.scalar.arithmetic import (
    equal,
    fma,
    fnma,
    polynomial,
    rounding_shift,
    select,
    sign_of,
    signbit,
    sqrt,
)
from tenure.compiler.scalar.graph import Scalar

# Each table has an entry for float32 and one for float64.
# π/2 comes in pieces whose products with a count of quarter turns are exact, with multiply-adds or without.
_FUSED_QUARTER = (
    (1.5707963705062866, -4.371138828673793e-08, -1.7151245100058819e-15),
    (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33),
)
_QUARTER = (
    tuple(map(float.fromhex, ("1.92", "1.fb4p-12", "1.444p-24", "1.68cp-39", "1.1a6264p-54"))),
    tuple(map(float.fromhex, ("1.921fb544", "1.0b4611a6p-34", "1.3198a2ep-69", "1.b839a252049c1p-104"))),
)
_EIGHTH = (
    tuple(map(float.fromhex, ("1.921fcp-1", "-1.5777a6p-22"))),
    tuple(map(float.fromhex, ("1.921fb54442d2p-1", "-1.ee59d9cceba4p-51"))),
)
# (sin(r) - r) / r³, (cos(r) - 1 + r²/2) / r⁴ and (arctan(r) - r) / r³, in r²
_SINE = (
    (-0.16666664, 0.008332742, -0.00019586606),
    (
        *(-0.16666666666666666, 0.008333333333330887, -0.0001984126983666588, 2.755731605459391e-06),
        *(-2.5051121875169608e-08, 1.5917412836707387e-10),
    ),
)
_COSINE = (
    (0.041666664, -0.0013888297, 2.4546654e-05),
    (
        *(0.041666666666666664, -0.0013888888888887359, 2.48015872987077e-05, -2.755731724172776e-07),
        *(2.0876140031390975e-09, -1.138218421447753e-11),
    ),
)
_ARCTANGENT = (
    (-0.3333333, 0.1999954, -0.14263946, 0.107436314, -0.06451597),
    (
        *(-0.3333333333333333, 0.19999999999995513, -0.1428571428466518, 0.11111111015146714),
        *(-0.0909090457366906, 0.07692183087342026, -0.06664509989818045, 0.058581362519061465),
        *(-0.05085383488842831, 0.03922974453661223, -0.019174543572021332),
    ),
)


def _sine_and_cosine(x: Scalar) -> tuple[Scalar, Scalar]:
    """Whichever is not used is dead code, and value numbering lets `sin(x)` and `cos(x)` share the rest."""
    builder, r = x.builder, abs(x)
    builder.check(r > builder.by_format(2.0**13, 2.0**20))
    quarters = fma(r, 2 / math.pi, rounding_shift(x))  # The count is in the lowest bits.
    n = quarters - rounding_shift(x)
    for piece in builder.by_format(*(_FUSED_QUARTER if builder.fused else _QUARTER)):
        r = fnma(n, piece, r)
    z = r * r
    sine = fma(r * z, polynomial(z, builder.by_format(*_SINE)), r)
    cosine = polynomial(z, (1, -0.5, *builder.by_format(*_COSINE)))
    odd, half_turn = quarters << (builder.bits - 1), quarters << (builder.bits - 2)
    return (
        select(signbit(odd), cosine, sine) ^ sign_of(half_turn ^ x),
        select(signbit(odd), sine, cosine) ^ sign_of(half_turn ^ odd),
    )


def sin(x: Scalar) -> Scalar:
    return _sine_and_cosine(x)[0]


def cos(x: Scalar) -> Scalar:
    return _sine_and_cosine(x)[1]


def tan(x: Scalar) -> Scalar:
    return sin(x) / cos(x)


def arctan2(y: Scalar, x: Scalar) -> Scalar:
    x.builder.check(equal(abs(x) + abs(y), math.inf))
    return _angle(y, x, behind=signbit(x))


def _angle(y: Scalar, x: Scalar, behind: Scalar) -> Scalar:
    """A number of eighth turns, plus or minus the arctangent of a ratio within ±tan(π/8)."""
    builder, steep = x.builder, abs(y) > abs(x)
    small, large = select(steep, abs(x), abs(y)), select(steep, abs(y), abs(x))
    diagonal = small > large * math.tan(math.pi / 8)
    divisor = select(diagonal, small + large, select(equal(large, 0), 1.0, large))
    t = select(diagonal, small - large, small) / divisor
    rest = fma(t * (t * t), polynomial(t * t, builder.by_format(*_ARCTANGENT)), t)
    eighths = select(diagonal, 1.0, select(steep, 2.0, 0.0))
    eighths = select(behind, 4 - eighths, eighths)
    rest ^= select(steep, -0.0, 0.0) ^ select(behind, -0.0, 0.0)
    high, low = builder.by_format(*_EIGHTH)
    return abs(fma(eighths, high, fma(eighths, low, rest))) | sign_of(y)


def arctan(x: Scalar) -> Scalar:
    return _angle(x, x.builder.literal(1), x.builder.truth(False))


def arcsin(x: Scalar) -> Scalar:
    return _angle(x, sqrt((1 - x) * (1 + x)), x.builder.truth(False))


def arccos(x: Scalar) -> Scalar:
    return _angle(sqrt((1 - x) * (1 + x)), x, signbit(x))
