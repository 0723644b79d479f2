"""Compares a function that branches with itself, run by Python on one system at a time."""

import numpy as np

import tenure as tn
from tenure.compiler import tracing
from tenure.compiler.ir.evaluator import evaluate
from tenure.compiler.ir.verifier import verify
from tests.compiler.tracing.oracle import leaves

SYSTEMS = 37


def graph_of(function, *shapes):
    graph = tracing.trace(function, shapes, [False] * len(shapes), np.dtype(float), {}, ()).graph
    verify(graph)
    return graph


def operations(function, *shapes):
    return [node.operation for node in graph_of(function, *shapes).walk()]


def batches(*shapes, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(SYSTEMS, *shape)) for shape in shapes]


def expected(function, *system):
    """The results, or None if the function raises."""
    try:
        with np.errstate(all="ignore"):
            return leaves(function(*(x.copy() for x in system)))
    except (ArithmeticError, AssertionError, LookupError, NameError, ValueError):
        return None


def agrees(function, *shapes, engines=("auto", "interpreted"), seed=0):
    """Check the graph and each engine, and return the number of systems that raise."""
    inputs, graph = batches(*shapes, seed=seed), graph_of(function, *shapes)
    for node in graph.walk():
        if node.operation == "fail" and tn.TraceError in node.detail.kinds:
            raise tn.TraceError(node.detail.message)
    wanted = [expected(function, *system) for system in zip(*inputs, strict=True)]
    runs = [[evaluate(graph, system) for system in zip(*inputs, strict=True)]]
    for engine in engines:
        signature, info = (
            ",".join(f"({','.join(map(str, shape))})" for shape in shapes),
            np.empty(SYSTEMS, "i4"),
        )
        results = leaves(tn.compile(signature, engine=engine)(function)(*inputs, info=info))
        runs.append([([x[index] for x in results], info[index]) for index in range(SYSTEMS)])
    for run in runs:
        for (results, status), right in zip(run, wanted, strict=True):
            assert (status in (4, 5)) if right is None else status == 0
            for index, result in enumerate(results):
                if right is not None:
                    assert result.shape == right[index].shape
                    np.testing.assert_allclose(result, right[index], rtol=1e-10, atol=1e-12)
                elif result.dtype.kind == "f":
                    assert np.isnan(result).all()
    return wanted.count(None)
