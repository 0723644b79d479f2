"""The scalar operations that each kernel is written out as."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from tenure.compiler.scalar import arithmetic, exponential, indexing, matrices, orthogonal, trigonometric
from tenure.compiler.scalar.arithmetic import equal, not_equal, one_where
from tenure.compiler.scalar.graph import Matrix, Scalar


def _named(module: Any, *names: str) -> dict[str, Callable[..., Scalar]]:
    return {name: getattr(module, name) for name in names}


ELEMENTWISE: dict[str, Callable[..., Scalar]] = {
    "copy": lambda x: x,
    "negative": operator.neg,
    "absolute": abs,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "less": lambda a, b: one_where(a < b),
    "less_equal": lambda a, b: one_where(a <= b),
    "equal": lambda a, b: one_where(equal(a, b)),
    "not_equal": lambda a, b: one_where(not_equal(a, b)),
    **_named(arithmetic, "sign", "sqrt", "floor", "rint", "minimum", "maximum", "copysign", "fmod"),
    **_named(arithmetic, "hypot", "where", "singular_where"),
    **_named(exponential, "exp", "exp2", "expm1", "tanh", "log", "log1p", "log2", "log10", "cbrt", "power"),
    **_named(trigonometric, "sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2"),
}


def _in_runs(combine: Callable[[Scalar, Scalar], Scalar]) -> Callable[..., Scalar]:
    """Combines runs of 32 terms first, as the kernels do."""

    def reduce(*terms: Scalar) -> Scalar:
        runs = (functools.reduce(combine, terms[i : i + 32]) for i in range(0, len(terms), 32))
        return functools.reduce(combine, runs)

    return reduce


REDUCTIONS: dict[str, Callable[..., Scalar]] = {
    "sum": _in_runs(operator.add),
    "prod": _in_runs(operator.mul),
    "max": _in_runs(arithmetic.maximum),
    "min": _in_runs(arithmetic.minimum),
    **_named(arithmetic, "norm", "scaled_prod"),
}

PRODUCTS: dict[str, Callable[..., Matrix]] = {
    "matmul": matrices.matmul,
    "matmul_add": matrices.matmul,
    "matmul_subtract": functools.partial(matrices.matmul, sign=-1),
}


def _substitution(*, lower: bool, unit: bool) -> Callable[..., Sequence[Matrix]]:
    return lambda b, a: [matrices.substitute(b, a, lower=lower, unit=unit)]


# Each takes the matrix that its kernel overwrites and then the other inputs, and gives the last results.
MATRICES: dict[str, Callable[..., Sequence[Matrix]]] = {
    "take": lambda *inputs: [indexing.take(*inputs)],
    "put": lambda *inputs: [indexing.put(*inputs, adds=False)],
    "put_add": lambda *inputs: [indexing.put(*inputs, adds=True)],
    "gemm": lambda *inputs: [matrices.gemm(*inputs)],
    "cholesky": lambda a: [matrices.cholesky(a)],
    "solve_lower": _substitution(lower=True, unit=False),
    "solve_upper": _substitution(lower=False, unit=False),
    "solve_unit_lower": _substitution(lower=True, unit=True),
    "solve_unit_upper": _substitution(lower=False, unit=True),
    "lu": matrices.lu,
    "swap_rows": lambda b, pivots: [matrices.swap_rows(b, pivots)],
    "qr": lambda a: orthogonal.qr(a, width=min(len(a), len(a[0]))),
    "qr_complete": lambda a: orthogonal.qr(a, width=len(a)),
    "qr_r": lambda a: orthogonal.qr(a, width=min(len(a), len(a[0])))[1:],
    "eigh": lambda a: orthogonal.eigh(a, vectors=True),
    "eigvalsh": lambda a: orthogonal.eigh(a, vectors=False)[:1],
    "svd": lambda a: orthogonal.svd(a, width=len(a[0])),
    "svd_full": lambda a: orthogonal.svd(a, width=len(a)),
    "svdvals": lambda a: orthogonal.svd(a, width=0)[1:2],
}
