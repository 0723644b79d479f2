"""Sends a call of a library function to NumPy if its arguments are constant, and otherwise to its rule."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from tenure.compiler.tracing import array, integers
from tenure.compiler.tracing.capture.unwatched import unobserved
from tenure.compiler.tracing.session import current, is_library, located, refuse
from tenure.errors import InputError, TenureError

Rule = Callable[..., Any]
_R = TypeVar("_R", bound=Rule)

RULES: dict[str, Rule] = {}
# The rules of functions that run the user's code or iterators. Each takes the original, and sees every call.
HIGHER_ORDER: dict[str, Rule] = {}
_WRITERS = frozenset({"fill", "copyto", "fill_diagonal"})  # Their rules must see constants too.
_TAKING_LISTS = frozenset(  # To every other function, a list is one array.
    {"concatenate", "stack", "hstack", "vstack", "dstack", "column_stack", "block", "r_", "c_"}
    | {"select", "multi_dot", "cho_solve", "lu_solve", "at", "choose", "ravel_multi_index"}
    | {"piecewise"}
)

_PACKAGES = (
    *("numpy", "numpy.linalg", "numpy.ma", "math"),
    *("scipy.linalg", "scipy.optimize", "scipy.sparse", "scipy.special"),
)
_REMEDIES = {
    **dict.fromkeys(("eig", "eigvals"), "for a symmetric matrix, use np.linalg.eigh"),
    **dict.fromkeys(
        ("unique", "intersect1d", "union1d", "setdiff1d", "trim_zeros"),
        "the shape of its result depends on the data, so use np.where(mask, a, b)",
    ),
    **dict.fromkeys(
        ("interp1d", "CubicSpline", "PchipInterpolator", "BSpline", "splev"),
        "use np.interp, or find the piece with np.searchsorted and evaluate its polynomial",
    ),
    **dict.fromkeys(("quad", "simpson"), "sum the integrand at fixed nodes, as np.trapezoid does"),
    **dict.fromkeys(("odeint", "solve_ivp"), "take the steps in a loop, or with tenure.scan"),
    "Polynomial": "use np.polynomial.polynomial.polyval",
    "cont2discrete": "take scipy.linalg.expm of the block matrix [[A, B], [0, 0]]",
    "null_space": "use tenure.linalg.null_space, whose result has a fixed shape",
}
_REMEDY = "compute it outside the compiled function and pass it in, or build it from operations that can"


def rule(*names: str) -> Callable[[_R], _R]:
    """Register how to trace some functions. A name that starts with a dot is one of NumPy's."""

    def register(function: _R) -> _R:
        RULES.update({f"numpy{name}" if name[0] == "." else name: function for name in names})
        return function

    return register


@functools.lru_cache(maxsize=1024)
def name_of(function: Any) -> str:
    """The public name of a library's function. SciPy is only looked at if it has been imported."""
    name: str = getattr(function, "__name__", type(function).__name__)
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        return f"{name_of(owner)}.{name}"
    for package in _PACKAGES:
        if package in sys.modules and vars(sys.modules[package]).get(name) is function:
            return f"{package}.{name}"
    module = getattr(function, "__module__", None) or ""
    return ".".join([*(part for part in module.split(".") if part[:1].isalpha()), name])


def call(function: Any, /, *args: Any, **options: Any) -> Any:
    if type(function) is np.ufunc:
        if len(args) > function.nin:
            args, options["out"] = args[: function.nin], args[function.nin :]
        args = tuple(array.asarray(arg) if isinstance(arg, list | tuple) else arg for arg in args)
    return call_named(name_of(function), function, *args, **options)


def call_named(name: str, function: Any, /, *args: Any, **options: Any) -> Any:
    if name in HIGHER_ORDER:
        return HIGHER_ORDER[name](function, *args, **options)
    short = name.rpartition(".")[2]
    listed = args[0] if short in _TAKING_LISTS and args and type(args[0]) in (list, tuple) else ()
    for arg in (*args, *listed, *map(_only, options.values())):
        if issubclass(type(arg), array.Ragged):
            return arg.call(name, function, args, options)
    out = options.pop("out", None)
    is_constant = not array.varies(args) and not (options and array.varies(options))
    if is_constant and _is_in_place(name) and args and array.is_traced(args[0]):
        changed = np.array(args[0].window)  # It is assigned afterwards, so that the write is seen.
        function(changed, *array.numbers(args[1:], []), **array.numbers(options, []))
        args[0][...] = changed
        return None
    if is_constant and short not in _WRITERS:
        if out is not None and "where" in options:
            options["out"] = array.copy(array.asarray(_only(out)))
        seen: list[array.Traced] = []
        result = array.adopt(function(*array.numbers(args, seen), **array.numbers(options, seen)), seen)
    elif type(function) is np.ufunc and "where" in options:
        mask = array.asarray(options.pop("where"))
        if mask.dtype != array.BOOL and mask.ndim:
            raise InputError(located(f"{name}: where= must be a mask, but holds {mask.dtype}"))
        result = call_named(name, function, *args, **options)
        # Without `out`, NumPy leaves the other elements unset.
        result = call(np.where, mask, result, result if _only(out) is None else _only(out))
    else:
        result = _follow_rule(name, function, args, options)
    return result if _only(out) is None else store(name, result, _only(out))


def store(name: str, result: Any, out: Any) -> Any:
    """Write a result to `out`, under the rules of a ufunc."""
    if not array.is_traced(out):
        raise refuse(
            f"{name} cannot write to an array that was made outside the trace",
            "write `a = a + b` for `a += b`, and leave out `out=`",
        )
    result = array.asarray(result)
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise refuse(
            f"{name} cannot write {result.dtype} into {out.dtype}", "make the array with dtype=float"
        )
    if result.shape != out.shape and np.broadcast_shapes(result.shape, out.shape) != out.shape:
        raise InputError(located(f"{name}: a result of shape {result.shape} does not fit in {out.shape}"))
    out[...] = result
    return out


def _is_in_place(name: str) -> bool:
    return (
        name.rpartition(".")[2] in ("at", "put", "putmask", "put_along_axis") or name == "numpy.ndarray.sort"
    )


def remedy_for(name: str) -> str:
    return _REMEDIES.get(name.rpartition(".")[2], _REMEDY)


def _only(out: Any) -> Any:
    return out[0] if type(out) is tuple and len(out) == 1 else out


def _is_listed(arg: Any) -> bool:
    return isinstance(arg, list | tuple) and array.varies(arg)


def _follow_rule(name: str, function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if name not in RULES:
        raise refuse(f"{name} cannot be traced", remedy_for(name))
    result = follow(RULES[name], name, args, options)
    if (observe := current().on_result) is not None and not _is_within_rule():
        observe(name, result)
    if integers.is_narrow((*args, *options.values())) and not _is_within_rule():
        return integers.narrowed(result, function, args, options)
    return result


def _is_within_rule() -> bool:
    """Whether the function that `_follow_rule` is tracing was called by another rule, and not by the user."""
    frame = sys._getframe(2)
    while frame.f_back and is_library(frame.f_globals.get("__name__")):
        if (frame := frame.f_back).f_code is follow.__code__:
            return True
    return False


def follow(trace: Rule, name: str, args: Sequence[Any], options: dict[str, Any]) -> Any:
    """Call a rule, and word its errors for the user."""
    try:
        if name.rpartition(".")[2] not in _TAKING_LISTS:
            args = tuple(array.asarray(arg) if _is_listed(arg) else arg for arg in args)
        return unobserved(trace, args, options)
    except TenureError:
        raise
    except ValueError as error:
        raise InputError(located(f"{name}: {error}")) from None
    except TypeError:
        try:
            inspect.signature(trace).bind(*args, **options)
        except TypeError as error:
            raise refuse(f"{name} cannot be traced like this ({error})", "use its plain form") from None
        raise
