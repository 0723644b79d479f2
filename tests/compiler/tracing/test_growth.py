"""Graphs grow no faster than the programs that they come from."""

import numpy as np
import pytest

import tenure as tn
from tenure.compiler.tracing import trace
from tests.compiler.tracing.oracle import check


def edges(function, *shapes):
    graph = trace(function, shapes, [False] * len(shapes), np.dtype(float), {}, ()).graph
    return sum(len(node.inputs) for node in graph.walk())


def gauss_seidel(A, x):
    for i in range(len(x)):
        x[i] = x[i] - A[i] @ x / len(x)
    return x


def substitution(A, x):
    for i in reversed(range(len(x))):
        x[i] -= A[i, i + 1 :] @ x[i + 1 :] / len(x)
    return x


def recurrence(A, x):
    y = np.zeros(len(x))
    for i in range(len(x)):
        y[i] = np.tanh(x[i] + y[:i].sum() - y.max())
    return y


@pytest.mark.parametrize("function", [gauss_seidel, substitution, recurrence])
def test_assigning_one_element_and_reading_many_is_linear(function):
    assert edges(function, (200, 200), (200,)) < 4.6 * edges(function, (50, 50), (50,))
    check(function, (40, 40), (40,))


def scattered(order):
    def scatter(x):
        y = np.ones(len(x))
        y[order[::2]] = x[::2]
        y[order[1::4]] = -x[1::4]
        return y

    return [lambda x: x[order], lambda x: x[order[:500]], scatter]


@pytest.mark.parametrize("function", scattered(np.random.default_rng(0).permutation(4097)))
def test_scattered_elements_of_a_long_array_move_in_a_few_steps(function):
    assert len(str(tn.compile("(n)")(function).explain(np.ones((2, 4097)))).splitlines()) < 20
    check(function, (4097,))


def test_a_large_table_enters_the_graph_once_and_is_read_in_part():
    table = np.arange(10_000.0).reshape(100, 100)

    def f(x):
        i = x.argmax()
        return sum(table[i + k : i + k + 2, i : i + 3].sum() for k in range(5))

    nodes = trace(f, [(4,)], [False], np.dtype(float), {}, ()).graph.nodes
    assert [size for node in nodes for type in node.results if (size := type.layout.size) > 6] == [10_000]
    check(f, (4,))


def test_searches_and_sorts_of_long_arrays_stay_small():
    assert edges(lambda x, xp, fp: np.interp(x, xp, fp), (3,), (10**6,), (10**6,)) < 700
    assert edges(lambda x: np.sort(x), (1000,)) < 2000
