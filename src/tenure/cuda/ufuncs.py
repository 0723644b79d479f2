"""Operators and ufuncs on a GPU's tensors. Each is a compiled program."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from tenure.compiler.caches.memory import Cache
from tenure.compiler.calling.call import Call
from tenure.compiler.function import Compiled, compile
from tenure.errors import DeviceError, TraceError
from tenure.memory import Device, Tensor
from tenure.memory._native import empty, geometry

_WEAK = (int, float, complex)  # These adopt the other operand's dtype.
_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
_PRODUCTS = (np.matmul, np.vecdot)
_POWER = np.power
_EXACT_POWERS: dict[float, np.ufunc] = {2: np.square, 1: np.positive, 0.5: np.sqrt, -1: np.reciprocal}


class Operators:
    """Remembers what serves operands of each geometry, so that a repeated operator needs no checks."""

    def __init__(self) -> None:
        self._known: Cache[Hashable, Callable[..., Any]] = Cache(512)

    def compute(
        self, device: Device, ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]
    ) -> Any:
        targets = options.get("out", ())
        layout = geometry(inputs + targets, len(inputs))
        key: tuple[Hashable, ...] = (ufunc, method, layout, *options) if options else (ufunc, method, layout)
        if ufunc is _POWER and method == "__call__":  # Some exponents have kernels of their own.
            key += (_exact_power(inputs[1]),)
        try:
            if (operator := self._known.get(key)) is None:
                operator = _operator(device, ufunc, method, inputs, options)
                if layout is not None:
                    self._known.put(key, operator)
            return operator(inputs, targets)
        except TraceError:
            raise _refusal(ufunc.__name__, device, "this") from None


def _operator(
    device: Device, ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]
) -> Callable[..., Any]:
    """Checks a call, and gives a function of any inputs and `out` that have the same geometry."""
    name, targets = ufunc.__name__, options.get("out", (None,) * ufunc.nout)
    if method != "__call__":
        raise _refusal(f"{name}.{method}", device, "this", "write it in a compiled function, or ")
    if others := sorted(options.keys() - {"out"}):
        raise _refusal(name, device, f"with {others[0]}=")
    if ufunc.signature and ufunc not in _PRODUCTS:
        raise _refusal(name, device, "this", "use @, or ")
    if any(not isinstance(x, Tensor) and np.ndim(x) for x in inputs) or any(
        not isinstance(target, Tensor | None) for target in targets
    ):
        raise DeviceError(
            f"{name}: the operands lie on {device} and on the host; "
            "move one with tenure.asarray(array, device=...)"
        )

    # NumPy says which types it would compute in.
    dtypes = ufunc.resolve_dtypes((*map(_type_of, inputs), *(x if x is None else x.dtype for x in targets)))
    for dtype in dtypes:
        if dtype not in _FLOATS and (dtype != np.bool_ or ufunc.signature):
            raise _refusal(name, device, f"in {dtype}", "use float32 or float64, or ")
    casts = [None if isinstance(x, Tensor) else dtype.type for x, dtype in zip(inputs, dtypes, strict=False)]
    if ufunc is np.power and casts[1] and inputs[0].dtype == dtypes[1] and (exact := _exact_power(inputs[1])):
        ufunc, casts = exact, casts[:1]
    floats = dtypes[0] if dtypes[0] in _FLOATS else _FLOATS[1]
    run = _program(ufunc, _signature(ufunc, inputs), floats)

    operands = _converting(casts)
    is_stored = _can_store(ufunc, inputs, targets, dtypes[len(inputs) :])
    if ufunc.nout == 1 and (is_stored or targets[0] is None):
        call, *_ = run._resolve(operands(*inputs), targets[0], None, {})
        if not call.entangled:
            is_plain = len(casts) == len(inputs) and not any(casts)
            return _launching(call, device, None if is_plain else operands)

    def operator(inputs: tuple[Any, ...], targets: tuple[Any, ...]) -> Any:
        if is_stored:
            return run(*operands(*inputs), out=targets if ufunc.nout > 1 else targets[0])
        results = run(*operands(*inputs))
        if not targets:
            return results
        return tuple(map(_deliver, results, targets)) if ufunc.nout > 1 else _deliver(results, *targets)

    return operator


def _converting(casts: Sequence[Any]) -> Callable[..., tuple[Any, ...]]:
    """A function that casts each number, and drops any operand past the casts."""
    match casts:
        case [None]:
            return lambda a, *_: (a,)
        case [None, cast] if cast:
            return lambda a, b: (a, cast(b))
        case [cast, None] if cast:
            return lambda a, b: (cast(a), b)
    return lambda *inputs: tuple(cast(x) if cast else x for x, cast in zip(inputs, casts, strict=True))


def _launching(call: Call, device: Device, convert: Callable[..., Any] | None) -> Callable[..., Any]:
    """An operator that goes straight to the launch. It has one result."""
    ((shape, dtype),), launch, name = call.results, call.launch, call.function

    def operator(inputs: tuple[Any, ...], targets: tuple[Any, ...]) -> Any:
        result = targets[0] if targets else empty(shape, dtype, device, name)
        if failures := launch((*(convert(*inputs) if convert else inputs), result), [], None):
            raise call.error(failures)
        return result

    return operator


def _signature(ufunc: np.ufunc, inputs: Sequence[Any]) -> str:
    if ufunc is np.matmul:
        left, right = (getattr(x, "ndim", 0) == 1 for x in inputs)
        return f"({'k' if left else 'm,k'}),({'k' if right else 'k,n'})"
    return "(n),(n)" if ufunc is np.vecdot else ",".join(["()"] * ufunc.nin)


@functools.lru_cache(maxsize=256)
def _program(ufunc: np.ufunc, signature: str, dtype: np.dtype[Any]) -> Compiled[...]:
    def apply(*operands: Any) -> Any:
        return ufunc(*operands)

    apply.__name__ = apply.__qualname__ = ufunc.__name__
    return compile(signature, dtype=dtype)(apply)


def _type_of(operand: Any) -> Any:
    if type(operand) in _WEAK:
        return type(operand)
    return (operand if isinstance(operand, Tensor) else np.asarray(operand)).dtype


def _exact_power(exponent: Any) -> np.ufunc | None:
    if isinstance(exponent, np.ndarray) and not exponent.ndim:
        exponent = exponent[()]
    return _EXACT_POWERS.get(exponent) if isinstance(exponent, int | float | np.number) else None  # type: ignore[arg-type]


def _can_store(
    ufunc: np.ufunc, operands: Sequence[Any], targets: Sequence[Any], dtypes: Sequence[Any]
) -> bool:
    """Whether the program can store straight to `out`, into which NumPy would also cast and broadcast."""
    if any(target is None or target.dtype != dtype for target, dtype in zip(targets, dtypes, strict=True)):
        return False
    try:
        shape = None if ufunc.signature else np.broadcast_shapes(*(getattr(x, "shape", ()) for x in operands))
    except ValueError:  # The call will say which axes differ.
        return True
    return all(shape in (None, target.shape) for target in targets)


def _deliver(result: Tensor, target: Tensor | None) -> Tensor:
    if target is None:
        return result
    target[...] = result
    return target


def _refusal(name: str, device: Device, what: str, first: str = "") -> DeviceError:
    return DeviceError(f"{name}: {device} cannot compute {what}; {first}move the operands with to('cpu')")
