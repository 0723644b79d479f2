"""Fails single systems, where the plain function would raise."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenure.compiler.ir import building
from tenure.compiler.ir.operations import Failure, Raise
from tenure.compiler.tracing.array import asarray, is_constant, view_of
from tenure.compiler.tracing.session import current, located


def fail_where(mask: Any, status: Failure, message: str, *kinds: type[BaseException]) -> None:
    """Stop each system that has an element of the mask set. Its exception will derive from the `kinds`."""
    fails = asarray(np.any(mask))
    if not is_constant(fails) or fails:
        building.fail(view_of(fails), Raise(status, kinds, located(message)))


def fail_if_unfinished(live: Any) -> None:
    """Stop each system whose loop has not ended by itself."""
    problem = f"a loop has not ended after max_iterations={current().max_iterations} iterations"
    fail_where(live, Failure.UNCONVERGED, problem, np.linalg.LinAlgError)
