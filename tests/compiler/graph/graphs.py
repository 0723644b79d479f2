"""Graphs for tests, from functions or built node by node."""

import numpy as np

from tenure.compiler import tracing
from tenure.compiler.ir import building
from tenure.compiler.ir.building import Builder, constant, elementwise
from tenure.compiler.ir.graph import BOOL, Type
from tenure.compiler.ir.operations import Failure, Raise

FLOAT = np.dtype(np.float64)


def traced(function, *shapes):
    return tracing.trace(function, shapes, [False] * len(shapes), FLOAT, {}, ()).graph


def built(function, *shapes):
    """The function takes views and gives a sequence of them. It may read views of a graph around it."""
    with Builder(FLOAT).active() as builder:
        return builder.finish(function(*(builder.argument(Type(shape, FLOAT)) for shape in shapes)))


def halving(x, bound):
    """Halves x while it is above the bound, at most five times. Gives whether it still is above, and x."""
    with building.inner().active() as body:
        body.argument(Type((), BOOL))
        half = elementwise("divide", body.argument(x.type), constant(2))
        step = body.finish([elementwise("less", bound, half), half])
    return building.while_loop([elementwise("less", bound, x), x], step, 5)


def converging(x, bound):
    """The same, where a system that is still above the bound fails."""
    is_above, x = halving(x, bound)
    building.fail(is_above, Raise(Failure.UNCONVERGED, (), "too large"))
    return [x]


def choosing(x, a):
    """The Cholesky factor of a if x is positive, and otherwise x times a."""
    arms = built(lambda: building.apply("cholesky", a)), built(lambda: [elementwise("multiply", x, a)])
    return building.cond(elementwise("less", constant(0), x), *arms)


def operations(graph):
    return [node.operation for node in graph.walk()]
