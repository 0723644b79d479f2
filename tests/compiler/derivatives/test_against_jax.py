"""Whole programs on the engines, against JAX."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tenure as tn
from benchmarks.derivatives import by_library, cart_pole, likelihood
from tests.compiler.derivatives.differences import normal
from tests.compiler.tracing.oracle import leaves


@pytest.fixture(autouse=True)
def doubles():
    with jax.enable_x64():
        yield


def agree(ours, theirs, *batches, engine="auto", dtype=np.float64):
    signature = ",".join(f"({','.join(map(str, batch.shape[1:]))})" for batch in batches)
    found = tn.compile(signature, engine=engine, dtype=dtype)(ours)(*batches)
    expected = jax.jit(jax.vmap(theirs))(*batches)
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    for a, b in zip(leaves(found), leaves(expected), strict=True):
        assert np.isfinite(b).all() and a.shape == b.shape
        np.testing.assert_allclose(a, b, rtol=0, atol=1e3 * np.finfo(dtype).eps * (1 + abs(b).max()))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("engine", ["auto", "interpreted"])
def test_cart_pole(engine, dtype):
    ours, theirs = tn.jacobian(partial(cart_pole, np), (0, 1)), jax.jacobian(partial(cart_pole, jnp), (0, 1))
    agree(ours, theirs, *normal((19, 4), (19, 1)), engine=engine, dtype=dtype)


@pytest.mark.parametrize(("engine", "steps"), [("auto", 200), ("interpreted", 101)])
def test_kalman_likelihood(engine, steps):
    ours = tn.value_and_grad(partial(likelihood, np, tn.scan, by_library), (0, 1))
    theirs = jax.value_and_grad(partial(likelihood, jnp, jax.lax.scan, by_library), (0, 1))
    agree(ours, theirs, *normal((9, 6), (9, steps, 2)), engine=engine)


def test_hessian_of_a_gaussian_process():
    def evidence(xp, scale, noise, t):
        covariance = xp.exp(-((scale * (t - t[:, None])) ** 2)) + (noise**2 + 0.1) * xp.eye(5)
        root = xp.linalg.cholesky(covariance)
        return xp.log(xp.diagonal(root)).sum() + xp.sin(t) @ xp.linalg.solve(covariance, xp.sin(t)) / 2

    ours, theirs = tn.hessian(partial(evidence, np), (0, 1)), jax.hessian(partial(evidence, jnp), (0, 1))
    agree(ours, theirs, *normal(7, 7, (7, 5)))


def test_branches_and_loops():
    def function(xp, lax, x):
        def step(c, v):
            return lax.cond(v > 0, lambda: c + xp.sqrt(v), lambda: c * xp.cos(v)), c

        last, ys = lax.scan(step, x[0], x)
        return lax.while_loop(lambda s: abs(s) > 0.1, lambda s: s * xp.tanh(x[1]) / 2, last) + ys.sum()

    for derivative in (tn.jacobian, tn.grad):
        agree(
            derivative(partial(function, np, tn)),
            jax.jacfwd(partial(function, jnp, jax.lax)),
            *normal((11, 6)),
        )


@pytest.mark.parametrize("derivative", ["jacobian", "hessian"])
def test_kinks_and_zeros(derivative):
    def function(xp, x):
        zero, one, two = x
        return xp.array(
            [
                *(
                    abs(zero),
                    xp.maximum(zero, 0),
                    xp.minimum(one, two - 1),
                    xp.clip(one, 0, 1),
                    xp.sign(zero),
                ),
                *(zero**2, zero**2.5, zero**0, xp.prod(x), xp.max(x * x - two * x), xp.sinc(zero)),
                *(xp.arctan2(zero, one), xp.logaddexp(one, two - 1), xp.arcsinh(zero), one**zero),
            ]
        )

    ours, theirs = (
        getattr(tn, derivative)(partial(function, np)),
        getattr(jax, derivative)(partial(function, jnp)),
    )
    agree(ours, theirs, np.array([[0.0, 1, 2]]))


@pytest.mark.parametrize("n", [2, 3, 5])
def test_determinants_of_singular_and_regular_matrices_in_one_batch(n):
    (matrices,) = normal((3, n, n))
    matrices[1, -1] = matrices[1, 0]
    matrices[2, -1] = 0
    agree(tn.grad(np.linalg.det), jax.grad(jnp.linalg.det), matrices)


@pytest.mark.parametrize("derivative", [tn.grad, tn.value_and_grad])
def test_scratch_grows_as_the_root_of_a_scans_length(derivative):
    gradient = tn.compile("(6),(t,2)", engine="interpreted")(
        derivative(partial(likelihood, np, tn.scan, by_library))
    )
    short, long = (
        gradient.explain(np.zeros((8, 6)), np.zeros((8, t, 2))).scratch_bytes for t in (101, 10_007)
    )
    assert long <= 10 * short
