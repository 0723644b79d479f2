"""The operations that have kernels, and the functions that add nodes to a graph.

Callers check shapes. All else that a user can write is composed of what is here.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.typing import ArrayLike

from tenure.compiler.ir import workspace
from tenure.compiler.ir.graph import Node, Value, View
from tenure.compiler.ir.layout import Layout, Shape, coalesce

_rows, _columns = Layout.row_major, Layout.column_major


class Kind(Enum):
    ELEMENTWISE = auto()  # The inputs have the result's shape, of any rank.
    REDUCTION = auto()  # Over the last axis of the one input.
    MATRIX = auto()  # The kernel sees a vector as one row.


@dataclass(frozen=True)
class Operation:
    """How to call the kernel of the same name, which takes its results and then its inputs as matrices.

    Attributes:
        results: The layouts of the results, from the shapes of the inputs. Workspace is a result that
            nobody reads.
        overwrites: An input that the kernel finds in its first result, instead of as an argument.
        reuses: Inputs whose elements may lie exactly where those of the first result go.
        any_strides: False if the kernel needs its results laid out just as `results` says.
        failure: What is wrong with a system whose lane is set in the mask that the kernel returns.
        workspace: How many elements the kernel's LAPACK counterpart needs, as one more argument.
    """

    kind: Kind
    results: Callable[..., tuple[Layout, ...]]
    overwrites: int | None = None
    reuses: tuple[int, ...] = ()
    any_strides: bool = True
    failure: str | None = None
    workspace: Callable[..., int] | None = None


def _elementwise(arity: int, failure: str | None = None) -> Operation:
    return Operation(Kind.ELEMENTWISE, lambda a, *_: (_rows(a),), reuses=tuple(range(arity)), failure=failure)


def _product(*reuses: int) -> Operation:
    return Operation(Kind.MATRIX, lambda a, b, *_: (_rows((a[0], b[1])),), reuses=reuses)


def _substitution(failure: str | None) -> Operation:
    return Operation(Kind.MATRIX, lambda a, b: (_rows(b),), overwrites=1, failure=failure)


def _factorization(
    factors: Callable[..., tuple[Layout, ...]],
    workspace: Callable[..., int],
    work_rows: int,
    failure: str | None = None,
) -> Operation:
    """The results are the input, which is destroyed, some rows of min(m, n) cells, and factors(m, n, ...)."""

    def results(a: Shape, *others: Shape) -> tuple[Layout, ...]:
        return _columns(a), _rows((work_rows, min(a))), *factors(*a, *others)

    return Operation(
        Kind.MATRIX, results, overwrites=0, any_strides=False, failure=failure, workspace=workspace
    )


def _qr(factors: Callable[[int, int], tuple[Layout, ...]], workspace: Callable[[Shape], int]) -> Operation:
    return _factorization(factors, workspace, 1)


def _eigh(factors: Callable[[int, int], tuple[Layout, ...]], workspace: Callable[[Shape], int]) -> Operation:
    return _factorization(factors, workspace, 2, _UNCONVERGED)


def _svd(factors: Callable[..., tuple[Layout, ...]], workspace: Callable[..., int]) -> Operation:
    return _factorization(factors, workspace, 3, _UNCONVERGED)


# These mean what NumPy's functions of the same names do.
_UNARY = (
    *("negative", "absolute", "sign", "sqrt", "floor", "rint"),
    *("exp", "expm1", "log", "log1p", "tanh"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan"),
)
_BINARY = (
    *("add", "subtract", "multiply", "divide", "minimum", "maximum", "copysign"),
    *("less", "less_equal", "equal", "not_equal"),
    *("power", "arctan2", "hypot", "fmod"),
)
_SINGULAR = "a matrix is singular"
_INDEFINITE = "a matrix is not positive definite"
_UNCONVERGED = "an iteration did not converge"

OPERATIONS: dict[str, Operation] = {
    **dict.fromkeys(("copy", *_UNARY), _elementwise(1)),
    **dict.fromkeys(_BINARY, _elementwise(2)),
    "where": _elementwise(3),
    # (mask, x) -> x, but NaN and a failure wherever the mask is set
    "singular_where": _elementwise(2, _SINGULAR),
    # `norm` is the Euclidean length, and leaves the range of floats only if that does.
    **dict.fromkeys(
        ("sum", "prod", "max", "min", "norm"), Operation(Kind.REDUCTION, lambda a: (_rows(a[:-1]),))
    ),
    "matmul": _product(),
    # (a, b, c) -> c + a @ b, and c - a @ b
    "matmul_add": _product(2),
    "matmul_subtract": _product(2),
    # (a, b, c, alpha, beta) -> alpha * a @ b + beta * c, where c counts for nothing if beta is 0
    "gemm": _product(2),
    # a -> l, from the lower triangle
    "cholesky": Operation(Kind.MATRIX, lambda a: (_rows(a),), overwrites=0, failure=_INDEFINITE),
    # (a, b) -> x, reading one triangle of a. b is a matrix.
    "solve_lower": _substitution(_SINGULAR),
    "solve_upper": _substitution(_SINGULAR),
    "solve_unit_lower": _substitution(None),
    "solve_unit_upper": _substitution(None),
    # a -> (lu, pivots) as SciPy's lu_factor. A zero pivot stays on the diagonal, and is no failure.
    "lu": Operation(
        Kind.MATRIX,
        lambda a: (_columns(a), _rows((min(a),))),
        overwrites=0,
        any_strides=False,
        workspace=workspace.lu,
    ),
    # (pivots, b) -> b, with row i and row pivots[i] exchanged for each i in turn
    "swap_rows": _substitution(None),
    # See tenure.compiler.ir.factorizations.
    "qr": _qr(lambda m, n: (_columns((m, min(m, n))), _rows((min(m, n), n))), workspace.qr),
    "qr_complete": _qr(lambda m, n: (_columns((m, m)), _rows((m, n))), workspace.qr_complete),
    "qr_r": _qr(lambda m, n: (_rows((min(m, n), n)),), workspace.qr),
    "eigh": _eigh(lambda m, n: (_rows((n,)), _columns((n, n))), workspace.eigh),
    "eigvalsh": _eigh(lambda m, n: (_rows((n,)),), workspace.eigvalsh),
    "svd": _svd(lambda m, n: (_columns((m, n)), _rows((n,)), _columns((n, n))), workspace.svd),
    "svd_full": _svd(lambda m, n: (_columns((m, m)), _rows((n,)), _columns((n, n))), workspace.svd_full),
    "svdvals": _svd(lambda m, n: (_rows((n,)),), workspace.svdvals),
    "least_squares": _svd(
        lambda m, n, b, cutoff: (_columns(b), _columns((n, n)), _rows((n, b[1])), _rows((n,))),
        workspace.least_squares,
    ),
}

# What `info` holds for a system, by the first way in which it failed.
STATUS: dict[str | None, int] = {_SINGULAR: 1, _INDEFINITE: 2, _UNCONVERGED: 3}


def apply(operation: str, *inputs: View) -> tuple[View, ...]:
    """The results of an operation from the table."""
    return Node(operation, inputs, OPERATIONS[operation].results(*(view.shape for view in inputs))).views()


def elementwise(operation: str, *inputs: View) -> View:
    shape = inputs[0].shape
    if any(view.shape != shape for view in inputs):
        shape = np.broadcast_shapes(*(view.shape for view in inputs))
    return apply(operation, *(view.broadcast_to(shape) for view in inputs))[0]


def reduce(operation: str, view: View, axes: Iterable[int]) -> View:
    """Reduce over the axes, which count from 0, and drop them."""
    dropped = sorted(axes)
    kept = [axis for axis in range(len(view.shape)) if axis not in dropped]
    outer, (inner,) = view.layout.transposed(kept), coalesce([view.layout.transposed(dropped)])
    if inner.size == 0:
        return constant(operation == "prod").broadcast_to(outer.shape)
    view = View(view.value, Layout(outer.shape + inner.shape, outer.strides + inner.strides, outer.offset))
    if operation == "norm" and not inner.shape:
        return elementwise("absolute", view)
    for _ in inner.shape:
        (view,) = apply(operation, view)
    return view


def argument(shape: Shape) -> Node:
    """An input of the graph."""
    return Node("argument", (), (_rows(shape),))


def constant(value: ArrayLike) -> View:
    array = np.array(value, dtype=np.float64, order="C")
    return Node("constant", (), (_rows(array.shape),), array).views()[0]


def assemble(shape: Shape, pieces: Sequence[tuple[Layout, View]]) -> View:
    """A row-major array made of pieces, each a place in it and a view of that place's shape.

    The pieces must fill the array. Either they are disjoint, or the first fills it and the rest go on top.
    """
    places, sources = tuple(place for place, _ in pieces), tuple(source for _, source in pieces)
    return Node("assemble", sources, (_rows(shape),), places).views()[0]


class Loop:
    """Builds a scan out of three kinds of node: a `loop`, its `slice`s and its `end`.

    The body is not marked. It is whatever depends on the carry or on a slice, so it may use any
    outer value, and what does not change from step to step is computed once.
    """

    def __init__(self, initial: Sequence[View], length: int, *, reverse: bool = False) -> None:
        # The last result is empty. It ties the slices and the end to their loop.
        results = (*(_rows(view.shape) for view in initial), _rows((0,)))
        *carry, self._token = Node("loop", tuple(initial), results, (length, reverse)).views()
        self.carry = tuple(carry)
        self._length = length

    def slice(self, xs: View) -> View:
        """What this step sees of an array whose first axis is time."""
        return slice_of(self._token, xs)

    def end(self, carry: Sequence[View], ys: Sequence[View]) -> tuple[tuple[View, ...], tuple[View, ...]]:
        """Given one step's new carry and outputs, the last carry and the outputs stacked over time."""
        shapes = [view.shape for view in carry] + [(self._length, *view.shape) for view in ys]
        results = Node("end", (*carry, *ys, self._token), tuple(map(_rows, shapes))).views()
        return results[: len(carry)], results[len(carry) :]


def slice_of(token: View, xs: View) -> View:
    return Node("slice", (xs, token), (_rows(xs.shape[1:]),)).views()[0]


def loop_of(node: Node) -> Node:
    """The `loop` that a `slice` or an `end` belongs to."""
    return node.inputs[-1].value.node


def is_stack(value: Value) -> bool:
    """Whether the value is one of a scan's ys."""
    return value.node.operation == "end" and value.result >= len(loop_of(value.node).inputs)
