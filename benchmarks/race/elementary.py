"""Elementary functions beside NumPy's ufuncs."""

import functools
from typing import NamedTuple

import numpy as np

import tenure as tn
from benchmarks.harness import best_times
from benchmarks.race.report import print_pairs

ELEMENTS = 10_000
SIGNED, POSITIVE, UNIT = (-10, 10), (0.01, 100), (-0.99, 0.99)


class Function(NamedTuple):
    name: str
    ufunc: np.ufunc
    ranges: tuple[tuple[float, float], ...]  # Each argument is drawn uniformly from one of these.
    constants: tuple[float, ...] = ()  # These follow the arguments.


def _ufuncs(names, *ranges):
    return [Function(name, getattr(np, name), ranges) for name in names.split()]


FUNCTIONS = (
    *_ufuncs("exp exp2 expm1 sin cos tan arctan sinh cosh tanh arcsinh cbrt", SIGNED),
    *_ufuncs("sqrt log log2 log10 log1p", POSITIVE),
    *_ufuncs("arcsin arccos arctanh", UNIT),
    *_ufuncs("arccosh", (1.01, 100)),
    *_ufuncs("arctan2 hypot logaddexp", SIGNED, SIGNED),
    Function("x ** y", np.power, (POSITIVE, (-3, 3))),
    Function("x ** 1.7", np.power, (POSITIVE,), (1.7,)),
)


def _measure(function, dtype):
    ufunc, constants, rng = function.ufunc, function.constants, np.random.default_rng(0)
    inputs = [rng.uniform(*bounds, ELEMENTS).astype(dtype) for bounds in function.ranges]
    if len(inputs) == 1:
        compiled = tn.compile("()")(lambda x: ufunc(x, *constants))
    else:
        compiled = tn.compile("(),()")(lambda x, y: ufunc(x, y))
    out = np.empty(ELEMENTS, dtype)
    calls = {
        "Tenure": functools.partial(compiled, *inputs, out=out),
        "NumPy": functools.partial(ufunc, *inputs, *constants, out=out),
    }
    tolerance = 32 * np.finfo(dtype).eps
    np.testing.assert_allclose(
        calls["Tenure"](), ufunc(*inputs, *constants), rtol=tolerance, atol=tolerance, err_msg=function.name
    )
    ours, theirs = (time * 1e9 / ELEMENTS for time in best_times(calls, seconds=0.1, rounds=12).values())
    return ours, theirs, theirs / ours


def functions():
    """Nanoseconds for each of 10,000 elements, with `out=`. The ratio is NumPy's time over Tenure's."""
    print_pairs(("function", "Tenure, ns", "NumPy, ns", "ratio"), FUNCTIONS, _measure, mean=True)
