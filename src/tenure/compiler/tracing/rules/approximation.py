"""Evaluates the polynomials that approximate special functions."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from tenure.compiler.tracing.session import current

_T = TypeVar("_T")


def by_format(single: _T, double: _T) -> _T:
    """The entry for the program's float type."""
    return single if current().dtype == np.float32 else double


def horner(x: Any, coefficients: Sequence[float]) -> Any:
    """The coefficients start with the constant term."""
    return functools.reduce(lambda value, coefficient: value * x + coefficient, reversed(coefficients))
