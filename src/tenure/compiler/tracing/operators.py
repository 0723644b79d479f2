"""Gives traced arrays Python's operators."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tenure.compiler.tracing import dispatch
from tenure.compiler.tracing.array import Traced
from tenure.compiler.tracing.builtin_numbers import operate
from tenure.compiler.tracing.session import refuse


def install_operators(kind: type, target: Callable[[Any], Any]) -> None:
    """`target` gives the array that an in-place operator writes, or None if it makes a new one."""

    def forward(ufunc: np.ufunc) -> Callable[..., Any]:
        return lambda *operands: operate(ufunc, *operands)

    def reflected(ufunc: np.ufunc) -> Callable[..., Any]:
        return lambda self, other: operate(ufunc, other, self)

    def in_place(ufunc: np.ufunc) -> Callable[..., Any]:
        return lambda self, other: (
            operate(ufunc, self, other)
            if (out := target(self)) is None
            else dispatch.call(ufunc, self, other, out=out)
        )

    arithmetic: dict[str, np.ufunc] = {
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "matmul": np.matmul,
        "pow": np.power,
        "truediv": np.divide,
        "floordiv": np.floor_divide,
        "mod": np.remainder,
        "divmod": np.divmod,
        "and": np.bitwise_and,
        "or": np.bitwise_or,
        "xor": np.bitwise_xor,
        "lshift": np.left_shift,
        "rshift": np.right_shift,
    }
    others: dict[str, np.ufunc] = {
        "neg": np.negative,
        "pos": np.positive,
        "abs": np.absolute,
        "invert": np.invert,
        "lt": np.less,
        "le": np.less_equal,
        "gt": np.greater,
        "ge": np.greater_equal,
        "eq": np.equal,
        "ne": np.not_equal,
    }
    for name, ufunc in (arithmetic | others).items():
        setattr(kind, f"__{name}__", forward(ufunc))
    for name, ufunc in arithmetic.items():
        setattr(kind, f"__r{name}__", reflected(ufunc))
        setattr(kind, f"__i{name}__", in_place(ufunc))
    kind.__hash__ = None  # type: ignore[assignment, method-assign]


def _hash(array: Traced) -> int:
    """An `except` clause must not take Python's own integers to be unhashable."""
    if array.storage.is_builtin and array.dtype.kind != "f":
        raise refuse("a traced integer is used as a key", "write `items[key]`, or index a list")
    raise TypeError("unhashable type: 'numpy.ndarray'")


install_operators(Traced, lambda array: None if array.storage.is_scalar else array)
Traced.__hash__ = _hash  # type: ignore[assignment, method-assign]
