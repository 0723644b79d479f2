"""`scan`, nested compiled functions, and the nesting of results."""

from typing import NamedTuple

import numpy as np
import pytest

import tenure as tn
from tenure.compiler.tracing import trace
from tests.compiler.tracing.oracle import assert_agrees, check, compiled, draw


class State(NamedTuple):
    x: np.ndarray
    total: np.ndarray


def test_scan_outside_a_trace_is_a_loop():
    last, sums = tn.scan(lambda total, x: (total + x, total), 0, np.arange(4), reverse=True)
    assert (last, sums.tolist()) == (6, [6, 5, 3, 0])


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("steps", [0, 1, 2, 7])
def test_scan_carries_nested_state(steps, reverse):
    def f(A, x, us, ws):
        def step(state, inputs):
            x = A @ state.x / 2 + inputs["u"]
            return State(x, state.total + inputs["w"]), (x, {"before": state.total, "up": x > 0}, None)

        return tn.scan(step, State(x, 0.0), {"u": us, "w": ws}, reverse=reverse)

    check(f, (3, 3), (3,), (steps, 3), (steps,))


@pytest.mark.parametrize(
    "f",
    [
        lambda xs: tn.scan(lambda c, x: (c + x[0], c), 0, xs)[0],
        lambda xs: tn.scan(lambda c, x: (c + (x[0] > 0), c), 0, xs),
        lambda xs: tn.scan(lambda c, x: (c | (x > 0), c), np.zeros(3, bool), xs),
        lambda xs: tn.scan(lambda c, _: ((c[1], c[0] + c[1]), c[0]), (xs[0], xs[1]), length=5),
        lambda xs: tn.scan(lambda c, x: ((c[1], c[0]), x * c[0]), (xs[0], xs[1]), xs),
        lambda xs: tn.scan(lambda c, x: (c.T + x, c[::-1]), xs[:3], xs[::-2]),
        lambda xs: tn.scan(lambda c, x: (x, (c, x, 1.0, xs[0])), xs[0], xs),
        lambda xs: tn.scan(lambda c, t: (c * t + 1, c), xs[0], np.linspace(0, 1, 9)),
        lambda xs: tn.scan(lambda c, x: (np.ones(3), c), xs[0], xs.T[:, :3]),
        lambda xs: tn.scan(lambda c, x: (c, np.array([[x[0], 1], [0, x[2]]])), None, 2 * xs),
        lambda xs: tn.scan(lambda c, x: (c, x[:0]), xs[0, :0], xs),
        lambda xs: tn.scan(lambda c, x: tn.scan(lambda d, v: (d / 2 + v, d), c, x, reverse=True), 0.0, xs),
        lambda xs: tn.scan(
            lambda c, y: (c + y, c), xs[0], tn.scan(lambda c, x: (c * x, c), xs[1], xs)[1][1:]
        ),
        lambda xs: tn.scan(lambda c, x: (c.__iadd__(x), c), xs[0], xs),
    ],
)
def test_scan_agrees_with_the_loop(f):
    check(f, (6, 3))


@pytest.mark.parametrize(
    "join",
    [
        lambda last, ys: np.concatenate([ys, last[None]]),
        lambda last, ys: np.vstack([np.arange(3), ys]),
        lambda last, ys: np.r_[ys[1:], [last]],
        lambda last, ys: np.stack([ys, 2 * ys], axis=1).reshape(-1, 3),
        lambda last, ys: np.column_stack([ys[:, [2, 0]], np.arange(len(ys))]),
        lambda last, ys: np.roll(ys, 1, axis=1),
        lambda last, ys: ys[:, :, None] * np.eye(3) @ last,
        lambda last, ys: ys.cumsum(0),
    ],
)
def test_the_graph_does_not_grow_with_the_steps(join):
    def f(xs):
        return join(*tn.scan(lambda c, x: (c / 2 + x, c), xs[0], xs))

    def edges(steps):
        graph = trace(f, [(steps, 3)], [False], np.dtype(float), {}, ()).graph
        return sum(len(node.inputs) for node in list(graph.walk()))

    assert edges(20_000) <= edges(50) + 1
    check(f, (50, 3))
    check(f, (1500, 3))


@tn.compile("(n,n),(n),()")
def relax(A, x, rate, *, steps=1):
    for _ in range(steps):
        x -= rate * A @ x
    return State(x, np.array([rate, 1]))


def test_a_nested_function_is_inlined_and_mapped_over_extra_axes():
    check(lambda A, x: (relax(A, x, 0.1, steps=2), x), (3, 3), (3,))
    check(lambda A, xs: relax(x=xs, A=A, rate=xs[0, 0]), (3, 3), (9, 3))
    check(lambda As, xs: relax(As[:, None], xs, [0.1] * 6), (2, 3, 3), (6, 3))
    check(lambda As, x: tn.linalg.solve(As, x), (7, 3, 3), (3,))
    check(lambda As, x: tn.linalg.solve(As[:0], x), (7, 3, 3), (3,))


def test_results_keep_their_nesting_and_out_may_be_flat():
    def f(x):
        return {"state": State(x, x.sum()), "list": [-x]}

    fast, (x,) = compiled(f, (2,)), draw((2,))
    assert_agrees(f, x, fast=fast)
    result = fast(x)
    assert (type(result["state"]), type(result["list"])) == (State, list)
    a, b, c = np.zeros((3, 2)), np.zeros(3), np.zeros((3, 2))
    for out in ((a, b, c), [a, b, c], {"list": (c,), "state": [a, b]}):
        c[:] = 0
        fast(x, out=out)
        assert (c == -x).all()
    with pytest.raises(tn.InputError, match=r"out= is \(array, array\), but the function returns \{'state'"):
        fast(x, out=[a, b])
