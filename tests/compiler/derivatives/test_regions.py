"""Derivatives through scans, branches, loops, failures and solutions of equations."""

import numpy as np
import pytest

import tenure as tn
from tenure.compiler.ir.evaluator import evaluate
from tenure.compiler.ir.fingerprint import fingerprint
from tenure.compiler.ir.operations import Failure
from tenure.compiler.passes import optimize
from tenure.compiler.passes.derivatives import jacobians
from tenure.compiler.tracing.control.failures import fail_where
from tenure.compiler.tracing.derivatives import implicit, stop_gradient
from tests.compiler.derivatives.differences import check, evaluated, graph_of, normal, run


def count(graph, operation):
    return sum(node.operation == operation for node in graph.walk())


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("length", [0, 1, 4])
def test_scan_with_a_carry_that_is_reached_late(length, reverse):
    def function(start, xs, gain):
        def step(carry, x):
            a, b, c, n = carry
            return (np.sin(a * gain + x), a * b, b + c * n, n + 1), (a @ b, x * c, n)

        carry, ys = tn.scan(step, (start, np.ones(2), np.ones(2), 0), xs, reverse=reverse)
        return *carry, *ys

    check(function, *normal(2, (length, 2), ()), order=2 if length == 4 else 1)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("length", [36, 37])
def test_long_scans_are_split_at_checkpoints(length, reverse):
    def function(p):
        xs = np.cos(p[0] * np.arange(length))
        last, ys = tn.scan(lambda c, x: (np.sin(c * p[1] + x), c * x), p[2], xs, reverse=reverse)
        return last + ((ys - xs) ** 2).sum() + ys[1] * ys[-2]

    check(function, [0.1, 0.9, 0.3], order=1 + reverse)


def test_scans_within_scans_and_maps():
    def function(a):
        inner = lambda c, x: tn.scan(lambda d, _: (np.sin(d * x[0, 0] + a[0, 1, 1]), None), c, length=2)  # noqa: E731
        return tn.scan(inner, 1.0, a)[0], np.linalg.inv(a + 3 * np.eye(2)).sum(0)

    check(function, *normal((5, 2, 2)), order=1)


def test_many_inputs_and_outputs_make_a_loop():
    (x,) = normal(30)
    check(lambda x: np.sin(x) * x[::-1], x, order=1)
    assert len(graph_of(tn.jacobian(lambda x: np.sin(x) * x[::-1]), x).nodes) < 10


@pytest.mark.parametrize("x", [[0.5, 2.0], [-0.5, 2.0]])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: tn.cond(x[0] > 0, lambda: (np.sqrt(x[0]) * np.log(x), x[1]), lambda: (x * x, 1.0)),
        lambda x: np.where(x > 0, np.sqrt(x) * np.log(x) + x[1], x * x),
        lambda x: np.where(x[0] > 0, np.sqrt(x)[0] * np.log(x[0]) * x, x * x),
        lambda x: np.where(x[0] > 0, np.linalg.solve(np.outer(np.log(x), x) + np.eye(2), x) * x.sum(), x),
        lambda x: np.where(x > 0, np.stack([np.sqrt(x), np.log(x) * x[1]]).sum(0) ** 2, x),
    ],
    ids=["cond", "where", "broadcast", "matrices", "sums"],
)
def test_what_is_not_chosen_contributes_nothing(function, x):
    check(function, x)


def root(a):
    return tn.while_loop(lambda x: abs(x * x - a).max() > 1e-14, lambda x: (x + a / x) / 2, a + 1)


def test_while_in_both_modes():
    check(lambda a: root(a) * a[0], [2.0, 0.5])


def test_while_in_a_branch_in_a_scan():
    def step(c, x):
        return tn.cond(x > 0, lambda: root(c * x + 2), lambda: c * x * x), c

    check(lambda c, xs: tn.scan(step, c, xs), 0.7, [0.5, -1.5, 2.0], order=1)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_failure_is_kept_once(reverse):
    def step(c, x):
        tn.cond(x > 0, lambda: fail_where(c * x > 9, Failure.RAISED, "too large", ValueError), lambda: None)
        return c * x, None

    xs = np.ones(36)
    graph = jacobians(graph_of(lambda c, xs: tn.scan(step, c, xs)[0], 1.0, xs), 2, reverse=reverse)
    assert count(graph, "fail") == 1
    assert run(graph, 2.0, xs)[1] == 1
    assert evaluate(graph, [10.0, xs])[1] == Failure.RAISED


def test_a_structural_zero_times_infinity_is_zero():
    (found,) = evaluated(tn.jacobian(lambda x: np.sqrt(x)), [0.0, 4.0])
    np.testing.assert_array_equal(found, [[np.inf, 0], [0, 0.25]])


def test_stop_gradient():
    assert evaluated(tn.grad(lambda x: x * stop_gradient(x * x)), 3.0) == [9]


def solved(a):
    return implicit(lambda x: x * x - a, root(a))


def test_implicit_solutions_have_derivatives_of_any_order():
    check(lambda a: solved(a * a[0]), [2.0, 0.5])
    third = tn.grad(tn.grad(tn.grad(lambda a: solved(a[None])[0])))
    np.testing.assert_allclose(evaluated(third, 4.0), [3 / 8 * 4**-2.5])


def test_implicit_with_a_jacobian_that_is_not_symmetric():
    def function(m, b):
        return implicit(lambda x: np.tanh(m @ x - b), stop_gradient(np.linalg.solve(m, b)))

    check(function, *normal((2, 2), 2))


@pytest.mark.parametrize("derivative", [tn.jacobian, tn.grad, tn.hessian])
def test_no_derivative_flows_through_the_iterations(derivative):
    graph = graph_of(derivative(lambda a: solved(a).sum()), [2.0, 3.0])
    assert [node.detail.carries for node in graph.walk() if node.operation == "while"] == [2]


def test_implicit_costs_nothing_unless_it_is_differentiated():
    def plain(a, is_implicit):
        x = root(a)
        return implicit(lambda x: x * x - a, x) if is_implicit else x

    graphs = [optimize(graph_of(lambda a, flag=flag: plain(a, flag), [2.0, 3.0])) for flag in (False, True)]
    assert fingerprint(graphs[0]) == fingerprint(graphs[1])


def iterate(x):
    y = x.copy()
    if x[0] < 0 or x[1] < 0:
        y[0] = np.sqrt(-x[0] * x[1])
    for _ in range(50):
        y[1] = np.cos(y[1] * y[0]) / 2
        if abs(y[1] - np.cos(y[1] * y[0]) / 2) < 1e-13:
            break
    if y[1] > 9:
        raise ValueError("too large")
    return np.sort(y) * x[np.argmax(x)], np.interp(x[1], [-1, 0, 1], y[[0, 1, 0]])


@pytest.mark.parametrize("x", [[0.5, 0.7], [-0.5, 0.7]])
def test_pythons_own_branches_and_loops_and_traced_indices(x):
    check(iterate, x)
