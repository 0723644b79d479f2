"""Refuses an input of an array subclass if the function would treat a plain array otherwise.

`a @ a` means the same for an `np.matrix` as for an array, but `a * a` and `a - a.mean(1)` do not. Only the
class knows where it differs, so the plain function is tried on the same arbitrary numbers in both forms.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenure.compiler.calling.call import Call
from tenure.compiler.calling.comparison import system_at
from tenure.compiler.calling.operands import Operands
from tenure.compiler.tracing.trees import split
from tenure.errors import InputError


def check(
    plain: Callable[..., Any], call: Call, operands: Operands, args: Sequence[Any], names: Sequence[str]
) -> None:
    kinds = tuple((index, type(args[index])) for index in operands.subclassed)
    if kinds in call.accepted or 0 in call.batch:
        return
    system = system_at((0,) * len(call.batch), call, operands)
    rng = np.random.default_rng(0)
    # The given numbers may hide a difference, as the identity does for `*`. Arbitrary ones may be invalid.
    for arrays in ([_arbitrary(array, rng) for array in system], system):
        if (expected := _outcome(plain, [array.copy()[()] for array in arrays])) is not None:
            break
    inputs = [array.copy()[()] for array in arrays]
    for index, kind in kinds:
        # A matrix may hold a batch of vectors or of numbers, and then no system sees a matrix.
        if (view := arrays[index].copy().view(kind)).shape == arrays[index].shape:
            getattr(view, "__dict__", {}).update(getattr(args[index], "__dict__", {}))
            inputs[index] = view
    if not _agree(_outcome(plain, inputs), expected):
        listed = " and ".join(f"{names[index]} is a {kind.__name__}" for index, kind in kinds)
        raise InputError(
            f"{call.function}: {listed}, which this function treats otherwise than a plain array; "
            "write the function for plain arrays, and convert with np.asarray"
        )
    call.accepted.add(kinds)


def _arbitrary(array: Any, rng: np.random.Generator) -> Any:
    """Positive numbers. A square matrix is also positive definite, but not symmetric."""
    if array.dtype.kind != "f":
        return array
    numbers = rng.uniform(0.1, 0.9, array.shape)
    if array.ndim >= 2 and array.shape[-1] == array.shape[-2]:
        numbers += array.shape[-1] * np.eye(array.shape[-1])
    return np.asarray(numbers)


def _outcome(plain: Callable[..., Any], inputs: Sequence[Any]) -> list[Any] | None:
    """The results as flat arrays, or None if the function fails."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return [np.asarray(leaf, float).ravel() for leaf in split(plain(*inputs))[1]]
    except Exception:
        return None


def _agree(results: list[Any] | None, expected: list[Any] | None) -> bool:
    if results is None or expected is None:
        return results is expected
    return [x.size for x in results] == [x.size for x in expected] and all(
        np.allclose(x, y, rtol=1e-6, atol=1e-12, equal_nan=True)
        for x, y in zip(results, expected, strict=True)
    )
