"""Runs a graph on one system with NumPy and SciPy. This defines what each operation means."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike, NDArray

from tenure.compiler.ir.graph import Graph, Node, Value, View
from tenure.compiler.ir.operations import OPERATIONS, Failure, Kind

Array = NDArray[Any]


class _StoppedError(Exception):
    """The system has met a `fail`."""


def evaluate(graph: Graph, inputs: Sequence[ArrayLike]) -> tuple[list[Array], int]:
    """The outputs, all in the graph's float type, and the system's first failure or 0."""
    failures: list[Failure] = []
    try:
        with np.errstate(all="ignore"):
            outputs = _run(graph, [np.asarray(x, graph.dtype) for x in inputs], failures)
    except _StoppedError:
        outputs = [np.full(view.shape, np.nan, graph.dtype) for view in graph.outputs]
    return outputs, failures[0] if failures else 0


def _run(graph: Graph, inputs: Sequence[Array], failures: list[Failure]) -> list[Array]:
    values = {Value(node, 0): x for node, x in zip(graph.inputs, inputs, strict=True)}

    def read(view: View) -> Array:
        return np.asarray(np.ravel(values[view.value])[view.layout.positions()])

    for node in graph.nodes:
        results = _results(node, list(map(read, node.inputs)), failures)
        for value, result in zip(node.values(), results, strict=True):
            values[value] = np.asarray(result, graph.dtype).reshape(value.type.shape)
    return list(map(read, graph.outputs))


def _results(node: Node, inputs: list[Array], failures: list[Failure]) -> Sequence[Any]:
    match node.operation:
        case "constant":
            return [node.detail]
        case "convert":
            return inputs
        case "assemble":
            array = np.empty(node.results[0].layout.size)
            for place, piece in zip(node.detail, inputs, strict=True):
                array[place.positions()] = piece
            return [array]
        case "composite":
            return _run(node.regions[0], inputs, failures)
        case "cond":
            return _run(node.regions[0 if inputs[0] else 1], inputs[1:], failures)
        case "scan":
            return _scan(node, inputs, failures)
        case "while":
            return _while(node, inputs, failures)
        case "fail":
            if inputs[0]:
                failures.append(node.detail.status)
                raise _StoppedError
            return []
        case "singular_where":
            failures += [Failure.SINGULAR] * bool(inputs[0].any())
            return [np.where(inputs[0], np.nan, inputs[1])]
    operation = OPERATIONS[node.operation]
    if operation.kind is Kind.ELEMENTWISE:
        return [getattr(np, node.operation)(*inputs)]
    if operation.kind is Kind.REDUCTION:
        return [_REDUCTIONS[node.operation](inputs[0], axis=-1)]
    try:
        results = _MATRICES[node.operation](*inputs)
        return results if isinstance(results, tuple) else [results]
    except (np.linalg.LinAlgError, ValueError):  # Input that is not finite gives NaN, and is no failure.
        read = [_READ.get(node.operation, np.asarray)(inputs[0]), *inputs[1:]]
        if operation.failure and all(np.isfinite(x).all() for x in read):
            failures.append(operation.failure)
        return _nan(node)


def _nan(node: Node) -> list[Array]:
    return [np.full(type.shape, np.nan) for type in node.results]


def _scan(node: Node, inputs: list[Array], failures: list[Failure]) -> list[Array]:
    length, reverse, carries, count = node.detail
    carry, xs, captures = inputs[:carries], inputs[carries : carries + count], inputs[carries + count :]
    stacks = _nan(node)[carries:]
    for time in reversed(range(length)) if reverse else range(length):
        results = _run(node.regions[0], [*carry, *(x[time] for x in xs), *captures], failures)
        carry = results[:carries]
        for stack, y in zip(stacks, results[carries:], strict=True):
            stack[time] = y
    return carry + stacks


def _while(node: Node, inputs: list[Array], failures: list[Failure]) -> list[Array]:
    carries, limit = node.detail
    carry, captures = inputs[:carries], inputs[carries:]
    for _ in range(limit):
        if not carry[0]:
            break
        carry = _run(node.regions[0], carry + captures, failures)
    return carry


def _rows(table: Array, indices: Array) -> Array:
    return np.asarray(np.clip(np.nan_to_num(indices), 0, len(table) - 1), np.int64)


def _put(table: Array, indices: Array, rows: Array, *, add: bool) -> Array:
    table = table.copy()
    for index, row in zip(_rows(table, indices), rows, strict=True):
        table[index] = table[index] + row if add else row
    return table


def _scaled_prod(a: Array, axis: int) -> Any:
    fractions, exponents = np.frexp(a)
    return np.ldexp(fractions.prod(axis), exponents.sum(axis))


def _lu(a: Array) -> tuple[Array, Array]:
    if np.isnan(a).any():
        raise ValueError
    lu, pivots, _ = scipy.linalg.get_lapack_funcs("getrf", [a])(a)
    return lu, pivots


def _cholesky(a: Array) -> Array:
    factor: Array = scipy.linalg.cholesky(np.tril(a), lower=True, check_finite=False)
    if np.isnan(factor).any():
        raise ValueError
    return factor


def _swap_rows(pivots: Array, b: Array) -> Array:
    order = list(range(len(b)))
    for i, pivot in enumerate(pivots):
        j = range(i, len(b)).index(pivot) + i
        order[i], order[j] = order[j], order[i]
    return b[order]


def _svd(a: Array, *, full: bool) -> tuple[Array, Array, Array]:
    u, s, vh = scipy.linalg.svd(a, full)
    return u, s, vh.T


_REDUCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("sum", "prod", "max", "min")},
    "norm": lambda a, axis: np.hypot.reduce(abs(a), axis),
    "scaled_prod": _scaled_prod,
}
_READ: dict[str, Callable[[Array], Array]] = {  # The operations that read one triangle of their matrix.
    **dict.fromkeys(("cholesky", "eigh", "eigvalsh", "solve_lower"), np.tril),
    "solve_upper": np.triu,
}
_substitute = partial(scipy.linalg.solve_triangular, check_finite=False)
_MATRICES: dict[str, Callable[..., Any]] = {
    "take": lambda table, indices: table[_rows(table, indices)],
    "put": partial(_put, add=False),
    "put_add": partial(_put, add=True),
    "matmul": np.matmul,
    "gemm": lambda a, b, c, alpha, beta: alpha * (a @ b) + (beta * c if beta else 0),
    "cholesky": _cholesky,
    "solve_lower": partial(_substitute, lower=True),
    "solve_upper": _substitute,
    "solve_unit_lower": partial(_substitute, lower=True, unit_diagonal=True),
    "solve_unit_upper": partial(_substitute, unit_diagonal=True),
    "lu": _lu,
    "swap_rows": _swap_rows,
    "qr": partial(scipy.linalg.qr, mode="economic"),
    "qr_complete": scipy.linalg.qr,
    "qr_r": lambda a: scipy.linalg.qr(a, mode="economic")[1],
    "eigh": lambda a: scipy.linalg.eigh(np.tril(a)),
    "eigvalsh": lambda a: scipy.linalg.eigvalsh(np.tril(a)),
    "svd": partial(_svd, full=False),
    "svd_full": partial(_svd, full=True),
    "svdvals": scipy.linalg.svdvals,
    "least_squares": lambda a, b, cutoff: scipy.linalg.lstsq(a, b, cutoff)[::3],
}
