"""`check` accepts rounding and shared failures, and names the system where the plain function differs."""

import math

import numpy as np
import pytest
import scipy.optimize

import tenure as tn


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_is_no_difference(dtype):
    @tn.compile("(n,n),(n),()")
    def solve(A, b, k, *, power):
        x = np.linalg.solve(A, b)
        return {"x": x * k**power, "residual": A @ x - b, "sign": b > 0}

    hilbert = (1 / (np.arange(5) + np.arange(1, 6)[:, None])).astype(dtype)
    b = np.random.default_rng(0).normal(size=(4, 5, 5)).astype(dtype)
    assert solve.check(hilbert, tn.asarray(b), 2, power=2, samples=20) is None


def test_systems_that_fail_in_both_agree():
    assert tn.compile("(n,n)")(np.linalg.cholesky).check(np.array([np.eye(2), -np.eye(2)])) is None
    assert tn.compile("()")(lambda x: math.sqrt(x)).check([1, -1]) is None


def test_a_difference_is_located():
    class Model:
        @tn.compile("(2)")
        def narrow(self, x):
            return x, x.astype(np.float32) - x

    x = np.ones((9, 2))
    Model().narrow.check(x)
    x[4, 1] = 0.1
    Model().narrow.check(x, samples=2)
    with pytest.raises(tn.TraceError, match=r"narrow: .* for system 4: element \[1\] of result 1 is 0.0 and"):
        Model().narrow.check(x, samples=3)


def test_an_error_of_the_plain_function_alone_is_a_difference():
    fast = tn.compile("()")(lambda x: np.fmax(math.sqrt(x), 0))
    with pytest.raises(tn.TraceError, match=r"raises ValueError.* for system \(0, 1\)"):
        fast.check([[1.0, -1.0]])


def test_the_inputs_stay_as_they_are_and_may_be_empty():
    fast, x = tn.compile("(n)")(lambda x: x.__iadd__(1)), np.zeros((3, 2))
    fast.check(x), fast.check(x[0]), fast.check(x[:0])
    assert not x.any()


@pytest.mark.parametrize("samples", [0, 1.5, True, None])
def test_samples_must_be_a_positive_whole_number(samples):
    with pytest.raises(tn.InputError, match="samples"):
        tn.compile("()")(lambda x: x).check(1.0, samples=samples)


def test_a_solver_is_held_to_its_tolerance():
    t = np.linspace(0, 3, 30)
    ys = np.random.default_rng(0).normal(2 * np.exp(-t), 0.05, (20, 30))

    def fit(y):
        return scipy.optimize.curve_fit(lambda t, a, b: a * np.exp(-b * t), t, y, p0=[1, 1])

    tn.compile("(m)")(fit).check(ys, samples=20)
    with pytest.raises(tn.TraceError, match="differ"):
        tn.compile("(m)")(lambda y: fit(y)[0] * (1.01 if "traced" in repr(y) else 1)).check(ys)
