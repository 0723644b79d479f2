"""What `np.ma` and `scipy.sparse` say of a traced array, which is dense and has no mask.

Libraries wrap plain data in a masked array only to ask for its mask, so that wrapping gives the data itself.
The two differ once an operation leaves its domain, where NumPy would mask the result. From the first
wrapping on, such an operation fails its system.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tenure.compiler.ir.operations import Failure
from tenure.compiler.tracing.array import asarray, numbers, varies
from tenure.compiler.tracing.control.failures import fail_where
from tenure.compiler.tracing.dispatch import RULES, Rule, rule
from tenure.compiler.tracing.rules.elementwise import cast
from tenure.compiler.tracing.session import current, refuse
from tenure.errors import TraceError

_REMEDY = "mark missing values with NaN, and select with np.where"
_WITH_DOMAINS = frozenset(
    f"numpy.{name}"
    for name in (
        *("divide", "floor_divide", "remainder", "fmod", "power", "sqrt", "log", "log2", "log10"),
        *("tan", "arcsin", "arccos", "arccosh", "arctanh"),
    )
)


def _keep_to_domain(name: str, result: Any) -> None:
    if name in _WITH_DOMAINS:
        problem = f"{name} is not finite, which np.ma might mask, but masks are not traced; {_REMEDY}"
        fail_where(~np.isfinite(result), Failure.RAISED, problem, TraceError)


def _wrapped(data: Any) -> Any:
    current().on_result = _keep_to_domain
    return data


@rule(".ma.array", ".ma.asarray", ".ma.asanyarray")
def _array(data: Any, dtype: Any = None, copy: bool = False, *, mask: Any = False) -> Any:
    if varies(mask) or np.any(numbers(mask, [])):
        raise refuse("an array with a mask cannot be traced", _REMEDY)
    return _wrapped(cast(data, dtype).copy() if copy else cast(data, dtype))


@rule(".ma.isMaskedArray")
def _is_masked_array(x: Any) -> bool:
    if current().on_result is not None:
        raise refuse("a masked array without a mask cannot be told from a plain one", _REMEDY)
    return False


_RULES: dict[str, Rule] = {
    "numpy.ma.atleast_1d": lambda a: _wrapped(np.atleast_1d(a)),
    "numpy.ma.atleast_2d": lambda a: _wrapped(np.atleast_2d(a)),
    "numpy.ma.count": lambda a, *args, **options: np.ma.count(np.empty(a.shape), *args, **options),
    "numpy.ma.count_masked": lambda arr, axis=None: np.zeros(arr.shape, int).sum(axis),
    "numpy.ma.compressed": lambda x: x.ravel(),
    "numpy.ma.filled": lambda a, fill_value=None: a,
    "numpy.ma.getdata": lambda a, subok=True: a,
    "numpy.ma.getmask": lambda a: np.ma.nomask,
    "numpy.ma.getmaskarray": lambda arr: asarray(np.zeros(arr.shape, bool)),
    "numpy.ma.is_masked": lambda x: False,
    "scipy.sparse.issparse": lambda x: False,
    "scipy.sparse.isspmatrix": lambda x: False,
}
RULES.update(_RULES)
