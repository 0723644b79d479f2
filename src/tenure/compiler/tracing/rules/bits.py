"""Bitwise operators. The program holds integers as floats, so their bits are found by exact division."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from tenure.compiler.ir.operations import Failure
from tenure.compiler.tracing.array import BOOL, INT, asarray, common_dtype, copy, is_constant
from tenure.compiler.tracing.control.failures import fail_where
from tenure.compiler.tracing.dispatch import RULES, Rule, rule
from tenure.compiler.tracing.integers import exact_range
from tenure.compiler.tracing.session import refuse


def _integers(*operands: Any) -> list[Any]:
    arrays = list(map(asarray, operands))
    if any(array.dtype.kind == "f" for array in arrays):
        remedy = "put brackets round each comparison, and convert integers with astype(int)"
        raise refuse("bitwise operators are traced on masks and integers only", remedy)
    return [_exact(array.astype(float)) for array in arrays]


def _exact(x: Any) -> Any:
    problem = f"the bits of an integer beyond {exact_range()} are not known"
    fail_where(abs(x) >= exact_range(), Failure.RAISED, problem, OverflowError)
    return x


def _shared_bits(x: Any, pattern: int) -> Any:
    """`x & pattern`, as a sum over the runs of ones in the pattern."""
    if pattern < 0:
        return x - _shared_bits(x, ~pattern)
    runs = re.finditer("1+", f"{pattern:b}"[::-1])
    return sum((np.floor(x / 2 ** run.start()) % 2 ** len(run[0]) * 2 ** run.start() for run in runs), 0 * x)


def _binary(logical: np.ufunc, of_sum: int, of_shared: int) -> Rule:
    """Each operator is a combination of a + b and a & b."""

    def trace(a: Any, b: Any) -> Any:
        a, b = sorted(map(asarray, (a, b)), key=is_constant)
        if common_dtype((a, b)) == BOOL:
            return logical(a, b)
        x, y = _integers(a, b)
        if not is_constant(b) or b.ndim:
            raise refuse("& | and ^ on integers are traced with one constant number", "use // and %")
        shared = _shared_bits(x, int(b))
        return copy(_exact((x + of_shared * shared) + y if of_sum else shared), INT)

    return trace


@rule(".invert")
def _invert(x: Any) -> Any:
    return np.logical_not(x) if x.dtype == BOOL else copy(-1 - _integers(x)[0], INT)


def _shift(direction: int) -> Rule:
    def trace(a: Any, b: Any) -> Any:
        x, count = _integers(a, b)
        fail_where(count < 0, Failure.RAISED, "negative shift count", ValueError)
        return copy(_exact(asarray(np.floor(x * np.exp2(direction * np.minimum(count, 64))))), INT)

    return trace


_RULES: dict[str, Rule] = {
    "bitwise_and": _binary(np.logical_and, 0, 1),
    "bitwise_or": _binary(np.logical_or, 1, -1),
    "bitwise_xor": _binary(np.logical_xor, 1, -2),
    "left_shift": _shift(1),
    "right_shift": _shift(-1),
}
RULES.update({f"numpy.{name}": trace for name, trace in _RULES.items()})
