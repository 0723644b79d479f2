"""Compares a compiled function with the plain one, on some systems of a batch."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenure.compiler.calling.call import Call
from tenure.compiler.calling.operands import Operands
from tenure.compiler.tracing.traces import Trace
from tenure.compiler.tracing.trees import split
from tenure.errors import InputError, TraceError
from tenure.memory import Tensor, asarray, empty

_Arrays = Sequence[NDArray[Any]]


def check_samples(function: str, samples: object) -> None:
    if isinstance(samples, bool) or not isinstance(samples, numbers.Integral) or int(samples) < 1:
        raise InputError(f"{function}: samples is {samples!r}; pass a whole number that is at least 1")


def check(
    compiled: Callable[..., Any], plain: Callable[..., Any], call: Call, operands: Operands, samples: int
) -> None:
    """`compiled` has its inputs already. The systems are evenly spaced, from the first to the last."""
    device = operands.accelerator
    info = np.empty(call.batch, np.int32) if device is None else empty(call.batch, np.int32, device=device)
    results = [_on_host(leaf) for leaf in split(compiled(info=info))[1]]
    statuses = _on_host(info)
    for position in np.linspace(0, statuses.size - 1, min(samples, statuses.size)).round().astype(int):
        index = tuple(map(int, np.unravel_index(position, call.batch)))
        actual = [result[index] for result in results]
        system = f" for system {index[0] if len(index) == 1 else index}" * bool(index)
        inputs = system_at(index, call, operands)
        try:
            expected = _run(plain, inputs)
        except Exception as error:
            if statuses[index] or not all(np.isfinite(result).all() for result in actual):
                continue
            raise TraceError(
                f"{call.function}: the plain function raises {error!r}{system}, but the compiled one does not"
            ) from error
        if difference := _difference(actual, expected, plain, inputs, call.trace):
            raise TraceError(
                f"{call.function}: the compiled and the plain function differ{system}: {difference}"
            )


def system_at(index: tuple[int, ...], call: Call, operands: Operands) -> list[NDArray[Any]]:
    """The inputs of one system, in the types that the program gives them."""
    graph, inputs = call.trace.graph, []
    for node, operand in zip(graph.inputs, operands.arrays, strict=False):
        array = np.broadcast_to(_on_host(operand), call.batch + node.results[0].shape)[index]
        inputs.append(np.array(array, bool if array.dtype == bool else graph.dtype))
    return inputs


def _on_host(array: Any) -> NDArray[Any]:
    return asarray(array, device="cpu").numpy() if isinstance(array, Tensor) else np.asarray(array)


def _run(plain: Callable[..., Any], inputs: _Arrays) -> list[NDArray[Any]]:
    with np.errstate(all="ignore"):
        return [np.array(leaf, float) for leaf in split(plain(*(array.copy()[()] for array in inputs)))[1]]


def _difference(
    actual: _Arrays, expected: _Arrays, plain: Callable[..., Any], inputs: _Arrays, trace: Trace
) -> str | None:
    shapes = [[array.shape for array in results] for results in (actual, expected)]
    if shapes[0] != shapes[1]:
        return f"the results have the shapes {shapes[0]} and {shapes[1]}"
    epsilon = float(np.finfo(trace.graph.dtype).eps)
    for number, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        # A solver that gets half the digits of a minimum gets a quarter of the digits of its place.
        slack = 4 * epsilon**0.25 * _scale(theirs) * trace.is_approximate
        wrong = ~np.isclose(ours, theirs, rtol=epsilon**0.5, atol=slack, equal_nan=True)
        if wrong.any():
            with np.errstate(all="ignore"):
                wrong &= ~(abs(ours - theirs) <= 16 * _rounding(plain, inputs, epsilon, number, theirs))
        if wrong.any():
            place = tuple(map(int, np.argwhere(wrong)[0]))
            element = f"element {list(place)} of " * bool(place)
            return f"{element}result {number} is {ours[place]} and {theirs[place]}"
    return None


def _scale(result: NDArray[Any]) -> float:
    return float(abs(result[np.isfinite(result)]).max(initial=0))


def _rounding(
    plain: Callable[..., Any], inputs: _Arrays, epsilon: float, number: int, result: NDArray[Any]
) -> Any:
    """How far a result moves when the inputs move in their last digits.

    That is far for an ill-conditioned solve, and for a residual that is nothing but rounding error.
    """
    rng = np.random.default_rng(0)
    spread = np.full(result.shape, epsilon * _scale(result))
    for _ in range(8):
        moved = [
            np.array(x if x.dtype == bool else x * (1 + 4 * epsilon * rng.normal(size=x.shape)), x.dtype)
            for x in inputs
        ]
        with suppress(Exception):  # The inputs may have left the function's domain.
            spread = np.fmax(spread, abs(_run(plain, moved)[number] - result))
    return spread
