"""SciPy's result objects, with traced arrays in them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from tenure.compiler.solvers.marquardt import Fit, Stop
from tenure.compiler.tracing.array import INT, asarray
from tenure.compiler.tracing.session import refuse


class _Message:
    """Stands for the words in which SciPy says why it stopped. They can be shown, but not tested."""

    def __repr__(self) -> str:
        return "the reason differs by system, and the solver's status tells it"

    def _refuse(self, *_: object) -> NoReturn:
        raise refuse("a solver's message differs by system", "test its success, converged or status")

    __eq__ = __contains__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(str, name):
            raise AttributeError(name)
        self._refuse()


MESSAGE = _Message()  # There is only one, so that the results of two branches can be merged.


def result(arrays: Mapping[str, Any], **others: Any) -> Any:
    """An `OptimizeResult`. The `others` are attributes but no items, so a compiled function can return it."""
    from scipy.optimize import OptimizeResult

    made = OptimizeResult(arrays)
    vars(made).update(others)
    return made


def minpack_status(fit: Fit) -> Any:
    """The number that SciPy's method `lm` gives for the reason to stop."""
    reasons = [fit.stop == Stop.COST, fit.stop == Stop.STEP, fit.stop > Stop.LIMIT]
    return np.select(reasons, [1, 2, 4], 5)


def integer(value: Any) -> Any:
    return asarray(value).astype(INT)
