"""The exception of a call in which some systems failed."""

import contextlib
import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any, cast

import numpy as np

from tenure.compiler.ir.layout import Shape
from tenure.compiler.ir.operations import Failure, Raise
from tenure.compiler.lowering.backend import Failures
from tenure.compiler.lowering.codes import cause_of
from tenure.errors import LinAlgError, TenureError

Kinds = tuple[type[BaseException], ...]

_REASONS = {
    Failure.SINGULAR: "a matrix is singular",
    Failure.INDEFINITE: "a matrix is not positive definite",
    Failure.UNCONVERGED: "an iteration did not converge",
}
_HEAP_TYPE = 1 << 9  # Py_TPFLAGS_HEAPTYPE


def error_of(function: str, batch: Shape, failures: Failures, raises: Sequence[Raise]) -> BaseException:
    """The first of the systems decides its class and its message."""
    positions, codes = zip(*sorted(failures), strict=True)
    cause = cause_of(codes[0], raises)
    indices: list[Any] = [()]
    where, advice = "the system failed", "pass info= to get NaN and a status instead"
    if batch:
        axes = [axis.tolist() for axis in np.unravel_index(positions, batch)]
        indices = axes[0] if len(axes) == 1 else list(zip(*axes, strict=True))
        listed = ", ".join(map(str, indices[:8])) + ", ..." * (len(indices) > 8)
        where = f"{len(indices)} of {math.prod(batch)} systems failed, at {listed}"
        advice = "Pass info= to get the other results, with NaN and a status for these"
    if isinstance(cause, Raise):
        summary = f"{where}; the above is the first. {advice}" if batch else advice
        return _new_error(cause.kinds, f"{cause.message}\n{function}: {summary}", indices)
    summary = f"{where}; in the first, {_REASONS[cause]}. " if batch else f"{_REASONS[cause]}; "
    return LinAlgError(f"{function}: {summary}{advice}", indices)


def _new_error(kinds: Kinds, message: str, indices: list[Any]) -> BaseException:
    """A user's constructor may take anything, so only that of the built-in class beneath it is called."""
    builtin: Any = (kind := _class_of(cast(Hashable, kinds)))
    while builtin.__flags__ & _HEAP_TYPE:
        builtin = builtin.__base__
    args = (message, [TenureError(message)]) if builtin.__name__ == "BaseExceptionGroup" else (message,)
    error: BaseException = builtin.__new__(kind, *args)
    with contextlib.suppress(TypeError):  # Unicode errors want the text that was at fault.
        builtin.__init__(error, *args)
    BaseException.__init__(error, message)
    vars(error)["indices"] = indices
    return error


@functools.lru_cache(64)
def _class_of(kinds: Kinds) -> type[BaseException]:
    """A class that derives from each of the kinds, and goes by the name of the first."""
    ours = LinAlgError if any(issubclass(kind, np.linalg.LinAlgError) for kind in kinds) else TenureError
    every = dict.fromkeys((*kinds, ours))
    bases = tuple(x for x in every if not any(y is not x and issubclass(y, x) for y in every))
    if bases == (LinAlgError,):
        return LinAlgError
    namespace = {
        "__module__": bases[0].__module__,
        "__qualname__": bases[0].__qualname__,
        "__str__": BaseException.__str__,
        "__repr__": BaseException.__repr__,
        "__reduce__": lambda error: (_new_error, (kinds, str(error), error.indices)),
        "indices": (),
    }
    try:
        return type(bases[0].__name__, bases, namespace)
    except Exception:  # A class may refuse subclasses, in any way that it likes.
        return bases[0]
