"""Each rule of the verifier rejects a graph that breaks it alone."""

from dataclasses import replace

import numpy as np
import pytest

import tenure as tn
from tenure.compiler.ir import building
from tenure.compiler.ir.graph import BOOL, Type, View
from tenure.compiler.ir.layout import Layout
from tenure.compiler.ir.verifier import GraphError, verify
from tests.compiler.graph.graphs import FLOAT, built, choosing, converging, halving, traced

GRAPHS = {
    "add": lambda: built(lambda a, b: building.apply("add", a, b), (2,), (2,)),
    "matmul": lambda: traced(np.matmul, (2, 3), (3, 2)),
    "constant": lambda: built(lambda: [building.constant([1, 2])]),
    "convert": lambda: built(lambda a: [building.convert(building.elementwise("less", a, a), FLOAT)], (2,)),
    "assemble": lambda: built(lambda a: [building.assemble((4,), [(at(0), a), (at(2), a)])], (2,)),
    "composite": lambda: traced(np.arcsinh, (2,)),
    "scan": lambda: traced(lambda c, xs: tn.scan(lambda c, x: (c + x, c[0]), c, xs), (2,), (3,)),
    "while": lambda: built(halving, (), ()),
    "fail": lambda: built(converging, (), ()),
    "put": lambda: built(lambda *inputs: building.apply("put", *inputs), (3, 2), (1,), (1, 2)),
    "cond": lambda: built(choosing, (), (2, 2)),
}


def at(offset, length=2):
    return Layout((length,), (1,), offset)


def last_input(node, layout):
    return {"inputs": (*node.inputs[:-1], View(node.inputs[-1].value, layout))}


def last_region(node, **changes):
    return {"regions": (*node.regions[:-1], replace(node.regions[-1], **changes))}


def one_more_input(node):
    return {"inputs": (*node.inputs, node.inputs[-1])}


def reversed_outputs(node):
    return last_region(node, outputs=node.regions[-1].outputs[::-1])


def no_outputs(node):
    return last_region(node, outputs=())


# The graph, the changes to its last node, and what is said of them.
BROKEN = [
    ("add", lambda n: {"operation": "frobnicate"}, "no such operation"),
    ("add", one_more_input, "takes 2 inputs"),
    ("add", lambda n: last_input(n, at(0, 1)), "differ in shape"),
    ("add", lambda n: last_input(n, at(1)), "a view leaves its value"),
    ("add", lambda n: last_input(n, at(-1)), "a view leaves its value"),
    ("add", lambda n: {"inputs": n.views() * 2}, "read before it is made"),
    ("add", lambda n: {"results": (Type((2,), np.dtype("f4")),)}, "foreign dtype"),
    ("add", lambda n: {"results": (Type((2,), BOOL),)}, "wrong types"),
    ("add", lambda n: {"operation": "singular_where"}, "an input has the wrong dtype"),
    ("matmul", lambda n: {"inputs": n.inputs[:1] * 2}, "inner sizes differ"),
    ("constant", lambda n: {"detail": np.ones(3)}, "wrong types"),
    ("convert", lambda n: last_input(n, at(0, 1)), "wrong types"),
    ("assemble", lambda n: {"detail": (at(0), at(1))}, "leave a gap"),
    ("assemble", lambda n: {"detail": (at(0), at(3))}, "outside the array"),
    ("assemble", lambda n: {"detail": (at(0), at(1, 3))}, "does not fit its place"),
    ("composite", one_more_input, "decomposition takes other inputs"),
    ("composite", no_outputs, "wrong types"),
    ("composite", lambda n: last_region(n, dtype=np.dtype("f4")), "another float type"),
    ("composite", lambda n: last_region(n, outputs=n.inputs[:1]), "outside its region"),
    ("scan", lambda n: {"detail": n.detail._replace(length=2)}, "another length"),
    ("scan", one_more_input, "step takes other inputs"),
    ("scan", reversed_outputs, "changes the type of the carry"),
    ("while", lambda n: {"inputs": n.inputs[1:]}, "carry does not start with one mask"),
    ("while", one_more_input, "body takes other inputs"),
    ("while", reversed_outputs, "body changes the type of the carry"),
    ("fail", one_more_input, "predicate is not one mask"),
    ("put", lambda n: {"inputs": (*n.inputs[:2], n.inputs[0])}, "rows do not fit"),
    ("cond", lambda n: {"inputs": n.inputs[1:]}, "predicate is not one mask"),
    ("cond", one_more_input, "arms take other inputs"),
    ("cond", no_outputs, "arms give different types"),
]


@pytest.mark.parametrize(("name", "changes", "problem"), BROKEN, ids=[f"{x[0]}: {x[2]}" for x in BROKEN])
def test_a_broken_node(name, changes, problem):
    graph = GRAPHS[name]()
    verify(graph)
    *others, node = graph.nodes
    assert node.operation == name
    with pytest.raises(GraphError, match=problem):
        verify(replace(graph, nodes=(*others, replace(node, **changes(node))), outputs=()))


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        (lambda graph: {"nodes": graph.nodes * 2}, "stands twice"),
        (lambda graph: {"nodes": ()}, "read before it is made"),
        (lambda graph: {"inputs": graph.inputs + graph.nodes, "nodes": ()}, "not an argument"),
    ],
)
def test_a_broken_graph(changes, problem):
    graph = GRAPHS["add"]()
    with pytest.raises(GraphError, match=problem):
        verify(replace(graph, **changes(graph)))


def test_an_error_names_the_operation_and_its_line():
    graph = traced(lambda x: -x, (2,))
    with pytest.raises(GraphError, match=r"^negative at .*test_verifier.py:\d+: it stands twice$"):
        verify(replace(graph, nodes=graph.nodes * 2))
