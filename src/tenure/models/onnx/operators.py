"""The outputs of one ordinary node: their types by the operator's own rule, and small ones' contents."""

import math
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, TypeProto, defs, helper, numpy_helper, shape_inference

from tenure.errors import InputError
from tenure.models.onnx import corrections, fused, kernels
from tenure.models.onnx.model import bodies, describe, operator_of
from tenure.models.onnx.values import SMALL, Value

_RANDOM = frozenset(
    ("Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
)
# Their outputs' shapes depend on their inputs' contents, but small inputs give small outputs.
_FILTERS = frozenset(("Compress", "NonZero", "Unique"))


def has_rule(node: NodeProto) -> bool:
    return _is_standard(node) or operator_of(node) in kernels.RULES or operator_of(node) in fused.OPERATORS


def _is_standard(node: NodeProto) -> bool:
    return defs.has(node.op_type, "" if node.domain == "ai.onnx" else node.domain)


def is_repeatable(node: NodeProto) -> bool:
    """Whether equal inputs are sure to give equal outputs."""
    if operator_of(node) in _RANDOM or may_drop_out(node):
        return False
    known = _is_standard(node) or node.domain == "com.microsoft"
    return known and all(is_repeatable(inner) for body in bodies(node) for inner in body.node)


def may_drop_out(node: NodeProto) -> bool:
    """Whether this is a Dropout that can be told to train. Any other passes its input through."""
    return operator_of(node) == "Dropout" and any(node.input[2:])


def apply(node: NodeProto, inputs: Mapping[str, Value], opsets: Mapping[str, int]) -> list[Value]:
    """A value for each of the node's outputs. `inputs` holds everything that it reads."""
    operator = operator_of(node)
    if operator == "Constant" and len(node.attribute) == 1 and node.attribute[0].name == "value":
        return [Value.stored(node.attribute[0].t)]
    if not all(value.type.WhichOneof("value") for value in inputs.values()):
        return [Value() for _ in node.output]

    if operator in ("Shape", "Size") and (shape := inputs[node.input[0]].shape) is not None:
        span = {attribute.name: attribute.i for attribute in node.attribute}
        answer = shape[span.get("start") : span.get("end")] if operator == "Shape" else math.prod(shape)
        return [Value.stored(numpy_helper.from_array(np.array(answer, np.int64)))]
    if operator == "Range":
        inputs = {name: _as_scalar(value) for name, value in inputs.items()}

    types = kernels.output_types(node, inputs) or _by_library_rules(node, inputs, opsets)
    if not _is_computable(node, inputs, types):
        return [Value(types.get(name, TypeProto())) for name in node.output]

    results = cache(partial(_evaluate, node, inputs, opsets, types))

    def result(name: str) -> NDArray[Any]:
        return results()[name]

    if operator in _FILTERS:
        for name, array in results().items():
            types[name] = Value.of(helper.np_dtype_to_tensor_dtype(array.dtype), array.shape).type
    return [
        Value(types[name], compute=partial(result, name), sources=tuple(inputs.values())) if name else Value()
        for name in node.output
    ]


def _by_library_rules(
    node: NodeProto, inputs: Mapping[str, Value], opsets: Mapping[str, int]
) -> dict[str, TypeProto]:
    types = _types(node, inputs, opsets, {})
    if any(Value(kind).shape is None for kind in types.values()) and (known := _known_vectors(inputs)):
        types = _types(node, inputs, opsets, known)
    return types | corrections.of(node, inputs, opsets.get("", 0), types)


def _as_scalar(value: Value) -> Value:
    """Exporters give Range vectors of one element. Runtimes take them, but ONNX's rule does not."""
    if value.shape != (1,) or value.contents is None:
        return Value.of(value.element, ()) if value.shape == (1,) else value
    return Value.stored(numpy_helper.from_array(value.contents.reshape(())))


def _known_vectors(inputs: Mapping[str, Value]) -> dict[str, TensorProto]:
    """The contents that a rule may need. No rule reads a matrix."""
    return {
        name: numpy_helper.from_array(value.contents, name)
        for name, value in inputs.items()
        if len(value.shape or ()) <= 1 and value.contents is not None
    }


def _model_of(
    node: NodeProto, inputs: Mapping[str, Value], opsets: Mapping[str, int], known: Mapping[str, TensorProto]
) -> ModelProto:
    """A model of this node alone, which is the one form that every library of rules takes."""
    model = ModelProto(ir_version=8, opset_import=[helper.make_opsetid(*item) for item in opsets.items()])
    model.graph.node.append(node)
    if node.domain == "ai.onnx":
        model.graph.node[0].domain = ""
    model.graph.initializer.extend(known.values())
    for name, value in inputs.items():
        if name not in known:
            model.graph.input.add(name=name, type=value.type)
    return model


def _types(
    node: NodeProto, inputs: Mapping[str, Value], opsets: Mapping[str, int], known: Mapping[str, TensorProto]
) -> dict[str, TypeProto]:
    types = {name: TypeProto() for name in node.output if name}
    model = _model_of(node, inputs, opsets, known)
    domain = model.graph.node[0].domain
    # ONNX Runtime's optimiser writes operators into opsets from before they were standard.
    if defs.has(node.op_type, opsets.get(domain, 0), domain):
        try:
            model = shape_inference.infer_shapes(model, strict_mode=True)
        except (shape_inference.InferenceError, ValueError, RuntimeError) as error:
            cause = str(error).strip().rpartition("Error] ")[2]
            shapes = ", ".join(str(inputs[name].shape) for name in node.input if name)
            raise InputError(f"{describe(node)} is not valid on inputs of shape {shapes}: {cause}") from None
    elif has_rule(node) and all(value.shape is not None for value in inputs.values()):
        model.graph.output.extend(helper.make_value_info(name, kind) for name, kind in types.items())
        return types | {name: kind for name, kind in fused.output_types(model).items() if name in types}
    return types | {info.name: info.type for info in model.graph.value_info if info.name in types}


def _is_computable(node: NodeProto, inputs: Mapping[str, Value], types: Mapping[str, TypeProto]) -> bool:
    """Whether the node's outputs are small, and do not depend on data."""
    if not (all(value.compute for value in inputs.values()) and _is_standard(node) and is_repeatable(node)):
        return False
    shapes = (Value(kind).shape for kind in types.values())
    return operator_of(node) in _FILTERS or all(s is not None and math.prod(s) <= SMALL for s in shapes)


def _evaluate(
    node: NodeProto, inputs: Mapping[str, Value], opsets: Mapping[str, int], types: Mapping[str, TypeProto]
) -> Mapping[str, NDArray[Any]]:
    from onnx.reference import ReferenceEvaluator

    model = _model_of(node, inputs, opsets, {})
    model.graph.output.extend(helper.make_value_info(name, kind) for name, kind in types.items())
    feeds = {name: value.contents for name, value in inputs.items()}
    try:
        arrays = ReferenceEvaluator(model).run(None, feeds)
    except Exception as error:
        raise InputError(f"{describe(node)} decides a shape, but cannot be computed: {error}") from None
    return {name: np.asarray(array) for name, array in zip(types, arrays, strict=True)}
