"""Views with arithmetic, in which the rules are written. They know which of their elements are zero."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tenure.compiler.ir import building
from tenure.compiler.ir.graph import BOOL, Graph, Type, View
from tenure.compiler.ir.layout import Layout, Shape

Pattern = NDArray[np.bool_]


class Term:
    """An array in the graph that is being built.

    The elements outside its `pattern` are structural zeros. They cost no work, and their product with an
    infinity or a NaN is zero. A term that is zero throughout is false, and adds no node until it is read.
    """

    __slots__ = ("_pattern", "_view", "shape")

    def __init__(self, view: View | None, pattern: Pattern | None = None, shape: Shape = ()) -> None:
        self.shape = shape if view is None else view.shape
        is_zero = 0 in self.shape or (pattern is not None and not pattern.any())
        self._view = None if is_zero else view
        self._pattern = None if is_zero or pattern is None or pattern.all() else pattern

    def __bool__(self) -> bool:
        return self._view is not None

    @property
    def view(self) -> View:
        return self._view or building.constant(0.0).broadcast_to(self.shape)

    @property
    def pattern(self) -> Pattern:
        return np.broadcast_to(bool(self) if self._pattern is None else self._pattern, self.shape)

    @property
    def is_sparse(self) -> bool:
        """Whether it has structural zeros, and also other elements."""
        return self._pattern is not None

    def picked(self, wanted: Layout) -> Term:
        """The elements at these positions, which count in row-major order."""
        if not self or not wanted.size:
            return zeros(wanted.shape)
        pattern = np.asarray(self.pattern.ravel()[wanted.positions()]) if self.is_sparse else None
        return Term(building.within(self.view, wanted), pattern)

    def reshape(self, *shape: int) -> Term:
        return self if shape == self.shape else self.picked(Layout.row_major(shape))

    def broadcast_to(self, shape: Shape) -> Term:
        if shape == self.shape:
            return self
        return Term(self.view.broadcast_to(shape), self._pattern) if self else zeros(shape)

    def transposed(self, axes: Sequence[int] | None = None) -> Term:
        return self.picked(Layout.row_major(self.shape).transposed(axes))

    @property
    def T(self) -> Term:
        return self.transposed()

    def __getitem__(self, key: Any) -> Term:
        """Takes integers, slices, None and the ellipsis."""
        whole = np.empty(self.shape, np.uint8)
        items = key if isinstance(key, tuple) else (key,)
        part = whole[items if ... in items else (*items, ...)]
        offset = part.__array_interface__["data"][0] - whole.__array_interface__["data"][0]
        return self.picked(Layout(part.shape, part.strides, offset))

    def only(self, pattern: Pattern) -> Term:
        """The elements in the pattern, and structural zeros elsewhere."""
        return self if (pattern | ~self.pattern).all() else _restricted(self.view, pattern & self.pattern)

    def sum(self, *axes: int) -> Term:
        """Over these axes, or over all."""
        axes = tuple(axis % len(self.shape) for axis in axes or range(len(self.shape)))
        if not self:
            return zeros(tuple(n for axis, n in enumerate(self.shape) if axis not in axes))
        pattern = np.asarray(self.pattern.any(axes)) if self.is_sparse else None
        return Term(building.reduce("sum", self.view, axes), pattern)

    def __neg__(self) -> Term:
        return Term(building.elementwise("negative", self.view), self._pattern) if self else self

    def __add__(self, other: Operand) -> Term:
        return _sum("add", self, term(other))

    def __sub__(self, other: Operand) -> Term:
        return _sum("subtract", self, term(other))

    def __rsub__(self, other: Operand) -> Term:
        return term(other) - self

    def __mul__(self, other: Operand) -> Term:
        other = term(other)
        if not self or not other:
            return zeros(_broadcast(self, other))
        product = building.elementwise("multiply", self.view, other.view)
        sparse = self.is_sparse or other.is_sparse
        return _restricted(product, self.pattern & other.pattern) if sparse else Term(product)

    def __truediv__(self, other: Operand) -> Term:
        other = term(other)
        if not self:
            return zeros(_broadcast(self, other))
        quotient = building.elementwise("divide", self.view, other.view)
        return _restricted(quotient, self.pattern) if self.is_sparse else Term(quotient)

    def __rtruediv__(self, other: Operand) -> Term:
        return term(other) / self

    def __matmul__(self, other: Term) -> Term:
        if not self or not other:
            return zeros((self.shape[0], other.shape[1]))
        (product,) = building.apply("matmul", self.view, other.view)
        if not self.is_sparse and not other.is_sparse:
            return Term(product)
        return _restricted(product, self.pattern @ other.pattern)

    __radd__, __rmul__ = __add__, __mul__


Operand = Term | ArrayLike
Terms = Sequence[Term]


def term(operand: Operand) -> Term:
    return operand if isinstance(operand, Term) else Term(building.constant(operand))


def zeros(shape: Shape) -> Term:
    return Term(None, shape=shape)


def sparse(numbers: NDArray[Any]) -> Term:
    """A constant whose zeros are structural."""
    return Term(building.constant(numbers), np.asarray(numbers != 0))


def argument(shape: Shape) -> Term:
    """A new input of the graph that is being built."""
    return Term(building.current().argument(Type(shape, building.current().dtype)))


def views(terms: Iterable[Term]) -> list[View]:
    return [each.view for each in terms]


def call(operation: str, *operands: Operand) -> Term:
    """An elementwise operation."""
    return Term(building.elementwise(operation, *views(map(term, operands))))


def run(operation: str, *operands: Term) -> list[Term]:
    """The results of a matrix operation."""
    return list(map(Term, building.apply(operation, *views(operands))))


def composite(name: str, decomposition: Callable[..., Terms], *operands: Term) -> list[Term]:
    graph = region(lambda: decomposition(*(argument(operand.shape) for operand in operands)))
    return list(map(Term, building.composite(name, views(operands), graph)))


def region(body: Callable[[], Terms]) -> Graph:
    with building.inner().active() as builder:
        return builder.finish(views(body()))


def where(mask: Term, a: Operand, b: Operand) -> Term:
    a, b = term(a), term(b)
    if not a and not b:
        return zeros(_broadcast(mask, a, b))
    return Term(call("where", mask, a, b).view, np.asarray(a.pattern | b.pattern))


def total(terms: Iterable[Term], shape: Shape) -> Term:
    return sum(terms, zeros(shape))


def assemble(shape: Shape, pieces: Sequence[tuple[Layout, Term]]) -> Term:
    """As `building.assemble`, but any gaps are zero."""
    if not any(piece for _, piece in pieces):
        return zeros(shape)
    pattern, is_filled = np.zeros((2, math.prod(shape)), bool)
    for place, piece in pieces:
        positions = place.positions()
        pattern[positions], is_filled[positions] = piece.pattern, True
    if not is_filled.all():
        pieces = [(Layout.row_major(shape), zeros(shape)), *pieces]
    filling = [(place, piece.view) for place, piece in pieces if place.size]
    return Term(building.assemble(shape, filling), pattern.reshape(shape))


def concatenate(terms: Terms, axis: int = 0) -> Term:
    if len(terms) == 1:
        return terms[0]
    shape = list(terms[0].shape)
    shape[axis] = sum(each.shape[axis] for each in terms)
    strides, pieces, start = Layout.row_major(tuple(shape)).strides, [], 0
    for each in terms:
        pieces.append((Layout(each.shape, strides, start * strides[axis]), each))
        start += each.shape[axis]
    return assemble(tuple(shape), pieces)


def _broadcast(first: Term, *others: Term) -> Shape:
    if all(other.shape == first.shape for other in others):
        return first.shape
    return np.broadcast_shapes(first.shape, *(other.shape for other in others))


def _sum(operation: str, a: Term, b: Term) -> Term:
    if not a or not b:
        return (a if a else b if operation == "add" else -b).broadcast_to(_broadcast(a, b))
    pattern = a.pattern | b.pattern if a.is_sparse and b.is_sparse else None
    return Term(building.elementwise(operation, a.view, b.view), pattern)


def _restricted(view: View, pattern: Pattern) -> Term:
    """The choice is by a constant, so generated code never computes the elements that it drops."""
    restricted = Term(view, pattern)
    if not restricted.is_sparse:
        return restricted
    mask = building.constant(pattern, BOOL)
    return Term(building.elementwise("where", mask, view, building.constant(0.0)), pattern)
