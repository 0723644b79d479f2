"""Small TFLite models, written and read with the runtime's own schema, and a way to run them."""

import numpy as np
import pytest

flatbuffers = pytest.importorskip("flatbuffers")
runtime = pytest.importorskip("tflite_micro").runtime
schema = runtime.schema_fb

PLAN_NAME = b"OfflineMemoryAllocation"
_TYPES = {
    "float32": schema.TensorType.FLOAT32,
    "int32": schema.TensorType.INT32,
    "int8": schema.TensorType.INT8,
    "uint8": schema.TensorType.UINT8,
    "int16": schema.TensorType.INT16,
    "int64": schema.TensorType.INT64,
    "bool": schema.TensorType.BOOL,
}


def record(kind, **fields):
    value = getattr(schema, f"{kind}T")()
    vars(value).update(fields)
    return value


def pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def unpack(content):
    return schema.ModelT.InitFromPackedBuf(content, 0)


def offsets_in(content):
    """The offline plan, or None."""
    model = unpack(content)
    plans = [model.buffers[entry.buffer].data for entry in model.metadata or () if entry.name == PLAN_NAME]
    if not plans:
        return None
    (words,) = [plan.view("<i4").tolist() for plan in plans]
    assert words[:3] == [0, len(model.subgraphs), sum(len(graph.tensors) for graph in model.subgraphs)]
    return words[3:]


def with_plan(content, offsets):
    model = unpack(content)
    words = np.array([0, len(model.subgraphs), len(offsets), *offsets], "<i4")
    model.metadata = [record("Metadata", name=PLAN_NAME, buffer=len(model.buffers))]
    model.buffers.append(record("Buffer", data=words.view(np.uint8)))
    return pack(model)


def run(content, rounds=6, arena=1 << 23):
    """The outputs over several rounds of seeded inputs."""
    interpreter = runtime.Interpreter.from_bytes(content, arena_size=arena)
    main = unpack(content).subgraphs[0]
    generator, outputs = np.random.default_rng(7), []
    for _ in range(rounds):
        for index in range(len(main.inputs)):
            details = interpreter.get_input_details(index)
            values = generator.uniform(-100, 100, details["shape"])
            interpreter.set_input(values.astype(details["dtype"]), index)
        interpreter.invoke()
        outputs += [interpreter.get_output(index).tobytes() for index in range(len(main.outputs))]
    return outputs


class Model:
    def __init__(self):
        self.proto = record("Model", version=3, operatorCodes=[], subgraphs=[], buffers=[record("Buffer")])
        self.main = Graph(self.proto)

    def graph(self):
        return Graph(self.proto)

    def bytes(self):
        return pack(self.proto)


class Graph:
    """A subgraph. Its tensors are known by their index."""

    def __init__(self, model):
        self.model, self.index = model, len(model.subgraphs)
        self.proto = record("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        model.subgraphs.append(self.proto)

    def tensor(self, *shape, dtype="float32", **fields):
        name = f"{self.index}/{len(self.proto.tensors)}"
        self.proto.tensors.append(
            record("Tensor", shape=shape, type=_TYPES[dtype], **{"name": name, **fields})
        )
        return len(self.proto.tensors) - 1

    def input(self, *shape, **fields):
        self.proto.inputs.append(self.tensor(*shape, **fields))
        return self.proto.inputs[-1]

    def constant(self, values, dtype="float32"):
        array = np.atleast_1d(np.asarray(values, dtype))
        self.model.buffers.append(record("Buffer", data=array.reshape(-1).view(np.uint8)))
        return self.tensor(*array.shape, dtype=dtype, buffer=len(self.model.buffers) - 1)

    def returns(self, *tensors):
        self.proto.outputs = list(tensors)

    def length(self, tensor):
        return self.proto.tensors[tensor].shape[0]

    def apply(self, name, inputs, outputs, options=None, **fields):
        code = getattr(schema.BuiltinOperator, name)
        codes = self.model.operatorCodes
        codes.append(record("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127)))
        operator = record("Operator", opcodeIndex=len(codes) - 1, inputs=inputs, outputs=outputs)
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = record(options, **fields)
        self.proto.operators.append(operator)
        return outputs[0] if len(outputs) == 1 else outputs

    def sin(self, x):
        return self.apply("SIN", [x], [self.tensor(self.length(x))])

    def add(self, x, y):
        return self.apply("ADD", [x, y], [self.tensor(self.length(x))], "AddOptions")

    def less(self, x, y):
        return self.apply("LESS", [x, y], [self.tensor(1, dtype="bool")])

    def resize(self, x, length):
        """A vector of another length, to which every element of `x` contributes."""
        weights = np.random.default_rng(length).standard_normal((length, self.length(x)))
        inputs = [x, self.constant(weights), -1]
        return self.apply(
            "FULLY_CONNECTED", inputs, [self.tensor(length)], "FullyConnectedOptions", keepNumDims=True
        )

    def branch(self, condition, x, then, otherwise):
        indices = {"thenSubgraphIndex": then.index, "elseSubgraphIndex": otherwise.index}
        return self.apply("IF", [condition, x], [self.tensor(self.length(x))], "IfOptions", **indices)

    def repeat(self, x, times, body):
        """`body` takes and gives a counter and a vector."""
        test = Graph(self.model)
        count = test.input(1)
        test.input(self.length(x))
        test.returns(test.less(count, test.constant(times)))
        indices = {"condSubgraphIndex": test.index, "bodySubgraphIndex": body.index}
        outputs = [self.tensor(1), self.tensor(self.length(x))]
        return self.apply("WHILE", [self.constant(0), x], outputs, "WhileOptions", **indices)[1]

    def remember(self, x):
        """An SVDF layer, whose variable tensor holds its last inputs."""
        generator, length = np.random.default_rng(0), self.length(x)
        row = self.apply("RESHAPE", [x], [self.tensor(1, length)])
        weights = [
            self.constant(generator.standard_normal(shape)) for shape in ((length, length), (length, 3))
        ]
        state = self.tensor(1, 3 * length, isVariable=True)
        inputs = [row, *weights, self.constant(np.zeros(length)), state]
        y = self.apply("SVDF", inputs, [self.tensor(1, length)], "SVDFOptions", rank=1)
        return self.apply("RESHAPE", [y], [self.tensor(length)])


def chain(*lengths):
    model = Model()
    x = model.main.input(lengths[0])
    for length in lengths[1:]:
        x = model.main.resize(x, length)
    model.main.returns(x)
    return model


def hourglass():
    """A chain on which the runtime's own plan needs 16,000 bytes, where 12,000 are enough."""
    return chain(1500, 1000, 1000, 2000)


def tangle(seed):
    """Random vectors with long lives, nested branches and loops, and branches that are used twice."""
    generator, model = np.random.default_rng(seed), Model()

    def grow(graph, x, depth):
        made = [x]

        def pick():
            return made[generator.integers(len(made))]

        for _ in range(generator.integers(0, 4) if depth else 8):
            y, kind = pick(), generator.integers(5 if depth < 2 else 3)
            if kind == 0:
                made.append(graph.sin(graph.resize(y, int(generator.integers(1, 40)))))
            elif kind in (1, 2):
                made.append(graph.add(y, graph.resize(pick(), graph.length(y))))
            elif kind == 3:
                arms = [model.graph(), model.graph()]
                for arm in arms:
                    arm.returns(grow(arm, arm.input(graph.length(y)), depth + 1))
                for _ in range(generator.integers(1, 3)):
                    y = graph.branch(graph.less(graph.resize(pick(), 1), graph.constant(0)), y, *arms)
                    made.append(y)
            else:
                body = model.graph()
                count, z = body.input(1), body.input(graph.length(y))
                body.returns(body.add(count, body.constant(1)), grow(body, z, depth + 1))
                made.append(graph.repeat(y, 3, body))
        for y in made[1:]:
            x = graph.sin(graph.add(x, graph.resize(y, graph.length(x))))
        return x

    model.main.returns(grow(model.main, model.main.input(8), 0))
    return model
