"""Lets `except LinAlgError` take the systems whose matrix is singular or not positive definite.

A kernel's failure cannot be withdrawn. So under such a clause, and only there, the matrix is tested first.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from tenure.compiler.ir import building
from tenure.compiler.tracing.array import Traced, from_view, view_of
from tenure.compiler.tracing.control.failures import take_if_caught

_P = ParamSpec("_P")
_R = TypeVar("_R")
_Factorization = Callable[_P, _R]


def unless_singular(function: _Factorization[_P, _R]) -> _Factorization[_P, _R]:
    return _tested(function, _is_singular, "Singular matrix")


def unless_indefinite(function: _Factorization[_P, _R]) -> _Factorization[_P, _R]:
    return _tested(function, _is_indefinite, "Matrix is not positive definite")


def _tested(
    function: _Factorization[_P, _R], fails: Callable[..., Any], message: str
) -> _Factorization[_P, _R]:
    @functools.wraps(function)
    def trace(*args: _P.args, **options: _P.kwargs) -> _R:
        a: Any = args[0]
        if a.size:
            take_if_caught(lambda: fails(a, **options), np.linalg.LinAlgError(message))
        return function(*args, **options)

    return trace


def _is_singular(a: Traced) -> Any:
    lu = from_view(building.apply("lu", view_of(a))[0])
    return (lu.diagonal() == 0).any()


def _is_indefinite(a: Any, *, upper: bool = False) -> Any:
    """Whether a pivot of the Cholesky factorisation is not positive."""
    a, fails = a.T if upper else a, False
    while len(a) > 1:
        column = a[1:, 0] / np.sqrt(a[0, 0])
        a, fails = a[1:, 1:] - np.outer(column, column), fails | (a[0, 0] <= 0)
    return fails | (a[0, 0] <= 0)
