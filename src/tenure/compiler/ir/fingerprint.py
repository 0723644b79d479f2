"""Digests of what graphs compute, by which two traces are known to do the same."""

from __future__ import annotations

import dataclasses
import hashlib
import pickle
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from tenure.compiler.ir.building import Builder
from tenure.compiler.ir.graph import Graph, Node, View

_FIELDS = [field.name for field in dataclasses.fields(Node)]


def fingerprint(graph: Graph) -> bytes:
    """Graphs with the same fingerprint can share their code."""
    nodes = list(_nodes_of(graph))
    return _digest(nodes, ([[getattr(node, name) for name in _FIELDS] for node in nodes], graph))


def fingerprint_of_numbers(builder: Builder, views: Sequence[View]) -> bytes:
    """How a builder computes the numbers in some views, under whatever dtypes.

    The nodes of other builders count by identity.
    """
    own, roots = set(builder.nodes), list(map(_unconverted, views))
    nodes: dict[Node, list[View]] = {}
    pending = list(roots)
    while pending:
        if (node := pending.pop().value.node) in own and node not in nodes:
            nodes[node] = list(map(_unconverted, node.inputs))
            pending += nodes[node]
    steps = [
        (
            node.operation,
            inputs,
            node.detail,
            [t.shape for t in node.results],
            [*map(fingerprint, node.regions)],
        )
        for node, inputs in nodes.items()
    ]
    return _digest([*builder.inputs, *nodes], (steps, roots))


def _nodes_of(graph: Graph) -> Iterator[Node]:
    for node in (*graph.inputs, *graph.nodes):
        yield node
        for region in node.regions:
            yield from _nodes_of(region)


def _unconverted(view: View) -> View:
    node = view.value.node
    if node.operation == "convert" and node.inputs[0].layout == view.value.layout:
        return _unconverted(View(node.inputs[0].value, view.layout))
    return view


def _digest(nodes: Sequence[Node], description: Any) -> bytes:
    """In the description, each of these nodes stands for its position among them."""
    numbers = {node: number for number, node in enumerate(nodes)}
    digest = hashlib.blake2b(digest_size=20)

    class Pickler(pickle.Pickler):
        def reducer_override(self, obj: Any) -> Any:
            if isinstance(obj, type) and issubclass(obj, BaseException):  # A local class has no pickle.
                return int, (id(obj),)
            return (int, (numbers.get(obj, -id(obj)),)) if type(obj) is Node else NotImplemented

    pickler = Pickler(SimpleNamespace(write=digest.update), protocol=4)
    pickler.fast = True  # Without a memo, equal values give equal bytes even if only one graph shares them.
    pickler.dump(description)
    return digest.digest()
