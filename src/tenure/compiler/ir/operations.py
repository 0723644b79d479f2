"""The operations of the graph, and the types of their inputs and results.

Those in `OPERATIONS` compute. The others give the graph its structure:

| operation   | inputs                    | regions           | detail                    |
|-------------|---------------------------|-------------------|---------------------------|
| `argument`  |                           |                   |                           |
| `constant`  |                           |                   | the numbers, in float64   |
| `convert`   | numbers that stay exact   |                   |                           |
| `assemble`  | pieces                    |                   | the place of each piece   |
| `composite` | operands, captures        | its decomposition | its name, such as "solve" |
| `scan`      | carry, xs, captures       | step              | `Scan`                    |
| `while`     | carry, captures           | body              | `While`                   |
| `cond`      | predicate, captures       | if true, if false |                           |
| `fail`      | predicate                 |                   | `Raise`                   |
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from tenure.compiler.ir.graph import BOOL, INT32, INT64, DType, Type
from tenure.compiler.ir.layout import Shape


class Kind(Enum):
    ELEMENTWISE = auto()  # The inputs have the result's shape, of any rank.
    REDUCTION = auto()  # Over the last axis of the one input, which is not empty.
    MATRIX = auto()  # No input is empty.


class Failure(IntEnum):
    """What `info` holds for a system, by the first way in which it failed."""

    SINGULAR = 1
    INDEFINITE = 2
    UNCONVERGED = 3
    RAISED = 4
    OUT_OF_RANGE = 5


class Scan(NamedTuple):
    """The step takes the carry, a row of each of the xs and the captures, and gives the carry and the ys."""

    length: int
    reverse: bool
    carries: int
    xs: int


class While(NamedTuple):
    """The body runs while the first of the carry, which is one mask, is set, and at most `limit` times."""

    carries: int
    limit: int


class Raise(NamedTuple):
    """A system whose predicate is set stops there, and all its results are NaN.

    The node has no results, and no pass may drop it or move it out of its region.
    """

    status: Failure
    kinds: tuple[type[BaseException], ...]  # The call's exception derives from each of these.
    message: str


@dataclass(frozen=True)
class Operation:
    """The signature has a letter for the dtype of each input and result.

    They are f for the float type, b for a mask, i for int32, and n for a dtype that those inputs share.
    N is like n, but counts masks as integers.
    """

    kind: Kind
    signature: str
    shapes: Callable[..., tuple[Shape, ...]]
    failure: Failure | None = None

    @property
    def arity(self) -> int:
        return self.signature.index(">")

    def typed(self, inputs: Sequence[Type], floats: DType) -> tuple[list[DType], tuple[Type, ...]]:
        """The dtypes that these inputs must be converted to, and the types of the results."""
        takes, gives = self.signature.split(">")
        dtypes = {"f": floats, "b": BOOL, "i": INT32}
        if "n" in takes:
            shared = {type.dtype for type, letter in zip(inputs, takes, strict=True) if letter == "n"}
            dtypes["n"] = shared.pop() if len(shared) == 1 else floats if floats in shared else INT64
        if "N" in takes:
            shared = {type.dtype for type in inputs}
            dtypes["N"] = floats if floats in shared else INT32 if shared == {INT32} else INT64
        shapes = self.shapes(*(type.shape for type in inputs))
        results = tuple(Type(shape, dtypes[letter]) for shape, letter in zip(shapes, gives, strict=True))
        return [dtypes[letter] for letter in takes], results


def _elementwise(signature: str, *names: str) -> dict[str, Operation]:
    return dict.fromkeys(names, Operation(Kind.ELEMENTWISE, signature, lambda a, *_: (a,)))


def _reduction(signature: str, *names: str) -> dict[str, Operation]:
    return dict.fromkeys(names, Operation(Kind.REDUCTION, signature, lambda a: (a[:-1],)))


def _substitution(failure: Failure | None, signature: str = "ff>f") -> Operation:
    return Operation(Kind.MATRIX, signature, lambda a, b: (b,), failure)


def _factors(count: int, shapes: Callable[..., tuple[Shape, ...]], iterates: bool = False) -> Operation:
    """`shapes` takes the matrix's m and n, and k, which is the lesser of the two."""
    failure = Failure.UNCONVERGED if iterates else None
    return Operation(Kind.MATRIX, "f>" + "f" * count, lambda a: shapes(*a, min(a)), failure)


OPERATIONS: dict[str, Operation] = {
    # These mean what NumPy's functions of the same names do.
    **_elementwise("n>n", "copy", "absolute", "sign", "floor", "rint"),
    **_elementwise("N>N", "negative"),
    **_elementwise("f>f", "sqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p"),
    **_elementwise("f>f", "sin", "cos", "tan", "tanh", "arcsin", "arccos", "arctan"),
    **_elementwise("nn>n", "minimum", "maximum"),
    **_elementwise("NN>N", "add", "subtract", "multiply"),
    **_elementwise("ff>f", "divide", "copysign", "power", "arctan2", "hypot", "fmod"),
    **_elementwise("nn>b", "less", "less_equal", "equal", "not_equal"),
    **_elementwise("bnn>n", "where"),
    **_reduction("N>N", "sum", "prod"),
    **_reduction("n>n", "max", "min"),
    # The Euclidean length and the product, which leave the range of floats only if the result does.
    **_reduction("f>f", "norm", "scaled_prod"),
    # (mask, x) -> x, but NaN and a failure wherever the mask is set
    "singular_where": Operation(Kind.ELEMENTWISE, "bn>n", lambda a, _: (a,), Failure.SINGULAR),
    # (table, indices) -> table[indices], for a matrix and a vector. An index that is no row's is clipped
    # into range, and NaN counts as 0, so nothing outside the table is ever touched.
    "take": Operation(Kind.MATRIX, "nf>n", lambda table, indices: ((*indices, table[1]),)),
    # (table, indices, rows) -> the table after `table[i] = row`, or `+=`, for each index in turn
    "put": Operation(Kind.MATRIX, "nfn>n", lambda table, *_: (table,)),
    "put_add": Operation(Kind.MATRIX, "NfN>N", lambda table, *_: (table,)),
    "matmul": Operation(Kind.MATRIX, "NN>N", lambda a, b: ((a[0], b[1]),)),
    # (a, b, c, alpha, beta) -> alpha * a @ b + beta * c, where c counts for nothing if beta is 0
    "gemm": Operation(Kind.MATRIX, "fffff>f", lambda a, b, *_: ((a[0], b[1]),)),
    # a -> l, from the lower triangle
    "cholesky": Operation(Kind.MATRIX, "f>f", lambda a: (a,), Failure.INDEFINITE),
    # (a, b) -> x, reading one triangle of a. b is a matrix.
    "solve_lower": _substitution(Failure.SINGULAR),
    "solve_upper": _substitution(Failure.SINGULAR),
    "solve_unit_lower": _substitution(None),
    "solve_unit_upper": _substitution(None),
    # a -> (lu, pivots) as SciPy's lu_factor. A zero pivot stays on the diagonal, and is no failure.
    "lu": Operation(Kind.MATRIX, "f>fi", lambda a: (a, (min(a),))),
    # (pivots, b) -> b, with row i and row pivots[i] exchanged for each i in turn
    "swap_rows": _substitution(None, "nf>f"),
    # a -> (q, r), with LAPACK's signs, or r alone
    "qr": _factors(2, lambda m, n, k: ((m, k), (k, n))),
    "qr_complete": _factors(2, lambda m, n, k: ((m, m), (m, n))),
    "qr_r": _factors(1, lambda m, n, k: ((k, n),)),
    # a -> (w, v), ascending and from the lower triangle, or w alone
    "eigh": _factors(2, lambda m, n, k: ((n,), (n, n)), iterates=True),
    "eigvalsh": _factors(1, lambda m, n, k: ((n,),), iterates=True),
    # a -> (u, s, v), descending, or s alone. The matrix is no wider than tall.
    "svd": _factors(3, lambda m, n, k: ((m, n), (n,), (n, n)), iterates=True),
    "svd_full": _factors(3, lambda m, n, k: ((m, m), (n,), (n, n)), iterates=True),
    "svdvals": _factors(1, lambda m, n, k: ((n,),), iterates=True),
    # (a, b, cutoff) -> (x, s): the shortest x that minimises |a x - b|, where the singular values s of a
    # count as zero up to `cutoff` times the largest. The matrix is no wider than tall.
    "least_squares": Operation(
        Kind.MATRIX, "fff>ff", lambda a, b, _: ((a[1], b[1]), (a[1],)), Failure.UNCONVERGED
    ),
}
