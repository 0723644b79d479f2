"""Convolutions, integrals, distances, `where=` and the queries of `np.ma`, against the plain functions."""

import numpy as np
import pytest
from scipy import integrate, sparse, special
from scipy.spatial import distance

import tenure as tn
from tests.compiler.tracing.oracle import assert_agrees, check, compiled, draw, module

METRICS = "braycurtis canberra chebyshev cityblock correlation cosine euclidean hamming minkowski sqeuclidean"


def written(expression):
    names = {"d": distance, "integrate": integrate, "sparse": sparse, "special": special}
    return module("user", f"f = lambda u, v, m: ({expression})", **names).f


@pytest.mark.parametrize(
    "expression",
    [
        "np.divide(u, v, out=np.zeros(3), where=v > 0), np.log(m, where=m > 0, out=np.ones_like(m))",
        "np.where(u > 0, np.sqrt(u, where=u > 0, out=None), 0), np.add(1, 2, out=v.copy(), where=u > 0)",
        "np.exp(u, m.copy(), where=[True, False, True]), np.negative(u, where=True)",
        "np.trapezoid(u), np.trapezoid(m, u), np.trapezoid(m, m**2, axis=0), integrate.trapezoid(u, dx=v[0])",
        "integrate.cumulative_trapezoid(m, u), integrate.cumulative_trapezoid(m, axis=0, initial=0)",
        "np.gradient(m), np.gradient(m, u, axis=1), np.gradient(m, m[:, 0], v[0], edge_order=2)",
        "np.unwrap(9 * m, axis=0), np.unwrap(9 * u, period=4), special.log_softmax(m, 1)",
        "d.minkowski(u, v, 3, m[0] ** 2), d.seuclidean(u, v, m[0] ** 2), d.mahalanobis(u, v, m.T @ m)",
        "d.cdist(m, [u, v], 'mahalanobis'), d.pdist(m, 'seuclidean'), d.cdist(m, m, lambda a, b: a @ b)",
        "d.squareform(d.pdist(m)), d.squareform(d.cdist(m, m)), d.cdist(m, np.eye(3), 'minkowski', p=1)",
        "np.ma.getmaskarray(u), np.ma.getmask(u), np.ma.is_masked(u), np.ma.isMaskedArray(u), np.ma.count(m)",
        "np.ma.getdata(u), np.ma.filled(u, 0), np.ma.count_masked(m, 0), sparse.issparse(m)",
        "np.ma.getmask(np.ma.asarray(u)), np.ma.atleast_2d(u) / v, np.ma.array([u[0], 1], mask=False) + 1",
    ],
)
def test_it_matches_the_plain_function(expression):
    check(written(expression), (3,), (3,), (5, 3))


@pytest.mark.parametrize("name", METRICS.split())
def test_distances(name):
    expression = (
        f"d.{name}(u, v), d.{name}(u, v, w=m[0] ** 2), d.cdist(m, [u, v], '{name}'), d.pdist(m, '{name}')"
    )
    check(written(expression), (3,), (3,), (5, 3))


@pytest.mark.parametrize(("n", "m"), [(1, 1), (6, 3), (5, 4), (2, 5), (4, 6), (3, 4), (4, 4)])
def test_convolutions_keep_nan_local(n, m):
    def function(a, v):
        return [f(a, v, mode) for f in (np.convolve, np.correlate) for mode in ("full", "same", "valid")]

    a, v = draw((n,), (m,))
    a[0, 0] = v[1, -1] = np.nan
    assert_agrees(function, a, v)


def test_what_a_mask_would_hide_is_not_computed_in_silence():
    with pytest.raises(tn.TraceError, match="masks are not traced") as caught:
        tn.compile("(2)")(lambda x: np.log(np.ma.asarray(x)).sum())([[1.0, 2.0], [1.0, -2.0]])
    assert list(caught.value.indices) == [1]
    for function in (lambda x: np.ma.array(x, mask=x > 0), lambda x: np.ma.masked_invalid(x)):
        with pytest.raises(tn.TraceError):
            compiled(function, (2,))(np.ones(2))
