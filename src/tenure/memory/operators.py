"""Python's operators as ufuncs, and each ufunc as a call to the device that its operands lie on."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tenure.errors import DeviceError
from tenure.memory import _native

Unary = Callable[[Any], Any]
Binary = Callable[[Any, Any], Any]

# Operands for which NumPy could find no handler but ours.
_NUMBERS = (float, int)
_PLAIN = (_native.Tensor, *_NUMBERS)


def dispatch(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    device: Any = None
    for operand in (*inputs, *options.get("out", ()), options.get("where")) if options else inputs:
        if isinstance(operand, _native.Tensor):
            operand._check(ufunc.__name__)
            if device is not None and operand.device is not device:
                raise DeviceError(
                    f"{ufunc.__name__}: the operands lie on {device} and {operand.device}; move one with to()"
                )
            device = operand.device
    return device._compute(ufunc, method, inputs, options)


def unary(ufunc: np.ufunc) -> Unary:
    return lambda self: dispatch(ufunc, "__call__", (self,), {})


def forward(ufunc: np.ufunc) -> Binary:
    name = ufunc.__name__

    def apply(self: Any, other: Any) -> Any:
        if type(other) in _NUMBERS:  # With one tensor, there are no devices to compare.
            self._check(name)
            return self.device._compute(ufunc, "__call__", (self, other), {})
        if isinstance(other, _PLAIN):
            return dispatch(ufunc, "__call__", (self, other), {})
        return NotImplemented if _opts_out(other) else ufunc(self, other)

    return apply


def reflected(ufunc: np.ufunc) -> Binary:
    name = ufunc.__name__

    def apply(self: Any, other: Any) -> Any:
        if type(other) in _NUMBERS:
            self._check(name)
            return self.device._compute(ufunc, "__call__", (other, self), {})
        return NotImplemented if _opts_out(other) else ufunc(other, self)

    return apply


def arithmetic(ufunc: np.ufunc) -> tuple[Binary, Binary, Binary]:
    """The forward, reflected and in-place forms."""

    def in_place(self: Any, other: Any) -> Any:
        if type(other) in _NUMBERS:
            self._check(name)
            return self.device._compute(ufunc, "__call__", (self, other), {"out": (self,)})
        return ufunc(self, other, out=(self,))

    name = ufunc.__name__
    return forward(ufunc), reflected(ufunc), in_place


def _opts_out(operand: object) -> bool:
    return getattr(operand, "__array_ufunc__", False) is None
