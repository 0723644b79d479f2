"""Adds to a scalar graph, with value numbering, and folds what can be folded without changing a bit."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tenure.compiler.scalar.graph import (
    Carry,
    Check,
    Column,
    Loop,
    Number,
    Part,
    Place,
    Scalar,
    Store,
    Stretch,
)

_COMMUTATIVE = frozenset({"add", "multiply", "fma", "fnma", "equal", "not_equal", "both", "either"})
_COMPARISONS = frozenset({"less", "less_equal", "equal", "not_equal"})
_EXACT_IN_NUMPY = _COMPARISONS | {"add", "subtract", "multiply", "divide", "negative", "absolute", "sqrt"}


class Builder:
    """Builds the scalars of one float type for one kind of target.

    Attributes:
        fused: The target has multiply-adds, and with them instructions that round to whole numbers.
        has_tables: It also has the operations that `Scalar` lists for tables.
    """

    def __init__(self, dtype: np.dtype[Any], *, fused: bool, has_tables: bool = False) -> None:
        self.dtype, self.fused, self.has_tables = dtype, fused, has_tables
        self.bits, self.fraction_bits = 8 * dtype.itemsize, int(np.finfo(dtype).nmant)
        self.anchoring = False
        self.size = 0
        self.parts: list[Part] = []
        self._leaves: dict[Hashable, Scalar] = {}
        self._known: dict[Hashable, Scalar] = {}
        self.cut()

    def by_format(self, for_float32: Any, for_float64: Any) -> Any:
        return for_float32 if self.bits == 32 else for_float64

    def literal(self, number: float) -> Scalar:
        key = ("literal", number.hex() if isinstance(number, float) else float(number).hex())
        if key not in self._leaves:
            rounded = float(self.dtype.type(number))
            self._leaves[key] = literal = self._leaf("literal", rounded)
            literal.never_minus_zero = rounded != 0 or math.copysign(1, rounded) > 0
        return self._leaves[key]

    def pattern(self, bits: int) -> Scalar:
        return self._leaves.setdefault(("pattern", bits), self._leaf("pattern", bits))

    def truth(self, value: bool) -> Scalar:
        return self._leaves.setdefault(("truth", value), self._leaf("truth", value))

    def make(self, operation: str, *numbers: Number) -> Scalar:
        inputs = [x if isinstance(x, Scalar) else self.literal(x) for x in numbers]
        if operation in _COMMUTATIVE and inputs[0].serial < inputs[1].serial:
            inputs[:2] = inputs[1], inputs[0]
        key = (operation, *inputs)
        known = self._known.get(key)
        if known is None:
            known = self._known[key] = self._folded(operation, *inputs) or self._append(operation, inputs)
        return known

    def load(self, place: Place) -> Scalar:
        load = self._append("load", [], place)
        if place.argument is None:
            self._loads.setdefault(place.offset, []).append(load)
        return load

    def gather(self, row: Scalar, column: Column) -> Scalar:
        """The row must be clipped into the table."""
        if (key := (row, column)) not in self._known:
            self._known[key] = self._append("gather", [row], column)
        return self._known[key]

    def store(self, value: Scalar, place: Place) -> None:
        after = self._loads.pop(place.offset, []) if place.argument is None else []
        self.stretch.statements.append(Store(value, place, after))

    def check(self, value: Scalar) -> None:
        """See `Check`."""
        is_finite = value.operation == "literal" and math.isfinite(value.detail)
        if not is_finite and value is not self.truth(False):
            self.stretch.statements.append(Check(value))

    def cut(self, between: Part | None = None) -> None:
        """Start a new stretch. Nothing moves across the cut."""
        self.stretch = Stretch()
        self.parts += [between, self.stretch] if between else [self.stretch]
        self._loads: dict[int, list[Scalar]] = {}

    def finish(self) -> list[Part]:
        """All that was built. What is built next can read none of it."""
        parts, self.parts = self.parts, []
        self._known = {}
        self.cut()
        return parts

    @contextmanager
    def loop(self, turns: int) -> Iterator[Loop]:
        outer, loop, known = self.parts, Loop(turns), len(self._known)
        self.parts = loop.body
        self.cut()
        yield loop
        while loop.mask and len(self._known) > known:
            self._known.popitem()
        self.parts = outer
        self.cut(loop)

    def carry(self, loop: Loop, first: Scalar) -> Carry:
        """The caller sets its `following`."""
        self.size += 1
        value = Scalar(self, "carry", (), None)
        value.serial = self.size
        loop.carries.append(Carry(value, first, value))
        return loop.carries[-1]

    def _leaf(self, operation: str, detail: Any) -> Scalar:
        return Scalar(self, operation, (), detail)

    def _append(self, operation: str, inputs: list[Scalar], detail: Any = None) -> Scalar:
        scalar = Scalar(self, operation, tuple(inputs), detail)
        scalar.serial = self.size = self.size + 1
        scalar.is_anchor = self.anchoring and operation not in ("load", "gather")
        if operation == "add":
            scalar.never_minus_zero = inputs[0].never_minus_zero or inputs[1].never_minus_zero
        elif operation in ("subtract", "fma", "fnma"):
            scalar.never_minus_zero = inputs[0 if operation == "subtract" else 2].never_minus_zero
        self.stretch.statements.append(scalar)
        return scalar

    def _folded(self, operation: str, a: Scalar, *rest: Scalar) -> Scalar | None:
        """A commutative operation has its literal second. A written `0 * x` stays, since x may be NaN."""
        b = rest[0] if rest else a
        if a.operation == b.operation == "literal" and operation in _EXACT_IN_NUMPY:
            result = getattr(np, operation)(*(self.dtype.type(x.detail) for x in (a, *rest)))
            return self.truth(bool(result)) if operation in _COMPARISONS else self.literal(float(result))
        match operation:
            case "multiply" | "divide" if b.operation == "literal" and abs(b.detail) == 1:
                return a if b.detail > 0 else -a
            case "add" if b.equals(0) and (a.never_minus_zero or not b.never_minus_zero):
                return a
            case "subtract" if b.equals(0) and b.never_minus_zero:
                return a
            case "fma" | "fnma" if not self.fused or b.equals(1) or b.equals(-1):
                return rest[1] + a * b if operation == "fma" else rest[1] - a * b
            case "add" | "subtract" if b.operation == "negative":
                return self.make("subtract" if operation == "add" else "add", a, b.inputs[0])
            case "negative" | "invert" if a.operation == operation:
                return a.inputs[0]
            case "invert" if a.operation == "truth":
                return self.truth(not a.detail)
            case "both" | "either" if b.operation == "truth" or a is b:
                return a if b.detail == (operation == "both") else b
            case "select" if a.operation == "truth" or b is rest[1]:
                return b if a.detail else rest[1]
            case "select" if a.operation == "invert":
                return self.make("select", a.inputs[0], rest[1], b)
            case "less" | "less_equal" | "equal" | "not_equal":
                return self._compared_choice(operation, a, b)
        return None

    def _compared_choice(self, operation: str, a: Scalar, b: Scalar) -> Scalar | None:
        """Compares a literal with each arm of a choice among literals, such as a pivot or a stored mask."""
        for choice, other in ((a, b), (b, a)):
            if other.operation == "literal" and _is_choice(choice):
                mask, *arms = choice.inputs
                yes, no = (self.make(operation, *((x, b) if choice is a else (a, x))) for x in arms)
                if yes is no:
                    return yes
                return mask | no if yes is self.truth(True) else (mask & yes) | (~mask & no)
        return None


def _is_choice(scalar: Scalar) -> bool:
    for _ in range(32):  # A longer chain is left alone, which bounds the recursion.
        if scalar.operation != "select" or scalar.inputs[1].operation != "literal":
            return False
        if (scalar := scalar.inputs[2]).operation == "literal":
            return True
    return False
