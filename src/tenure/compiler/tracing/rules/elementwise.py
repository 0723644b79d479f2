"""Ufuncs, casts and selections, and their counterparts in `math`."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from tenure.compiler.ir.building import elementwise
from tenure.compiler.tracing.array import (
    BOOL,
    Traced,
    asarray,
    common_dtype,
    copy,
    from_view,
    is_constant,
    view_of,
)
from tenure.compiler.tracing.composites import composite
from tenure.compiler.tracing.dispatch import RULES, Rule, rule
from tenure.compiler.tracing.integers import wrapped
from tenure.compiler.tracing.session import current, refuse
from tenure.compiler.tracing.storage import traced_dtype

_MULTIPLIED = 8  # Whole powers up to this one are products.


def apply(operation: str, *operands: Any, dtype: np.dtype[Any] | None = None) -> Traced:
    """An elementwise operation from the table. The result holds floats unless `dtype` says otherwise."""
    return from_view(elementwise(operation, *map(view_of, operands)), dtype)


def where(mask: Any, a: Any, b: Any) -> Traced:
    a, b = asarray(a), asarray(b)
    return apply("where", truth(mask), a, b, dtype=common_dtype((a, b)))


def truth(x: Any) -> Traced:
    x = asarray(x)
    return x if x.dtype == BOOL else asarray(x != 0)


def cast(x: Any, dtype: Any) -> Traced:
    """The values as another type, or the same array if `dtype` is None or changes nothing."""
    x = asarray(x)
    if dtype is None or (target := traced_dtype(np.dtype(dtype))) == x.dtype:
        return asarray(x)
    if is_constant(x):
        return copy(x, target)
    if target == BOOL:
        return truth(x)
    if target.kind == "f" or np.can_cast(x.dtype, target):
        return copy(x, target)
    return wrapped(asarray(np.trunc(x)) if x.dtype.kind == "f" else x, target)


def _of_floats(operation: str) -> Rule:
    return lambda *operands, dtype=None: cast(apply(operation, *operands), dtype)


def _keeping_type(operation: str, for_masks: str | None) -> Rule:
    def trace(*operands: Any, dtype: Any = None) -> Traced:
        arrays = [cast(operand, dtype) for operand in operands]
        common = common_dtype(arrays)
        if common == BOOL and for_masks is None:
            raise refuse(
                f"numpy.{operation} does not take masks alone", "use ~ and ^, or convert with astype"
            )
        return apply(for_masks if for_masks and common == BOOL else operation, *arrays, dtype=common)

    return trace


def _comparison(operation: str, *, swapped: bool = False) -> Rule:
    return lambda a, b: apply(operation, *((b, a) if swapped else (a, b)), dtype=BOOL)


def _equality(operation: str) -> Rule:
    def trace(a: Any, b: Any) -> Traced:
        if any(operand is None or isinstance(operand, str) for operand in (a, b)):
            return asarray(np.full(np.shape(a) or np.shape(b), operation == "not_equal"))
        return apply(operation, a, b, dtype=BOOL)

    return trace


@rule(".power")
def _power(base: Any, exponent: Any) -> Any:
    base, exponent = asarray(base), asarray(exponent)
    dtype = common_dtype((base, exponent, asarray(0)))
    if is_constant(exponent) and not exponent.ndim:
        n = float(exponent)
        if n == 0.5:
            return np.sqrt(base)
        if n < 0 and dtype.kind == "i":
            raise ValueError("integers to negative integer powers are not allowed")
        if n.is_integer() and 0 < abs(n) <= _MULTIPLIED:
            return _product(copy(base, dtype) if n > 0 else 1 / base, int(abs(n)))
    result = apply("power", base, exponent, dtype=dtype)
    return result if dtype.kind == "f" else apply("rint", result, dtype=dtype)


def _product(x: Traced, n: int) -> Traced:
    if n == 1:
        return x
    half = _product(x, n // 2)
    return half * half * x if n % 2 else half * half


@rule(".divmod")
def _divmod(a: Any, b: Any) -> tuple[Traced, Traced]:
    a, b = asarray(a), asarray(b)
    dtype = common_dtype((a, b, asarray(0)))
    rest = apply("fmod", a, b)
    wraps = (rest != 0) & ((rest < 0) != (b < 0))
    quotient, rest = np.rint((a - rest) / b) - wraps, np.copysign(where(wraps, rest + b, rest), b)
    if dtype.kind == "f":
        return where(b == 0, a / b, np.copysign(quotient, a / b)), rest
    return copy(where(b == 0, 0, quotient), dtype), copy(where(b == 0, 0, rest), dtype)


@rule(".where")
def _where(condition: Any, *choices: Any) -> Any:
    if len(choices) not in (0, 2):
        raise ValueError("either both or neither of x and y should be given")
    return where(condition, *choices) if choices else np.nonzero(condition)


@rule(".select")
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Traced:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = where(condition, choice, default)
    return asarray(default)


@rule(".piecewise")
def _piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **options: Any) -> Any:
    """Each function is given what its mask selects, as in NumPy, and later pieces go on top."""
    x = asarray(x)
    masks = truth(condlist).reshape(-1, *x.shape)
    if len(funclist) not in (len(masks), len(masks) + 1):
        raise ValueError(f"{len(masks)} conditions do not fit {len(funclist)} functions")
    flat, result = x.ravel(), asarray(np.zeros(x.size, x.dtype))
    for mask, piece in zip([*masks, ~masks.any(0)], funclist, strict=False):
        chosen = np.ravel(mask)
        result[chosen] = piece(flat[chosen], *args, **options) if callable(piece) else piece
    return result.reshape(x.shape)


@rule(".clip", ".ndarray.clip")
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    a = copy(asarray(a)) if low is None else np.maximum(a, low)
    return a if high is None else np.minimum(a, high)


@rule(".round", ".around", ".ndarray.round")
def _round(a: Traced, decimals: int = 0) -> Any:
    scale = 10.0 ** abs(operator.index(decimals))
    return cast(np.rint(a * scale) / scale if decimals >= 0 else np.rint(a / scale) * scale, a.dtype)


@rule(".nan_to_num")
def _nan_to_num(x: Traced, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Traced:
    largest = np.finfo(current().dtype).max
    finite = where(x == np.inf, largest if posinf is None else posinf, x)
    finite = where(x == -np.inf, -largest if neginf is None else neginf, finite)
    return cast(where(x != x, nan, finite), x.dtype)


@rule(".isclose")
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b = asarray(a), asarray(b)
    close = (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)
    return close | (a != a) & (b != b) if equal_nan else close


@rule(".astype", ".ndarray.astype")
def _astype(x: Traced, dtype: Any, *, copy: bool = True) -> Any:
    return cast(x, dtype).copy() if copy else cast(x, dtype)


@rule(".sinh")
@composite
def _sinh(x: Traced) -> Any:
    is_large = abs(x) > 80  # exp(x) itself overflows before sinh(x) does.
    excess = np.expm1(where(is_large, abs(x) * 0.5, abs(x)))
    power = excess + 1
    return np.copysign(where(is_large, power * 0.5 * power, (excess + excess / power) * 0.5), x)


@rule(".cosh")
@composite
def _cosh(x: Traced) -> Any:
    is_large = abs(x) > 80  # exp(x) itself overflows before cosh(x) does.
    power = np.exp(where(is_large, abs(x) * 0.5, abs(x)))
    return where(is_large, power * 0.5 * power, power * 0.5 + 0.5 / power)


@rule(".arcsinh")
@composite
def _arcsinh(x: Traced) -> Any:
    size, square = abs(x), x * x
    return np.copysign(_area(size, size + square / (1 + np.sqrt(1 + square))), x)


@rule(".arccosh")
@composite
def _arccosh(x: Traced) -> Any:
    return _area(x, x - 1 + np.sqrt((x - 1) * abs(x + 1)))


def _area(x: Traced, excess: Traced) -> Any:
    """log1p(excess), which is log(2 x) to all digits long before the excess overflows."""
    is_large = x > 1e8
    return np.log1p(where(is_large, x - 1, excess)) + where(is_large, math.log(2), 0.0)


@rule(".logaddexp")
@composite
def _logaddexp(a: Any, b: Any) -> Any:
    gap = where(np.equal(a, b), 0.0, -abs(np.subtract(a, b)))
    return np.maximum(a, b) + np.log1p(np.exp(gap))


@rule(".arctanh")
@composite
def _arctanh(x: Traced) -> Any:
    size = abs(x)
    return np.copysign(np.log1p(2 * size / (1 - size)) * 0.5, x)


@rule(".sinc")
@composite
def _sinc(x: Traced) -> Any:
    return where(x == 0, 1.0, np.sin(np.pi * x) / (np.pi * x))


_FLOATS = ("divide", "sqrt", "cbrt", "rint", "copysign", "hypot")
_EXPONENTIALS = ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "tanh")
_ANGLES = ("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2")
_KEEPING_TYPE = {
    "add": "maximum",
    "multiply": "minimum",
    "minimum": "minimum",
    "maximum": "maximum",
    "absolute": "copy",
    "floor": "copy",
    "subtract": None,
    "negative": None,
    "sign": None,
    "fmod": None,
}
_COMPOSED: dict[str, Rule] = {
    **{name: _of_floats(name) for name in (*_FLOATS, *_EXPONENTIALS, *_ANGLES)},
    **{name: _keeping_type(name, for_masks) for name, for_masks in _KEEPING_TYPE.items()},
    **{name: _comparison(name) for name in ("less", "less_equal")},
    **{name: _equality(name) for name in ("equal", "not_equal")},
    "greater": _comparison("less", swapped=True),
    "greater_equal": _comparison("less_equal", swapped=True),
    "logical_and": lambda a, b: truth(a) * truth(b),
    "logical_or": lambda a, b: truth(a) + truth(b),
    "logical_xor": lambda a, b: truth(a) != truth(b),
    "logical_not": lambda x: x == 0,
    "positive": lambda x: copy(x),
    "conjugate": lambda x: copy(x),
    "float_power": lambda base, exponent: _power(cast(base, float), exponent),
    "fabs": lambda x: apply("absolute", x),
    "square": lambda x: _power(x, 2),
    "reciprocal": lambda x: cast(1 / x, x.dtype),
    "ceil": lambda x: -np.floor(-x),
    "trunc": lambda x: copy(np.copysign(np.floor(abs(x)), x), x.dtype),
    "fix": lambda x: np.trunc(x),
    "modf": lambda x: (np.copysign(where(np.isinf(x), 0.0, x - np.trunc(x)), x), np.trunc(cast(x, float))),
    "ldexp": lambda x, n: x * np.exp2(np.floor(n / 2)) * np.exp2(np.ceil(n / 2)),
    "logaddexp2": lambda a, b: np.logaddexp(a * math.log(2), b * math.log(2)) / math.log(2),
    "angle": lambda z, deg=False: np.arctan2(0.0, z) * (180 / np.pi if deg else 1.0),
    "isreal": lambda x: asarray(np.ones(x.shape, bool)),
    "iscomplex": lambda x: asarray(np.zeros(x.shape, bool)),
    "real_if_close": lambda a, tol=100: a,
    "isin": lambda element, test_elements, *, invert=False: (
        (asarray(element)[..., None] == asarray(test_elements).ravel()).any(-1) != invert
    ),
    "floor_divide": lambda a, b: _divmod(a, b)[0],
    "remainder": lambda a, b: _divmod(a, b)[1],
    "fmin": lambda a, b: where(np.isnan(b) | np.less_equal(a, b), a, b),
    "fmax": lambda a, b: where(np.isnan(b) | np.greater_equal(a, b), a, b),
    "heaviside": lambda x, at_zero: where(np.equal(x, 0), at_zero, np.maximum(np.sign(x), 0.0)),
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == np.inf,
    "isfinite": lambda x: abs(x) < np.inf,
    "isposinf": lambda x: x == np.inf,
    "isneginf": lambda x: x == -np.inf,
    "signbit": lambda x: np.copysign(1.0, x) < 0,
    **dict.fromkeys(("radians", "deg2rad"), lambda x: x * (np.pi / 180)),
    **dict.fromkeys(("degrees", "rad2deg"), lambda x: x * (180 / np.pi)),
    **dict.fromkeys(("real", "ndarray.real", "ndarray.conj", "ndarray.conjugate"), lambda x: x),
    **dict.fromkeys(("imag", "ndarray.imag"), lambda x: np.zeros_like(x)),
    "allclose": lambda *args, **options: _isclose(*args, **options).all(),
}
RULES.update({f"numpy.{name}": trace for name, trace in _COMPOSED.items()})
