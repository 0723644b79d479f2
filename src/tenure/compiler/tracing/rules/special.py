"""The gamma function, and the logarithms, sigmoids and entropies of `scipy.special`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tenure.compiler.tracing.array import asarray
from tenure.compiler.tracing.composites import composite
from tenure.compiler.tracing.dispatch import rule
from tenure.compiler.tracing.rules.approximation import by_format, horner
from tenure.compiler.tracing.rules.elementwise import cast, where

# Chebyshev interpolants of log Γ(2 + t) / t on ±0.5, for float32 and for float64.
_LOG_GAMMA = (
    (
        *(0.42278433, 0.32246703, -0.06735326, 0.02058124),
        *(-0.0073664216, 0.0028819656, -0.0013125624, 0.0005631592),
    ),
    (
        *(0.42278433509846713, 0.3224670334241132, -0.06735230105319563, 0.02058080842778338),
        *(-0.007385551028935545, 0.002890510330865901, -0.0011927539009983087, 0.0005096695196526673),
        *(-0.00022315497746292723, 9.945761692157133e-05, -4.4923727564247656e-05, 2.050601970174762e-05),
        *(-9.45628851510172e-06, 4.3828545383846665e-06, -1.9743106888421067e-06, 9.242852225162277e-07),
        *(-5.811277768921246e-07, 2.7475390051909663e-07),
    ),
)
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156, -3617 / 122400)
_ASYMPTOTIC = 9  # Stirling's series serves from here on.


def _near_two(x: Any) -> tuple[Any, Any, Any, Any]:
    """(n, t, log Γ(2 + t), (2 + t) (3 + t) ... (x - 1)), where x = n + t and n is the nearest integer."""
    n = np.rint(x)
    t = x - n
    rising = math.prod(where(n > k, t + k, 1.0) for k in range(2, _ASYMPTOTIC))
    return n, t, t * horner(t, by_format(*_LOG_GAMMA)), rising


def _stirling_remainder(x: Any) -> Any:
    return horner(1 / x / x, by_format(_STIRLING[:3], _STIRLING)) / x


def _reflection(x: Any) -> Any:
    """Γ(x) Γ(-x), for x < -0.5. The sine is taken of an exact remainder."""
    n = np.rint(x)
    return where(np.fmod(n, 2) == 0, -math.pi, math.pi) / (x * np.sin(math.pi * (x - n)))


@rule("scipy.special.gammaln")
@composite
def gammaln(x: Any) -> Any:
    is_reflected = x < -0.5
    size = where(is_reflected, -x, x)
    is_small = size < _ASYMPTOTIC
    small, large = where(is_small, size, 2.0), where(is_small, _ASYMPTOTIC, size)
    n, t, value, rising = _near_two(small)
    value = value + np.log(rising / where(n == 0, 1 + t, 1.0)) - np.log(where(n < 2, abs(small), 1.0))
    stirling = (large - 0.5) * (np.log(large) - 1) + (math.log(2 * math.pi) - 1) / 2
    value = where(is_small, value, stirling + _stirling_remainder(large))
    reflected = np.log(abs(_reflection(where(is_reflected, x, -0.5)))) - value
    is_pole = is_reflected & (x == np.rint(x))
    return where(np.isinf(x), x, where(is_pole, np.inf, where(is_reflected, reflected, value)))


@rule("scipy.special.gamma")
@composite
def gamma(x: Any) -> Any:
    is_reflected = x < -0.5
    size = where(is_reflected, -x, x)
    is_small = size < _ASYMPTOTIC
    small = where(is_small, size, 2.0)
    most = by_format(50, 200)  # Beyond that, the result is infinite or 0.
    large = where(is_small, _ASYMPTOTIC, np.minimum(size, most))
    n, t, value, rising = _near_two(small)
    value = np.exp(value) * rising / where(n == 0, 1 + t, 1.0) / where(n < 2, small, 1.0)
    # The result is the product of two factors, since x ** x overflows before Γ(x) does.
    root = large ** (large / 2 - 0.25) * np.exp(-large / 2)
    first = where(is_small, value, root * math.sqrt(2 * math.pi) * np.exp(_stirling_remainder(large)))
    second = where(is_small, 1.0, root)
    reflected = where(x == np.rint(x), np.nan, _reflection(where(is_reflected, x, -0.5)) / first / second)
    return where(is_reflected, reflected, first * second)


@rule("scipy.special.xlogy")
@composite
def _xlogy(x: Any, y: Any) -> Any:
    return x * np.log(where((x == 0) & ((y <= 0) | (y == np.inf)), 1.0, y))


@rule("scipy.special.xlog1py")
@composite
def _xlog1py(x: Any, y: Any) -> Any:
    return x * np.log1p(where((x == 0) & ((y <= -1) | (y == np.inf)), 0.0, y))


@rule("scipy.special.entr")
def _entr(x: Any) -> Any:
    return where(x < 0, -np.inf, -_xlogy(x, x))


@rule("scipy.special.rel_entr")
@composite
def _rel_entr(x: Any, y: Any) -> Any:
    is_inside = ~((x <= 0) | (y <= 0))
    p, q = where(is_inside, x, 1.0), where(is_inside, y, 1.0)
    ratio = p / q
    is_normal = (ratio > np.finfo(p.dtype).tiny) & (ratio < np.inf)
    far = where(is_normal, np.log(ratio), np.log(p) - np.log(q))
    inside = p * where((ratio > 0.5) & (ratio < 2), np.log1p((p - q) / q), far)
    outside = where(np.isnan(x) | np.isnan(y), np.nan, where((x == 0) & (y >= 0), 0.0, np.inf))
    return where(is_inside, inside, outside)


@rule("scipy.special.expit")
@composite
def _expit(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


@rule("scipy.special.log_expit")
def _log_expit(x: Any) -> Any:
    return -np.logaddexp(0.0, -cast(x, float))


@rule("scipy.special.logit")
def _logit(x: Any) -> Any:
    return where(abs(x - 0.5) < 0.25, np.log1p((2 * x - 1) / (1 - x)), np.log(x / (1 - x)))


@rule("scipy.special.softmax")
def _softmax(x: Any, axis: Any = None) -> Any:
    weights = np.exp(x - np.max(x, axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


@rule("scipy.special.log_softmax")
def _log_softmax(x: Any, axis: Any = None) -> Any:
    largest = np.max(x, axis, keepdims=True)
    shifted = x - where(np.isfinite(largest), largest, 0.0)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


@rule("scipy.special.logsumexp")
def _logsumexp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    a = asarray(a)
    largest = a.max(axis, keepdims=True)
    # The largest terms are counted and not summed, so that log1p keeps what the others add to them.
    is_largest = a == largest
    count = is_largest.sum(axis, keepdims=True)
    # Their terms are zero, but not constant, which the second derivative needs where they tie.
    others = where(is_largest & np.isinf(a), 0.0, np.exp(a - largest) - is_largest).sum(axis, keepdims=True)
    total = np.log1p(others / count) + np.log(count) + largest
    return total if keepdims else total.squeeze(axis)[()]
