"""The error function, its complements and inverses, and the normal distribution's forms of them.

Each branch is given an argument from its own range, so that one that is not chosen stays finite, and so
does its derivative.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tenure.compiler.tracing.composites import composite
from tenure.compiler.tracing.dispatch import rule
from tenure.compiler.tracing.rules.approximation import by_format, horner
from tenure.compiler.tracing.rules.elementwise import where

# Each table holds a Chebyshev interpolant for float32 and one for float64. This is erf(x) / x, in x² ≤ 1.
_ERF = (
    (1.1283791, -0.37612626, 0.11283594, -0.026854211, 0.0051890872, -0.00080168643, 7.875875e-05),
    (
        *(1.1283791670955126, -0.37612638903183543, 0.11283791670945006, -0.02686617064323777),
        *(0.0052239776071164225, -0.0008548325975389692, 0.00012055294904839707, -1.492473690741966e-05),
        *(1.6447424703317362e-06, -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10),
    ),
)
# (1 + 2 x) erfcx(x), in (x - 4) / (x + 4), for all x ≥ 0, as Shepherd and Laframboise propose.
_ERFCX = (
    (
        *(1.2329952, -0.13962108, 0.015379684, 0.06809613, -0.10103995, 0.09374044, -0.06632326),
        *(0.03713992, -0.016222274, 0.0050828094, -0.00071633945, -0.0002486323, 0.000116608),
    ),
    (
        *(1.2329951186255526, -0.13962111684056228, 0.015379652102619974, 0.06809705425466839),
        *(-0.10103906603631811, 0.09373283499911264, -0.06633036581186058, 0.037167515526338006),
        *(-0.01619773406293477, 0.005031970069102256, -0.0007577732435942576, -0.0001992571524726518),
        *(0.00015062142608651945, -2.4397731143023292e-05, -1.1221135665965907e-05, 5.70657829924074e-06),
        *(2.9173425573089733e-07, -8.210647933297337e-07, 7.771943241086912e-08, 1.0631817593818149e-07),
        *(-2.0725802488181963e-08, -1.2338731403798444e-08, 3.2323973445082033e-09, 9.297625263709659e-10),
        -2.764120233734578e-10,
    ),
)
_SLOPE = 2 / math.sqrt(math.pi)  # The derivative of erf at 0.
_ROOT_HALF = math.sqrt(0.5)
_UNDERFLOW = 40.0  # From here on, exp(-x² / 2) is 0.


def _size(x: Any) -> Any:
    """The absolute value, with the slope of the positive side at 0."""
    return where(x < 0, -x, x)


def _central(x: Any) -> Any:
    """erf(x), for |x| ≤ 1."""
    return x * horner(x * x, by_format(*_ERF))


def _scaled_tail(x: Any) -> Any:
    """erfcx(x), for x ≥ 0."""
    return horner(1 - 8 / (x + 4), by_format(*_ERFCX)) * 0.5 / (x + 0.5)


def gaussian(x: Any, factor: float) -> Any:
    """exp(factor x²), for a power of two. Rounding x² would cost x² ulps, so its leading part is exact."""
    x = np.clip(x, -_UNDERFLOW, _UNDERFLOW)
    head = np.trunc(x * 64) / 64
    return np.exp(factor * head * head) * np.exp(factor * (x - head) * (x + head))


@rule("scipy.special.erf")
@composite
def erf(x: Any) -> Any:
    is_central, size = abs(x) < 1, abs(x)
    outer = np.copysign(1 - np.exp(-(np.minimum(size, _UNDERFLOW) ** 2)) * _scaled_tail(size), x)
    return where(is_central, _central(where(is_central, x, 0.0)), outer)


@rule("scipy.special.erfc")
@composite
def erfc(x: Any) -> Any:
    tail = where(x == 0, 1 - _SLOPE * x, gaussian(x, -1.0) * _scaled_tail(_size(x)))
    return where(x < 0, 2 - tail, tail)


@rule("scipy.special.erfcx")
@composite
def _erfcx(x: Any) -> Any:
    tail = where(x == 0, 1 - _SLOPE * x + x * x, _scaled_tail(_size(x)))
    return where(x < 0, 2 * gaussian(where(x < 0, x, 0.0), 1.0) - tail, tail)


@rule("scipy.special.ndtr")
@composite
def ndtr(x: Any) -> Any:
    scaled = _size(x) * _ROOT_HALF
    tail = where(x == 0, 1 - _SLOPE * scaled, gaussian(x, -0.5) * _scaled_tail(scaled)) / 2
    return where(x < 0, tail, 1 - tail)


@rule("scipy.special.log_ndtr")
@composite
def log_ndtr(x: Any) -> Any:
    tail = _scaled_tail(_size(x) * _ROOT_HALF) / 2
    return where(x < 0, np.log(tail) - x / 2 * x, np.log1p(-tail * gaussian(x, -0.5)))


def _inverse(value: Any, rest: Any) -> Any:
    """The x with erf(x) = value, given also rest = 1 - |value|, of which the smaller must be exact.

    Halley's method triples the three digits of each first guess, once in float32 and twice in float64.
    """
    is_central = rest > 0.5
    y = where(is_central, value, 0.0)
    log_rest = np.log(where(is_central | (rest == 0), 0.5, rest))
    inner = y / _SLOPE * horner(y * y, (1, math.pi / 12, 0.18))
    width = log_rest + np.log(2 - np.exp(log_rest))  # This guess is Winitzki's.
    middle = 2 / (math.pi * 0.147) + width / 2
    outer = np.sqrt(np.sqrt(middle * middle - width / 0.147) - middle)
    for _ in range(by_format(1, 2)):
        step = (_central(inner) - y) * np.exp(inner * inner) / _SLOPE
        inner = inner - step / (1 + inner * step)
        # The tail solves log erfc(x) = log rest, which is nearly a parabola.
        tail = _scaled_tail(outer)
        slope = _SLOPE / tail
        step = (np.log(tail) - outer * outer - log_rest) / slope
        outer = outer + step / (1 + step * (slope / 2 - outer))
    return where(is_central, inner, np.copysign(where(rest == 0, np.inf, outer), value))


@rule("scipy.special.erfinv")
@composite
def _erfinv(y: Any) -> Any:
    return _inverse(y, 1 - abs(y))


@rule("scipy.special.erfcinv")
@composite
def _erfcinv(y: Any) -> Any:
    return _inverse(1 - y, np.minimum(y, 2 - y))


@rule("scipy.special.ndtri")
@composite
def ndtri(p: Any) -> Any:
    return _inverse(2 * p - 1, 2 * np.minimum(p, 1 - p)) * math.sqrt(2)
