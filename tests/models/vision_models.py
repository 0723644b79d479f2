"""Convolutional TFLite models with random weights, in float32, int8 or int16."""

import math

import numpy as np

from tests.models.tflite_models import Model, record, schema

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID


class Network:
    """Its scales keep activations spread over their range, so that a wrong row shows in the output."""

    def __init__(self, shape, dtype="int8", seed=0):
        self.model, self.dtype, self.generator = Model(), dtype, np.random.default_rng(seed)
        self.graph = self.model.main
        self.input = self.tensor(1, *shape)
        self.graph.proto.inputs.append(self.input)

    def bytes(self, *outputs):
        self.graph.returns(*outputs)
        return self.model.bytes()

    def shape(self, x):
        return tuple(self.graph.proto.tensors[x].shape)

    def tensor(self, *shape, like=None):
        x = self.graph.tensor(*shape, dtype=self.dtype)
        zero_point = int(self.generator.integers(-20, 20)) if self.dtype == "int8" else 0
        own = record("QuantizationParameters", scale=[1 / 32], zeroPoint=[zero_point])
        tensors = self.graph.proto.tensors
        if self.dtype != "float32":
            tensors[x].quantization = own if like is None else tensors[like].quantization
        return x

    def constant(self, values, dtype, scales, axis=0):
        if self.dtype == "float32":
            return self.graph.constant(values)
        spread = np.expand_dims(scales, [k for k in range(values.ndim) if k != axis])
        x = self.graph.constant(np.clip(values / spread, -127, 127).round(), dtype)
        self.graph.proto.tensors[x].quantization = record(
            "QuantizationParameters", scale=list(scales), zeroPoint=[0] * len(scales), quantizedDimension=axis
        )
        return x

    def windowed(self, x, channels, size, stride, dilation, padding):
        def outputs(length, size, stride, dilation):
            reach = 1 if padding == SAME else (size - 1) * dilation + 1
            return (length - reach) // stride + 1

        return 1, *map(outputs, self.shape(x)[1:3], size, stride, dilation), channels

    def conv(self, x, channels, size=(3, 3), stride=(1, 1), dilation=(1, 1), padding=SAME, depthwise=False):
        depth = self.shape(x)[3]
        shape = (1, *size, channels) if depthwise else (channels, *size, depth)
        deviation = (math.prod(shape) / channels) ** -0.5
        scales = deviation / self.generator.uniform(30, 50, channels if self.generator.random() < 0.8 else 1)
        weights = self.constant(self.generator.normal(0, deviation, shape), "int8", scales, 3 * depthwise)
        wide = "int32" if self.dtype == "int8" else "int64"
        bias = self.constant(self.generator.normal(0, 0.1, channels), wide, scales / 32)
        y = self.tensor(*self.windowed(x, channels, size, stride, dilation, padding))
        fields = {"padding": padding, "strideH": stride[0], "strideW": stride[1]}
        fields |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
        if depthwise:
            fields |= {"depthMultiplier": channels // depth}
        name, options = ("DEPTHWISE_CONV_2D", "DepthwiseConv2D") if depthwise else ("CONV_2D", "Conv2D")
        return self.graph.apply(name, [x, weights, bias], [y], f"{options}Options", **fields)

    def pool(self, x, name, size=(2, 2), stride=(2, 2), padding=VALID):
        y = self.tensor(*self.windowed(x, self.shape(x)[3], size, stride, (1, 1), padding), like=x)
        fields = {"filterHeight": size[0], "filterWidth": size[1], "strideH": stride[0], "strideW": stride[1]}
        return self.graph.apply(name, [x], [y], "Pool2DOptions", padding=padding, **fields)

    def pad(self, x, amounts, keeps_scale=True):
        shape = [length + int(sum(pair)) for length, pair in zip(self.shape(x), amounts, strict=True)]
        y = self.tensor(*shape, like=x if keeps_scale else None)
        return self.graph.apply("PAD", [x, self.graph.constant(amounts, "int32")], [y])

    def parameter(self, *shape):
        return self.constant(self.generator.uniform(0.3, 1.5, shape), self.dtype, [1 / 64])

    def elementwise(self, name, *operands):
        shape = np.broadcast_shapes(*map(self.shape, operands))
        options = {"ADD": "AddOptions", "SUB": "SubOptions", "MUL": "MulOptions"}.get(name)
        fields = {"potScaleInt16": False} if name in ("ADD", "SUB") else {}
        return self.graph.apply(name, list(operands), [self.tensor(*shape)], options, **fields)

    def concatenate(self, x, y, axis):
        shape = list(self.shape(x))
        shape[axis] += self.shape(y)[axis]
        return self.graph.apply(
            "CONCATENATION", [x, y], [self.tensor(*shape, like=x)], "ConcatenationOptions", axis=axis
        )

    def mean(self, x, keep=True):
        y = self.tensor(*((1, 1, 1) if keep else (1,)), self.shape(x)[3])
        axes = self.graph.constant([1, 2], "int32")
        return self.graph.apply("MEAN", [x, axes], [y], "ReducerOptions", keepDims=keep)

    def converted(self, x, dtype):
        """A tensor like `x` of another type, as at the two ends of a quantised model."""
        y = self.graph.tensor(*self.shape(x), dtype=dtype)
        if dtype == "uint8":
            self.graph.proto.tensors[y].quantization = record(
                "QuantizationParameters", scale=[1 / 32], zeroPoint=[128]
            )
        return y


def bottleneck(dtype="int8", edge=None, size=32):
    """An inverted residual block of MobileNetV2, and a head. `edge` is the type of its input, if another."""
    net = Network((size, size, 3), dtype)
    if edge:
        net.graph.proto.inputs = [net.converted(net.input, edge)]
        net.graph.apply("QUANTIZE", net.graph.proto.inputs, [net.input])
    x = net.conv(net.input, 8)
    wide = net.pad(net.conv(x, 48, (1, 1)), [[0, 0], [1, 1], [1, 1], [0, 0]])
    narrow = net.conv(net.conv(wide, 48, padding=VALID, depthwise=True), 8, (1, 1))
    return net.bytes(net.pool(net.elementwise("ADD", x, narrow), "MAX_POOL_2D"))


def thicket(seed):
    """Random layers of odd sizes, with strides, dilation, each padding, branches and several outputs."""
    random = np.random.default_rng(seed)
    dtype = str(random.choice(["int8", "int8", "float32", "int16"]))
    net = Network((*random.integers(9, 34, 2).tolist(), int(random.choice([1, 3, 4, 8]))), dtype, seed)

    def pair(*choices):
        return (
            tuple(random.choice(choices, 2).tolist())
            if random.random() < 0.5
            else (int(random.choice(choices)),) * 2
        )

    def geometry(x):
        size, stride, dilation = pair(1, 2, 3, 3, 3, 4, 5), pair(1, 1, 1, 2, 2, 3), pair(1, 1, 1, 2, 3)
        fits = min(net.windowed(x, 1, size, stride, dilation, VALID)) > 0
        return size, stride, dilation, VALID if fits and random.random() < 0.4 else SAME

    def layer(x):
        _, height, width, depth = net.shape(x)
        kind = random.choice(
            ["conv", "depthwise", "pool", "pad", "residual", "parameter", "unary", "join", "gate", "neck"]
        )
        if kind == "conv":
            return net.conv(x, int(random.choice([3, 8, 12, 18, 32])), *geometry(x))
        if kind == "depthwise":
            return net.conv(
                x, depth * int(random.choice([1, 1, 2]) if depth > 1 else 8), *geometry(x), depthwise=True
            )
        if kind == "neck":
            wide = net.conv(x, int(random.choice([16, 24, 40])), pair(1, 3))
            return net.conv(wide, net.shape(wide)[3], pair(2, 3, 5), pair(2, 3), depthwise=True)
        if kind == "pool":
            size, stride, _, padding = geometry(x)
            return net.pool(x, str(random.choice(["MAX_POOL_2D", "AVERAGE_POOL_2D"])), size, stride, padding)
        if kind == "pad":
            amounts = [[0, 0], *random.integers(0, 3, (2, 2)).tolist(), [0, 4 * (random.random() < 0.2)]]
            y = net.pad(x, amounts, keeps_scale=random.random() < 0.8)
            return net.conv(y, 8, *geometry(y)) if random.random() < 0.7 else y
        if kind == "residual":
            y = net.conv(net.conv(x, 16, pair(1, 3)), depth, pair(1, 2, 3), dilation=pair(1, 1, 2))
            return net.elementwise(str(random.choice(["ADD", "SUB"])), *random.permutation([x, y]).tolist())
        if kind == "parameter":
            shape = [(depth,), (1, 1, depth), (1,), (1, height, width, depth), (height, 1, 1)][
                random.integers(5)
            ]
            name = random.choice(["ADD", "MUL", "PRELU"][: 2 if dtype == "int16" else 3])
            return net.elementwise(str(name), x, net.parameter(*shape))
        if kind == "unary":
            return net.elementwise("RELU", x) if dtype != "int16" else x
        if kind == "join":
            return net.concatenate(
                x, net.pool(x, "MAX_POOL_2D", (3, 3), (1, 1), SAME), int(random.choice([1, 2, 3, -1]))
            )
        return net.elementwise("ADD", x, net.mean(x))

    made = [net.conv(net.input, int(random.choice([4, 8, 16])), *geometry(net.input), depthwise=False)]
    for _ in range(random.integers(2, 7)):
        made.append(layer(made[-1]))
    side = [made[random.integers(len(made))]] if random.random() < 0.3 else []
    return net.bytes(*dict.fromkeys([*side, made[-1]]))
