"""The type of every value of a model, from one walk over its nodes.

ONNX's own inference loses a shape as soon as the graph computes it, as an exported transformer does for each
Reshape. Here the inputs' shapes are fixed, so such small computations are carried out on the way.
"""

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from onnx import GraphProto, ModelProto, NodeProto, defs, inliner

from tenure.errors import InputError
from tenure.models.onnx import attention, control, operators
from tenure.models.onnx.dimensions import check_dims, complete, resolve
from tenure.models.onnx.model import bodies, describe, operator_of, reads, stored_names
from tenure.models.onnx.values import Value, larger

_Scope = ChainMap[str, Value]


def infer(model: ModelProto, dims: Mapping[str, int], floors: Mapping[str, Value]) -> Mapping[str, Value]:
    """What is known of each value of the main graph, by name. A result is replaced by a larger floor."""
    check_dims(model.graph, dims)
    if model.functions:
        model = _inlined(model)
    opsets = _opsets_of(model)
    stored = stored_names(model.graph)
    # Old exporters list the weights among the inputs.
    inputs = {info.name: Value(resolve(info, dims)) for info in model.graph.input if info.name not in stored}
    return _Walker(opsets, dims, floors).walk(model.graph, inputs, ChainMap())


def _opsets_of(model: ModelProto) -> dict[str, int]:
    return {"" if item.domain == "ai.onnx" else item.domain: item.version for item in model.opset_import}


def _inlined(model: ModelProto) -> ModelProto:
    """The inliner skips a function of another opset, even one whose operators are the same in both."""
    version = _opsets_of(model).get("")
    for function in model.functions:
        for item in function.opset_import:
            if version and not item.domain and _same_in(function.node, item.version, version):
                item.version = version
    return inliner.inline_local_functions(model)


def _same_in(nodes: Iterable[NodeProto], *opsets: int) -> bool:
    def since(operator: str, opset: int) -> int:
        return defs.get_schema(operator, opset).since_version if defs.has(operator, opset) else 0

    return all(
        len({since(operator_of(node), opset) for opset in opsets}) == 1
        and all(_same_in(body.node, *opsets) for body in bodies(node))
        for node in nodes
    )


@dataclass(frozen=True)
class _Walker:
    opsets: Mapping[str, int]
    dims: Mapping[str, int]
    floors: Mapping[str, Value]

    def walk(self, graph: GraphProto, inputs: Mapping[str, Value], outer: _Scope) -> _Scope:
        scope = outer.new_child({tensor.name: Value.stored(tensor) for tensor in graph.initializer})
        for sparse in graph.sparse_initializer:
            dense = Value.of(sparse.values.data_type, list(sparse.dims))
            scope[sparse.values.name] = replace(dense, constant=True)
        scope.update(inputs)
        declared = {info.name: info for info in (*graph.value_info, *graph.output)}
        for node in graph.node:
            try:
                outputs = list(zip(node.output, self._outputs(node, scope), strict=True))
            except InputError:
                raise
            except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
                raise InputError(f"{describe(node)} is malformed: {error}") from None
            old_caches = attention.old_caches(node, scope)
            for name, value in outputs:
                if value.shape is None and name in declared:
                    value = replace(value, type=complete(value.type, resolve(declared[name], self.dims)))
                    value = larger(value, old_caches.get(name, value))
                if name:
                    scope[name] = larger(value, self.floors[name]) if name in self.floors else value
        return scope

    def _outputs(self, node: NodeProto, scope: _Scope) -> list[Value]:
        def walk_body(body: GraphProto, arguments: Sequence[Value]) -> list[Value]:
            inputs = {info.name: value for info, value in zip(body.input, arguments, strict=True)}
            inner = self.walk(body, inputs, scope)
            return [inner[info.name] for info in body.output]

        operator = operator_of(node)
        read = {name: scope[name] for name in reads(node)}
        # The first Scan had a batch axis, and is left to ONNX's own rule.
        if operator in control.RULES and not (operator == "Scan" and self.opsets[""] < 9):
            outputs = control.RULES[operator](node, [read.get(n, Value()) for n in node.input], walk_body)
        else:
            outputs = operators.apply(node, read, self.opsets)
        constant = all(value.constant for value in read.values()) and operators.is_repeatable(node)
        # Where data comes in as well, it is the data that keeps the contents unknown.
        external = next((value.external for value in read.values() if value.external), "") if constant else ""
        return [replace(value, constant=constant, external=value.external or external) for value in outputs]
