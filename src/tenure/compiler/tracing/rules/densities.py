"""`scipy.stats.norm` and `scipy.stats.multivariate_normal`, and their frozen forms."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tenure.compiler.ir.operations import Failure
from tenure.compiler.tracing import matrices
from tenure.compiler.tracing.array import asarray, is_constant
from tenure.compiler.tracing.control.failures import fail_where
from tenure.compiler.tracing.counterparts import COUNTERPARTS, Counterpart
from tenure.compiler.tracing.rules.elementwise import cast, where
from tenure.compiler.tracing.rules.error_functions import gaussian, log_ndtr, ndtr, ndtri
from tenure.compiler.tracing.session import refuse

_LOG_TWO_PI = math.log(2 * math.pi)
_NEGLIGIBLE = 1e6 * float(np.finfo(float).eps)  # SciPy takes a variance below this share of the largest as 0.


class Normal(Counterpart):
    public_name = "scipy.stats.norm"

    def __call__(self, loc: Any = 0, scale: Any = 1) -> Frozen:
        return Frozen(self, loc=asarray(loc), scale=asarray(scale))

    def pdf(self, x: Any, loc: Any = 0, scale: Any = 1) -> Any:
        return gaussian(_score(x, loc, scale), -0.5) / math.sqrt(2 * math.pi) / asarray(scale)

    def logpdf(self, x: Any, loc: Any = 0, scale: Any = 1) -> Any:
        return -(_score(x, loc, scale) ** 2 + _LOG_TWO_PI) / 2 - np.log(_spread(scale))

    def cdf(self, x: Any, loc: Any = 0, scale: Any = 1) -> Any:
        return ndtr(_score(x, loc, scale))

    def logcdf(self, x: Any, loc: Any = 0, scale: Any = 1) -> Any:
        return log_ndtr(_score(x, loc, scale))

    def sf(self, x: Any, loc: Any = 0, scale: Any = 1) -> Any:
        return ndtr(-_score(x, loc, scale))

    def logsf(self, x: Any, loc: Any = 0, scale: Any = 1) -> Any:
        return log_ndtr(-_score(x, loc, scale))

    def ppf(self, q: Any, loc: Any = 0, scale: Any = 1) -> Any:
        return asarray(loc) + _spread(scale) * ndtri(q)

    def isf(self, q: Any, loc: Any = 0, scale: Any = 1) -> Any:
        return asarray(loc) - _spread(scale) * ndtri(q)

    def interval(self, confidence: Any, loc: Any = 0, scale: Any = 1) -> Any:
        p = cast(confidence, float)
        fail_where((p < 0) | (p > 1), Failure.RAISED, "a confidence must lie between 0 and 1", ValueError)
        return self.ppf((1 - p) / 2, loc, scale), self.isf((1 - p) / 2, loc, scale)

    def mean(self, loc: Any = 0, scale: Any = 1) -> Any:
        return where(asarray(scale) > 0, loc, np.nan)

    def std(self, loc: Any = 0, scale: Any = 1) -> Any:
        return where(np.isnan(loc), np.nan, _spread(scale))

    def var(self, loc: Any = 0, scale: Any = 1) -> Any:
        return self.std(loc, scale) ** 2

    def entropy(self, loc: Any = 0, scale: Any = 1) -> Any:
        return (1 + _LOG_TWO_PI) / 2 + np.log(self.std(loc, scale))


def _spread(scale: Any) -> Any:
    return asarray(np.where(asarray(scale) > 0, scale, np.nan))


def _score(x: Any, loc: Any, scale: Any) -> Any:
    return (asarray(x) - loc) / _spread(scale)


class MultivariateNormal(Counterpart):
    public_name = "scipy.stats.multivariate_normal"

    def __call__(self, mean: Any = None, cov: Any = 1, allow_singular: bool = False, seed: Any = None) -> Any:
        mean, cov = _parameters(mean, cov)
        frozen = Frozen(self, mean=mean, cov=cov, allow_singular=allow_singular)
        vars(frozen).update(mean=mean, cov=cov, dim=len(mean))
        return frozen

    def logpdf(self, x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Any:
        (mean, cov), x = _parameters(mean, cov), cast(x, float)
        x = x.reshape(-1, 1) if x.ndim == 1 and len(mean) == 1 else x
        gaps = x - mean
        distances, constant, _ = _whitened(gaps.reshape(-1, len(mean)), cov, allow_singular)
        return np.squeeze(-(constant + distances).reshape(gaps.shape[:-1]) / 2)[()]

    def pdf(self, x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Any:
        return np.exp(self.logpdf(x, mean, cov, allow_singular))

    def entropy(self, mean: Any = None, cov: Any = 1, *, allow_singular: bool = False) -> Any:
        mean, cov = _parameters(mean, cov)
        _, constant, rank = _whitened(mean[None], cov, allow_singular)
        return (constant + rank) / 2


def _parameters(mean: Any, cov: Any) -> tuple[Any, Any]:
    if hasattr(cov, "whiten"):
        raise refuse("a scipy.stats.Covariance cannot be traced", "pass its `covariance`")
    cov = cast(1 if cov is None else cov, float)
    mean = cast(np.zeros(len(cov) if cov.ndim == 2 else 1) if mean is None else mean, float)
    n = mean.size
    if n == 1 == cov.size:
        return mean.reshape(1).copy(), cov.reshape(1, 1).copy()
    if mean.ndim != 1 or cov.shape not in ((), (n,), (n, n)):
        raise ValueError(f"a mean of shape {mean.shape} does not fit a covariance of shape {cov.shape}")
    return mean.copy(), cov.copy() if cov.ndim == 2 else np.diag(np.broadcast_to(cov, n))


def _whitened(gaps: Any, cov: Any, allow_singular: bool) -> tuple[Any, Any, Any]:
    """The squared Mahalanobis length of each row, log det(2π cov), and the rank."""
    problem = "a covariance matrix is not positive definite"
    if not allow_singular:
        factor = asarray(np.linalg.cholesky(cov)) if is_constant(cov) else matrices.cholesky(cov)
        pivots = factor.diagonal()
        is_singular = pivots * pivots <= _NEGLIGIBLE * cov.diagonal().max()
        fail_where(is_singular, Failure.INDEFINITE, problem, np.linalg.LinAlgError)
        scores = matrices.solve_triangular(factor, gaps.T, lower=True)
        return (scores * scores).sum(0), len(cov) * _LOG_TWO_PI + 2 * np.log(pivots).sum(), len(cov)
    variances, axes = map(asarray, np.linalg.eigh(cov))
    eps = float(np.finfo(gaps.dtype).eps)
    floor = max(_NEGLIGIBLE, len(cov) * eps) * abs(variances).max()
    fail_where(variances[0] < -floor, Failure.RAISED, problem, ValueError)
    is_flat, squares = variances <= floor, (gaps @ axes) ** 2
    variances = where(is_flat, 1.0, variances)
    # A point outside the span of a singular covariance has no density.
    is_outside = is_flat.any() & (np.sqrt(where(is_flat, squares, 0.0).sum(1)) >= 1e3 * floor)
    distances = where(is_outside, np.inf, where(is_flat, 0.0, squares / variances).sum(1))
    rank = (~is_flat).sum()
    return distances, rank * _LOG_TWO_PI + np.log(variances).sum(), rank


class Frozen(Counterpart):
    """A distribution with its parameters."""

    public_name = "a frozen distribution"

    def __init__(self, family: Counterpart, **parameters: Any) -> None:
        self._family, self._parameters = family, parameters

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return functools.partial(getattr(self._family, name), **self._parameters)


def _frozen_multivariate(read: Callable[[str], Any]) -> Any:
    holder = read("cov_object")
    cov = holder.covariance if type(holder).__name__ == "CovViaPSD" else holder
    return MultivariateNormal()(read("mean"), cov, read("allow_singular"))


COUNTERPARTS.update(
    norm_gen=lambda _: Normal(),
    rv_continuous_frozen=lambda read: Normal()(*read("args"), **read("kwds")),
    multivariate_normal_gen=lambda _: MultivariateNormal(),
    multivariate_normal_frozen=_frozen_multivariate,
)
