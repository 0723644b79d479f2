"""The evaluator defines the graph, so it is held to NumPy itself."""

import numpy as np
import pytest

from tenure.compiler.ir import building
from tenure.compiler.ir.evaluator import evaluate
from tenure.compiler.ir.operations import Failure
from tenure.compiler.ir.verifier import verify
from tests.compiler.engines.programs import draw, random_program
from tests.compiler.graph.graphs import built, choosing, converging, operations, traced


@pytest.mark.parametrize("first", range(0, 200, 20))
def test_random_functions_give_what_numpy_gives(first):
    for seed in range(first, first + 20):
        rng = np.random.default_rng(seed)
        program = random_program(rng, (1, 2, 3, 4))
        print(program.source)
        *floats, mask = (draw(rng, name, shape) for name, shape in program.shapes.items())
        graph = traced(lambda *x, f=program.function: f(*x[:-1], x[-1] > 0), *program.shapes.values())
        verify(graph)
        results, failure = evaluate(graph, [*floats, mask])
        assert failure == 0
        for ours, theirs in zip(results, program.function(*floats, np.asarray(mask)), strict=True):
            np.testing.assert_allclose(ours, np.asarray(theirs, float), rtol=1e-9, atol=1e-9, strict=True)


@pytest.mark.parametrize(
    ("x", "expected", "failure"),
    [(0.5, 0.5, 0), (3, 0.75, 0), (32, 1, 0), (33, np.nan, Failure.UNCONVERGED), (np.nan, np.nan, 0)],
)
def test_while_runs_up_to_its_limit_and_fail_stops_the_system(x, expected, failure):
    np.testing.assert_equal(evaluate(built(converging, (), ()), [x, 1]), ([expected], failure))


@pytest.mark.parametrize(
    ("x", "a", "expected", "failure"), [(1, 9, 3, 0), (-2, -9, 18, 0), (1, -9, np.nan, Failure.INDEFINITE)]
)
def test_only_the_chosen_arm_of_cond_can_fail(x, a, expected, failure):
    np.testing.assert_equal(evaluate(built(choosing, (), (1, 1)), [x, [[a]]]), ([[[expected]]], failure))


@pytest.mark.parametrize(
    ("operation", "shapes", "expected"),
    [
        ("take", [(3, 1), (4,)], [30, 10, 10, 30]),
        ("put", [(3, 1), (4,), (4, 1)], [3, 20, 4]),
        ("put_add", [(3, 1), (4,), (4, 1)], [15, 20, 35]),
    ],
)
def test_indices_are_clipped_and_rows_are_put_in_turn(operation, shapes, expected):
    graph = built(lambda *inputs: building.apply(operation, *inputs), *shapes)
    inputs = [[[10], [20], [30]], [2, -1, np.nan, 7], [[1], [2], [3], [4]]]
    assert evaluate(graph, inputs[: len(shapes)])[0][0].ravel().tolist() == expected


@pytest.mark.parametrize(
    ("a", "b", "failure"),
    [(-1, 0, Failure.INDEFINITE), (1, 0, Failure.SINGULAR), (np.nan, 0, Failure.SINGULAR), (1, np.nan, 0)],
)
def test_the_first_failure_counts_and_nan_is_none(a, b, failure):
    graph = traced(lambda a, b: (np.linalg.cholesky(a), np.linalg.inv(b)), (2, 2), (2, 2))
    (l, inverse), status = evaluate(graph, [a * np.eye(2), b * np.eye(2)])
    assert (status, np.isnan(l).any(), np.isnan(inverse).all()) == (failure, a != 1, True)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda a: np.linalg.solve(a, a), "solve"),
        (lambda a: np.linalg.inv(a), "inv"),
        (lambda a: np.linalg.det(a), "det"),
        (lambda a: np.arcsinh(a), "arcsinh"),
        (lambda a: np.sinc(a), "sinc"),
    ],
)
def test_a_composite_is_traced_whole_and_means_its_decomposition(function, name):
    graph, a = traced(function, (2, 2)), np.array([[0, 2], [-1, 0.5]])
    assert [(node.operation, node.detail) for node in graph.nodes] == [("composite", name)]
    assert len(operations(graph)) > 2
    np.testing.assert_allclose(evaluate(graph, [a])[0][0], function(a), atol=1e-15)
