"""ONNX models for the tests, and an executor that keeps every activation in an arena."""

from pathlib import Path

import numpy as np
import pytest

import tenure as tn

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"


def parse(text, opset=21):
    """A model from a graph in ONNX's text syntax."""
    opsets = f'"": {opset}, "com.microsoft": 1, "local": 1'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]> {text}")


def session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def _mentioned(node):
    yield from node.input
    for attribute in node.attribute:
        yield from (output.name for output in attribute.g.output)
        for inner in attribute.g.node:
            yield from _mentioned(inner)


def _run_node(model, node, inputs):
    declared = [
        onnx.helper.make_tensor_value_info(
            name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
        )
        for name, array in inputs.items()
    ]
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
    graph = onnx.helper.make_graph([node], "step", declared, outputs)
    step = onnx.helper.make_model(graph, ir_version=10, opset_imports=model.opset_import)
    return dict(zip(filter(None, node.output), session(step).run(None, inputs), strict=True))


def execute(model, plan, feeds):
    """The model's outputs. Each node runs alone in ONNX Runtime, on inputs that lie in the arena."""
    values = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    blocks = {block.id: block for block in plan.blocks}
    with tn.Arena(plan) as arena:

        def store(name, array):
            if name in blocks:
                assert blocks[name].size == array.nbytes, name
                values[name] = arena.tensor(name, array.shape, array.dtype).numpy()
                values[name][...] = array
            else:
                values[name] = array

        for name, array in feeds.items():
            assert name in blocks
            store(name, array)
        for node in model.graph.node:
            inputs = {name: values[name] for name in _mentioned(node) if name in values}
            for name, array in _run_node(model, node, inputs).items():
                assert (name in blocks) == any(source in blocks for source in inputs), name
                store(name, array.copy())
                # A real kernel would have been writing while it read.
                if name in blocks and blocks[name].alias_of is None:
                    assert not any(np.shares_memory(values[name], source) for source in inputs.values()), name
        return [values[output.name].copy() for output in model.graph.output]


def tangle(seed):
    """Views, broadcasts and element-wise steps, on values that are read again at random."""
    generator = np.random.default_rng(seed)
    shapes, lines = {"x": (4, 4), "row": (4,)}, []
    for step in range(24):
        names = list(shapes)
        a, b = (names[-min(generator.geometric(rate), len(names))] for rate in (0.7, 0.3))
        shape, kind = shapes[a], generator.integers(6)
        if kind == 0 and shape == (4, 4):
            call, shape = f"ReduceMax<keepdims=0>({a}, first)", (4,)
        elif kind == 1:
            call = f"Reshape({a}, {'square' if shape == (4, 4) else 'flat'})"
        elif kind == 2:
            call = f"{generator.choice(['Sin', 'Neg', 'Identity', 'Softmax'])}({a})"
        else:
            call, shape = f"{generator.choice(['Add', 'Sub', 'Max'])}({a}, {b})", max(shape, shapes[b])
        shapes[f"t{step}"] = shape
        lines.append(f"t{step} = {call}")
    outputs = [f"float{list(shapes[name])} {name}" for name in ("t23", f"t{generator.integers(23)}", "t22")]
    return parse(f"""g (float[4,4] x, float[4] row) => ({", ".join(dict.fromkeys(outputs))})
        <int64[1] first = {{0}}, int64[2] square = {{4, 4}}, int64[1] flat = {{4}}>
        {{ {" ".join(lines)} }}""")
