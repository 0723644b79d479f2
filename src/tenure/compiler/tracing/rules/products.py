"""Matrix products, and the contractions that reduce to them."""

from __future__ import annotations

import math
import string
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tenure.compiler.ir import building
from tenure.compiler.tracing.array import (
    BOOL,
    Traced,
    asarray,
    common_dtype,
    copy,
    from_view,
    rearranged,
    view_of,
)
from tenure.compiler.tracing.control.loops import mapped
from tenure.compiler.tracing.dispatch import RULES, Rule, rule
from tenure.compiler.tracing.rules.elementwise import cast

_Term = tuple[Any, str]  # An operand of einsum, and a letter for each axis.


def _matrix_product(a: Traced, b: Traced) -> Any:
    dtype = common_dtype((a, b))
    if not a.size or not b.size:
        return asarray(np.zeros((a.shape[0], b.shape[1]), dtype))
    (view,) = building.apply("matmul", view_of(a), view_of(b))
    return from_view(view) > 0 if dtype == BOOL else from_view(view, dtype)


@rule(".matmul", ".linalg.matmul")
def matmul(a: Any, b: Any) -> Any:
    a, b = asarray(a), asarray(b)
    if not a.ndim or not b.ndim:
        raise ValueError("an operand is a scalar; write * to scale")
    if a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
        raise ValueError(f"the inner sizes of shapes {a.shape} and {b.shape} differ")
    product = mapped(_matrix_product, (2, 2), a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b)
    if b.ndim == 1:
        return product[0, 0] if product.ndim == 2 and a.ndim == 1 else product[..., 0]
    return product[..., 0, :] if a.ndim == 1 else product


@rule(".dot", ".ndarray.dot")
def _dot(a: Any, b: Any) -> Any:
    a, b = asarray(a), asarray(b)
    if not a.ndim or not b.ndim:
        return a * b
    return matmul(a, b) if b.ndim <= 2 else _tensordot(a, b, (-1, -2))


@rule(".tensordot", ".linalg.tensordot")
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = asarray(a), asarray(b)
    left, right = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    left, right = normalize_axis_tuple(left, a.ndim), normalize_axis_tuple(right, b.ndim)
    summed = [a.shape[axis] for axis in left]
    if summed != [b.shape[axis] for axis in right]:
        raise ValueError(f"axes {left} of shape {a.shape} do not match axes {right} of shape {b.shape}")
    a = a.transpose([*(axis for axis in range(a.ndim) if axis not in left), *left])
    b = b.transpose([*right, *(axis for axis in range(b.ndim) if axis not in right)])
    rows, columns, inner = a.shape[: a.ndim - len(left)], b.shape[len(right) :], math.prod(summed)
    product = a.reshape(math.prod(rows), inner) @ b.reshape(inner, math.prod(columns))
    return product.reshape(rows + columns)[()]


@rule(".inner")
def _inner(a: Any, b: Any) -> Any:
    a, b = asarray(a), asarray(b)
    return _tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


def _with_last(vectors: Any, axis: int) -> Any:
    return rearranged(asarray(vectors), lambda window: np.moveaxis(window, axis, -1))


@rule(".vecdot", ".linalg.vecdot")
def vecdot(x1: Any, x2: Any, *, axis: int = -1) -> Any:
    x1, x2 = _with_last(x1, axis), _with_last(x2, axis)
    if x1.shape[-1] != x2.shape[-1]:
        raise ValueError(f"the vectors have lengths {x1.shape[-1]} and {x2.shape[-1]}")
    if x1.ndim == x2.ndim == 1:
        return matmul(x1, x2)
    return cast((x1 * x2).sum(-1), common_dtype((asarray(x1), asarray(x2))))


@rule(".cross", ".linalg.cross")
def _cross(a: Any, b: Any, *, axis: int = -1) -> Any:
    a, b = _with_last(a, axis), _with_last(b, axis)
    if not {a.shape[-1], b.shape[-1]} <= {2, 3}:
        raise ValueError(f"the vectors have lengths {a.shape[-1]} and {b.shape[-1]}, which must be 2 or 3")
    u, v = ([x[..., i] if i < x.shape[-1] else 0 for i in range(3)] for x in (a, b))
    parts = [u[i] * v[j] - u[j] * v[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return parts[2] if a.shape[-1] == b.shape[-1] == 2 else np.stack(parts, axis)


@rule(".kron")
def _kron(a: Any, b: Any) -> Any:
    a, b = asarray(a), asarray(b)
    rank = max(a.ndim, b.ndim)
    left, right = ((1,) * (rank - x.ndim) + x.shape for x in (a, b))
    product = a.reshape([n for m in left for n in (m, 1)]) * b.reshape([n for m in right for n in (1, m)])
    return product.reshape([m * n for m, n in zip(left, right, strict=True)])


@rule(".linalg.multi_dot")
def _multi_dot(arrays: Any) -> Any:
    chain = list(map(asarray, arrays))
    if len(chain) < 2:
        raise ValueError("it needs at least two arrays")
    rows = [1 if chain[0].ndim == 1 else len(chain[0]), *map(len, chain[1:])]
    sizes = [*rows, 1 if chain[-1].ndim == 1 else chain[-1].shape[1]]
    best = {
        (i, i + 1): (0, i) for i in range(len(chain))
    }  # For each part of the chain: its cost and its cut.
    for width in range(2, len(chain) + 1):
        for i in range(len(chain) - width + 1):
            k = i + width
            costs = (
                (best[i, j][0] + best[j, k][0] + sizes[i] * sizes[j] * sizes[k], j) for j in range(i + 1, k)
            )
            best[i, k] = min(costs)

    def product(i: int, k: int) -> Any:
        return chain[i] if k == i + 1 else np.dot(product(i, best[i, k][1]), product(best[i, k][1], k))

    return product(0, len(chain))


@rule(".einsum")
def _einsum(subscripts: Any, *operands: Any, optimize: Any = False, dtype: Any = None) -> Any:
    if not isinstance(subscripts, str):
        items = (subscripts, *operands)  # Each operand, then its axes; and perhaps the result's axes.
        arrow = f"->{_letters(items[-1])}" if len(items) % 2 else ""
        subscripts, operands = ",".join(map(_letters, items[1::2])) + arrow, items[:-1:2]
    arrays = [cast(operand, dtype) for operand in operands]
    inputs, output = _parse(subscripts, arrays)
    terms = [_diagonals(array, letters) for array, letters in zip(arrays, inputs, strict=True)]
    sizes: dict[str, int] = {}
    for array, letters in terms:
        for letter, n in zip(letters, array.shape, strict=True):
            if sizes.setdefault(letter, n) == 1:
                sizes[letter] = n
            elif n not in (1, sizes[letter]):
                raise ValueError(f"subscript {letter!r} has sizes {sizes[letter]} and {n}")
    terms = [(np.broadcast_to(a, [sizes[letter] for letter in letters]), letters) for a, letters in terms]

    def cost(pair: tuple[int, int]) -> int:
        return math.prod(sizes[letter] for letter in set(terms[pair[0]][1] + terms[pair[1]][1]))

    while len(terms) > 1:
        i, j = min(((i, j) for j in range(len(terms)) for i in range(j)), key=cost)
        right, left = terms.pop(j), terms.pop(i)
        terms.insert(i, _contract(left, right, output + "".join(letters for _, letters in terms)))
    result = cast(_arranged(_summed(terms[0], output), output), common_dtype(arrays))
    if len(arrays) == 1 and result.storage is arrays[0].storage and result.ndim:
        # NumPy gives a view here, which people write through to reach a diagonal.
        return Traced(result.storage, np.einsum(subscripts, arrays[0].window))
    return copy(result)


def _letters(axes: Any) -> str:
    alphabet = string.ascii_uppercase + string.ascii_lowercase
    return "".join("..." if axis is ... else alphabet[axis] for axis in axes)


def _parse(subscripts: str, arrays: Sequence[Traced]) -> tuple[list[str], str]:
    """The letters of each operand and of the result, with each ellipsis spelt out."""
    np.einsum(subscripts, *(np.zeros((1,) * array.ndim) for array in arrays))  # NumPy checks the syntax.
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)
    terms = left.split(",")
    ranks = [array.ndim - len(term.replace("...", "")) for array, term in zip(arrays, terms, strict=True)]
    dots = spare[: max(ranks)]
    if not arrow:
        right = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    inputs = [term.replace("...", dots[len(dots) - rank :]) for term, rank in zip(terms, ranks, strict=True)]
    return inputs, right.replace("...", dots)


def _diagonals(array: Any, letters: str) -> _Term:
    for letter in letters:
        while letters.count(letter) > 1:
            i, j = letters.index(letter), letters.rindex(letter)
            if array.shape[i] != array.shape[j]:
                raise ValueError(f"subscript {letter!r} has sizes {array.shape[i]} and {array.shape[j]}")
            array, letters = (
                array.diagonal(0, i, j),
                letters[:i] + letters[i + 1 : j] + letters[j + 1 :] + letter,
            )
    return array, letters


def _summed(term: _Term, needed: str) -> _Term:
    array, letters = term
    axes = tuple(axis for axis, letter in enumerate(letters) if letter not in needed)
    return asarray(array.sum(axes)) if axes else array, "".join(c for c in letters if c in needed)


def _arranged(term: _Term, order: str) -> Any:
    """The operand with an axis for each letter of `order`, of length 1 where it has none."""
    array, letters = term
    array = array.transpose([letters.index(letter) for letter in order if letter in letters])
    return array[*(slice(None) if letter in letters else None for letter in order), ...]


def _contract(left: _Term, right: _Term, needed: str) -> _Term:
    left, right = _summed(left, needed + right[1]), _summed(right, needed + left[1])
    shared = [letter for letter in left[1] if letter in right[1]]
    letters = left[1] + "".join(letter for letter in right[1] if letter not in shared)
    if not shared or any(letter in needed for letter in shared):
        return _summed((asarray(_arranged(left, letters) * _arranged(right, letters)), letters), needed)
    axes = [[term[1].index(letter) for letter in shared] for term in (left, right)]
    return asarray(_tensordot(left[0], right[0], axes)), "".join(c for c in letters if c not in shared)


def _outer(ufunc: np.ufunc) -> Rule:
    return lambda a, b: ufunc(asarray(a)[..., *(None,) * asarray(b).ndim], b)


_RULES: dict[str, Rule] = {
    **{f"{f.__name__}.outer": _outer(f) for f in (np.add, np.subtract, np.multiply, np.divide, np.power)},
    **{f"{f.__name__}.outer": _outer(f) for f in (np.minimum, np.maximum, np.hypot)},
    **dict.fromkeys(
        ("outer", "linalg.outer"), lambda a, b: np.ravel(asarray(a))[:, None] * asarray(b).ravel()
    ),
    "vdot": lambda a, b: matmul(asarray(a).ravel(), asarray(b).ravel()),
    "matvec": lambda a, b: matmul(a, asarray(b)[..., None])[..., 0],
    "vecmat": lambda a, b: matmul(asarray(a)[..., None, :], b)[..., 0, :],
}
RULES.update({f"numpy.{name}": trace for name, trace in _RULES.items()})
