"""The functions of `math`, which take and give Python's own numbers."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from tenure.compiler.tracing.array import INT, asarray, copy, numbers, varies
from tenure.compiler.tracing.builtin_numbers import as_builtin, from_math
from tenure.compiler.tracing.dispatch import HIGHER_ORDER, RULES, Rule, rule
from tenure.compiler.tracing.rules import error_functions, special
from tenure.compiler.tracing.rules.elementwise import cast, where


def _on_scalars(name: str, function: Any) -> Rule:
    return lambda *operands: from_math(name, function(*(asarray(x).item() for x in operands)), operands)


def _remainder(x: Any, y: Any) -> Any:
    """IEEE's, in which the quotient is rounded to the nearest integer, and to the even one in a tie."""
    size = abs(y)
    rest = np.fmod(abs(x), 2 * size)
    rest = where(rest <= size / 2, rest, where(rest - size < size / 2, rest - size, rest - size - size))
    return rest * np.copysign(1.0, x)


@rule("math.isclose")
def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    a, b = asarray(a).item(), asarray(b).item()
    gap, allowed = np.abs(a - b), np.maximum(rel_tol * np.maximum(abs(a), abs(b)), abs_tol)
    return as_builtin(np.equal(a, b) | (gap <= allowed) & (gap < np.inf))


@rule("math.dist")
def _dist(p: Any, q: Any) -> Any:
    if len(p) != len(q):
        raise ValueError(f"the points have {len(p)} and {len(q)} coordinates")
    return as_builtin(np.linalg.norm(asarray(p) - asarray(q)))


def _fsum(function: Any, values: Any) -> Any:
    """Knuth's two-sum recovers the rounding error of each addition, which doubles the precision."""
    items = list(values)
    if not varies(items):
        return function(numbers(items, []))
    total: Any = 0.0
    errors: Any = 0.0
    for item in items:
        before, total = total, total + item
        added = total - before
        errors = errors + ((before - (total - added)) + (item - added))
    return as_builtin(where(np.isfinite(total), total + errors, total))


_AS_IN_NUMPY = (
    *("sqrt", "cbrt", "exp", "exp2", "expm1", "log1p", "log2", "log10", "ldexp", "modf"),
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "radians", "degrees"),
    *("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh"),
    *("fabs", "fmod", "copysign", "isnan", "isinf", "isfinite"),
)
_MATH = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY},
    "log": lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base),
    "pow": np.float_power,
    "hypot": lambda *sides: functools.reduce(np.hypot, sides[1:], abs(sides[0])),
    "floor": lambda x: copy(np.floor(x), INT),
    "ceil": lambda x: copy(np.ceil(x), INT),
    "trunc": lambda x: cast(x, INT),
    "remainder": _remainder,
    "erf": error_functions.erf,
    "erfc": error_functions.erfc,
    "gamma": special.gamma,
    "lgamma": special.gammaln,
}
RULES.update({f"math.{name}": _on_scalars(name, function) for name, function in _MATH.items()})
# These take any iterable, and a generator does not show whether its items are traced.
HIGHER_ORDER["math.fsum"] = _fsum
HIGHER_ORDER["math.prod"] = lambda _, values, *, start=1: math.prod(values, start=start)
