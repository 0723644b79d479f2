"""Elementary functions as polynomials. LLVM vectorises these, whereas libm's stay scalar calls."""

import math

import numpy as np
from numba import types
from numba.extending import intrinsic

from benchmarks.race.numba_peer.primitives import inlined


def polynomial(T, *coefficients):
    descending = tuple(T(c) for c in coefficients[::-1])
    first, rest = descending[0], descending[1:]

    @inlined
    def evaluate(z):
        total = first
        for k in range(len(rest)):
            total = total * z + rest[k]
        return total

    return evaluate


def polynomial_sincos(T):
    """For moderate angles only: fastmath leaves one step of range reduction."""
    terms = 4 if T is np.float32 else 7
    odd = polynomial(T, *((-1) ** (k + 1) / math.factorial(2 * k + 3) for k in range(terms)))
    even = polynomial(T, *((-1) ** (k + 1) / math.factorial(2 * k + 2) for k in range(terms + 1)))

    @inlined
    def sincos(x):
        n = np.rint(x * T(2 / np.pi))
        r, quarters = x - n * T(np.pi / 2), np.int32(n)
        z = r * r
        s, c = r + r * z * odd(z), T(1) + z * even(z)
        s, c = (c, -s) if quarters & 1 else (s, c)
        return (-s, -c) if quarters & 2 else (s, c)

    return sincos


@intrinsic
def power_of_two(typing, n):
    def generate(context, builder, signature, arguments):
        single = n.bitwidth == 32
        whole = context.get_value_type(types.int32 if single else types.int64)
        exponent = builder.add(builder.fptosi(arguments[0], whole), whole(127 if single else 1023))
        return builder.bitcast(builder.shl(exponent, whole(23 if single else 52)), arguments[0].type)

    return n(n), generate


def polynomial_exp(T):
    series = polynomial(T, *(1 / math.factorial(k) for k in range(8 if T is np.float32 else 13)))

    @inlined
    def exp(x):
        x = max(x, T(-87))
        n = np.rint(x * T(1 / math.log(2)))
        return series(x - n * T(math.log(2))) * power_of_two(n)

    return exp


def polynomial_atan2(T):
    series = polynomial(T, *((-1) ** k / (2 * k + 1) for k in range(8 if T is np.float32 else 19)))

    @inlined
    def atan2(y, x):
        small, large = min(abs(x), abs(y)), max(abs(x), abs(y))
        diagonal = small > large * T(0.41421356237309503)
        t = (small - large if diagonal else small) / (small + large if diagonal else large)
        r = t * series(t * t) + (T(np.pi / 4) if diagonal else T(0))
        r = T(np.pi / 2) - r if abs(y) > abs(x) else r
        return np.copysign(T(np.pi) - r if x < 0 else r, y)

    return atan2
