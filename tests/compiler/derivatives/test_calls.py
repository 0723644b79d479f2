"""The three ways to call a derivative, its conventions, and what it refuses."""

import inspect
import pickle
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenure as tn
from tests.compiler.derivatives.differences import normal


def energy(x, k, *, power=2):
    return (k * x**power).sum()


def test_as_the_function_that_is_compiled():
    x, k = normal((5, 3), 3)
    force = tn.compile("(n),(n)")(tn.grad(energy))
    assert_allclose(force(x, k), 2 * k * x)
    assert_allclose(force(k=k, x=x, power=3), 3 * k * x**2)
    assert list(inspect.signature(force).parameters) == ["x", "k", "power", "out", "info"]
    assert_allclose(pickle.loads(pickle.dumps(force))(x, k), 2 * k * x)
    force.check(x, k)
    with pytest.raises(tn.InputError, match="energy: argument 'k' is missing"):
        force(x)


def test_inside_a_compiled_function_what_it_closes_over_is_constant():
    @tn.compile("()")
    def nested(x):
        return tn.grad(lambda y: y * x * tn.grad(lambda z: z * z * y + x)(y))(x)

    assert_allclose(nested(np.array([2.0, 3.0])), [48, 162])


def test_on_plain_arrays():
    x, k = normal(3, 3)
    value, (dx, dk) = tn.value_and_grad(energy, (0, -1))(x, k, power=3)
    assert_allclose([dx, dk], [3 * k * x**2, x**3])
    assert_allclose(value, energy(x, k, power=3))
    assert_allclose(tn.hessian(energy)(x, k), np.diag(2 * k))
    assert tn.grad(np.sin)(0) == 1
    assert tn.jacobian(np.sin)(np.ones(2, np.float32)).dtype == np.float32


def test_plain_calls_trace_once_for_each_shape_and_fixed_argument(monkeypatch):
    traces, trace = [], tn.compiler.tracing.trace
    monkeypatch.setattr(tn.compiler.tracing, "trace", lambda *args: traces.append(args) or trace(*args))

    def picked(x, scale, n, order):
        return scale * (x[order][:n] ** 2).sum()

    order = np.array([2, 0, 1])
    for scale in (1.0, 2.0):
        assert_allclose(tn.hessian(picked)(np.ones(3), scale, 1, order), np.diag([0, 0, 2 * scale]))
    assert len(traces) == 1
    order[:] = 1, 0, 2
    assert_allclose(tn.hessian(picked)(np.ones(3), 1.0, 2, order), np.diag([2, 2, 0]))


def test_in_a_plain_call_a_float_may_decide_a_size():
    def decay(rate, t, *, dt):
        return (1 - rate * dt) ** len(np.arange(0, 1, dt)) + rate * len(t[t > 0])

    for dt in (0.5, 0.25):
        assert_allclose(tn.grad(decay)(1.0, np.array([-1.0, 1]), dt=dt), 1 - (1 - dt) ** (1 / dt - 1))


def test_captured_values_are_watched():
    class Spring:
        k = np.array([1.0, 2.0])

        def energy(self, x):
            return (self.k * x * x).sum()

    spring, x = Spring(), np.ones(2)
    force = tn.grad(spring.energy)
    callers = force, tn.compile("(n)")(force), tn.compile("(n)")(lambda x: force(x))
    for k in ([1.0, 2.0], [3.0, 4.0]):
        spring.k[:] = k
        for caller in callers:
            assert_allclose(caller(x), 2 * spring.k)


def test_of_a_compiled_function():
    x, k = normal(3, 3)
    assert_allclose(tn.grad(tn.compile("(n),(n)")(energy))(x, k), 2 * k * x)
    assert_allclose(tn.grad(tn.linalg.det)(2 * np.eye(2)), 2 * np.eye(2))


class Point(NamedTuple):
    x: float
    y: float


def test_results_nest_outside_and_arguments_inside():
    def function(point, weights):
        return {"sum": weights["w"] * point.x, "pair": (point.x * point.y, None)}

    found = tn.jacobian(function, (0, 1))(Point(2.0, 3.0), {"w": np.array([4.0, 5.0])})
    assert found["pair"][0][0] == Point(3, 2) and type(found["pair"][0][0]) is Point
    assert found["pair"][1] is None
    assert_allclose(found["sum"][0], [[4, 5], [0, 0]])
    assert_allclose(found["sum"][1]["w"], 2 * np.eye(2))


def test_the_function_may_write_into_its_argument_without_changing_the_callers():
    def squared(x):
        x *= x
        return x

    both = tn.compile("(n)")(lambda x: (tn.jacobian(squared)(x), x))
    jacobian, x = both(np.array([2.0, 3.0]))
    assert_allclose([jacobian.diagonal(), x], [[4, 6], [2, 3]])


@pytest.mark.parametrize("derivative", [tn.grad, tn.value_and_grad])
def test_gradient_of_an_array_is_refused_with_the_line(derivative):
    @tn.compile("(n)")
    def function(x):
        return derivative(np.sin)(x)

    with pytest.raises(tn.TraceError, match=r"(?s)shape \(2,\).*tn.jacobian.*return derivative\(np.sin\)"):
        function(np.ones(2))
    with pytest.raises(tn.TraceError, match=r"(?s)returns \(array, array\).*test_calls.py"):
        derivative(lambda x: (x, x))(1.0)


def test_what_has_no_derivative_is_refused_with_the_line():
    def null_vector(a, column):
        u, _, _ = np.linalg.svd(a)
        return u[:, column] ** 2

    (a,) = normal((4, 2))
    assert np.isfinite(tn.jacobian(null_vector)(a, 1)).all()
    with pytest.raises(tn.TraceError, match=r"(?s)no derivative.*full_matrices.*u, _, _ = np.linalg.svd"):
        tn.jacobian(null_vector)(a, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tn.grad(3), "grad: expected a function, not int"),
        (lambda: tn.jacobian(energy, "x"), "argnums must be a position"),
        (lambda: tn.jacobian(energy, ()), "argnums must be a position"),
        (lambda: tn.hessian(energy, 1)(1.0, k=2.0), "passes 1 arguments by position"),
        (lambda: tn.grad(energy, (0, -2))(1.0, 2.0), "names an argument twice"),
        (lambda: tn.grad(energy)("x", 2.0), "cannot differentiate by a str"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(tn.InputError, match=message):
        call()
