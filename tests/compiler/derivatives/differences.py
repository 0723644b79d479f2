"""Holds derivatives to central differences. Graphs run on the evaluator, so no engine is involved."""

import numpy as np

import tenure as tn
from tenure.compiler import tracing
from tenure.compiler.ir.evaluator import evaluate
from tenure.compiler.ir.verifier import verify
from tenure.compiler.passes import optimize
from tenure.compiler.passes.derivatives import jacobians


def graph_of(function, *args):
    shapes = [np.shape(arg) for arg in args]
    graph = tracing.trace(function, shapes, [False] * len(args), np.dtype(float), {}, ()).graph
    verify(graph)
    return graph


def run(graph, *args):
    verify(graph)
    outputs, failure = evaluate(optimize(graph), args)
    assert not failure
    return outputs


def evaluated(function, *args):
    return run(graph_of(function, *args), *args)


def differences(graph, args, step=1e-6):
    """For each output, its Jacobian by each input."""
    blocks = [[np.empty(view.shape + np.shape(arg)) for arg in args] for view in graph.outputs]
    for position, arg in enumerate(args):
        for index in np.ndindex(np.shape(arg)):
            sides = []
            for shift in (step, -step):
                moved = [np.array(each, float) for each in args]
                moved[position][index] += shift
                sides.append(evaluate(graph, moved)[0])
            for row, above, below in zip(blocks, *sides, strict=True):
                row[position][(..., *index)] = (above - below) / (2 * step)
    return [block for row in blocks for block in row]


def check_graph(graph, args, tolerance=1e-6):
    expected = [*run(graph, *args), *differences(graph, args)]
    assert all(np.isfinite(block).all() for block in expected)
    for reverse in (False, True):
        found = run(jacobians(graph, len(args), reverse=reverse), *args)
        for ours, theirs in zip(found, expected, strict=True):
            scale = tolerance * (1 + abs(theirs).max(initial=0))
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=scale, strict=True, err_msg=f"{reverse=}")


def check(function, *args, order=2):
    """Check both modes. For the second order, check both modes over the gradient of a mix of the results."""
    args = [np.asarray(arg, float) for arg in args]
    check_graph(graph_of(function, *args), args)
    if order > 1:
        check_graph(graph_of(tn.grad(mixed(function), range(len(args))), *args), args, 1e-5)


def mixed(function):
    def mix(*args):
        results = function(*args)
        flat = np.concatenate([np.ravel(x) for x in (results if isinstance(results, tuple) else [results])])
        return np.sin(flat * np.linspace(0.5, 1, len(flat))).sum()

    return mix


def normal(*shapes, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=shape) for shape in shapes]
