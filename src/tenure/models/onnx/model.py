"""Parsing a model, and the facts about its structure that the other modules rely on."""

from collections import ChainMap
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, NodeProto, helper

from tenure.errors import InputError
from tenure.models.modelfile import wrong_file


def parse(content: bytes) -> ModelProto:
    """A model in which every tensor is defined once, and before it is read."""
    try:
        model: ModelProto = ModelProto.FromString(content)
    except DecodeError:
        raise wrong_file(content, "an ONNX model") from None
    # A file that is cut between two fields still parses.
    if not (model.graph.output and model.opset_import):
        raise wrong_file(content, "an ONNX model")
    _check_names(model.graph, ChainMap())
    return model


def describe(node: NodeProto) -> str:
    if node.name or not node.output:
        return f"node {node.name!r} ({node.op_type})"
    return f"the {node.op_type} node that makes {node.output[0]!r}"


def operator_of(node: NodeProto) -> str:
    """A standard operator's plain name, or any other's with its domain."""
    return node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


def attribute_of(node: NodeProto, name: str, default: object = None) -> Any:
    """The attribute's value. One that has no default must be there."""
    for attribute in node.attribute:
        if attribute.name == name:
            return helper.get_attribute_value(attribute)
    if default is None:
        raise InputError(f"{describe(node)} lacks the attribute {name!r}")
    return default


def bodies(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def reads(node: NodeProto) -> list[str]:
    """The node's inputs, then the outer tensors that its bodies capture, at any depth."""
    names = [*node.input, *(name for body in bodies(node) for name in _captures(body))]
    return [name for name in dict.fromkeys(names) if name]


def stored_names(graph: GraphProto) -> set[str]:
    return {tensor.name for tensor in graph.initializer} | {s.values.name for s in graph.sparse_initializer}


def _captures(body: GraphProto) -> Iterator[str]:
    local = stored_names(body) | {info.name for info in body.input}
    for node in body.node:
        yield from (name for name in reads(node) if name not in local)
        local.update(node.output)
    yield from (info.name for info in body.output if info.name not in local)


def _check_names(graph: GraphProto, outer: ChainMap[str, None]) -> None:
    local = dict.fromkeys([*stored_names(graph), *(info.name for info in graph.input)])
    visible = outer.new_child(local)
    for node in graph.node:
        for name in filter(None, node.input):
            if name not in visible:
                late = any(name in other.output for other in graph.node)
                fault = "before it is made; sort the nodes topologically" if late else "but nothing makes it"
                raise InputError(f"{describe(node)} reads {name!r} {fault}")
        for body in bodies(node):
            _check_names(body, visible)
        for name in filter(None, node.output):
            if name in local:
                raise InputError(f"{describe(node)} makes {name!r}, which exists already")
            local[name] = None
    for info in graph.output:
        if info.name not in visible:
            raise InputError(f"nothing makes the output {info.name!r}")
    # The parser hands over a string that is not UTF-8 as bytes.
    if not all(isinstance(name, str) and name for name in local):
        raise InputError("the model is damaged: a tensor's name is empty, or is not text")
