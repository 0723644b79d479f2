"""PyTorch models for the tests, and ways to export, plan and run them in ExecuTorch."""

from random import Random
from types import SimpleNamespace

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.memory_planning import (
    MemoryPlanningAlgorithmSuite,
    Verifier,
    get_node_tensor_specs,
    greedy,
)
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from executorch.exir.tensor import TensorSpec
from executorch.runtime import Runtime
from functorch.experimental import control_flow
from torch import nn

import tenure as tn


class Cnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.inner, self.head = (
            nn.Conv2d(3, 8, 3),
            nn.Conv2d(8, 8, 3, padding=1),
            nn.Linear(392, 5),
        )

    def forward(self, x):
        x = self.stem(x).relu()
        return self.head(nn.functional.max_pool2d(x + self.inner(x).cumsum(1), 2).flatten(1))


class Branches(nn.Module):
    def forward(self, x):
        kept = x.cos()
        y = torch.cond(x.sum() > 0, lambda x: (x @ x).sin() @ x, lambda x: x.exp() - x.tanh(), (x.sin(),))
        return (y * kept).tanh() + y


class LiveResults(nn.Module):
    """Each node of control flow runs while an earlier one's result is still needed."""

    def forward(self, x):
        def nested(x):
            a = torch.cond(x.sum() > 1, lambda x: x.exp().sin(), lambda x: x.tanh(), (x,))
            return torch.cond(x.sum() > 2, lambda a: (a @ a).cos(), lambda a: a.sigmoid(), (a,)) + a

        first = torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,))
        second = torch.cond(x.sum() > 0, nested, lambda x: -x, (x,))
        rows = control_flow.map(lambda row: row.cos().exp(), x)
        return second @ rows.tanh() - first


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("memory", torch.ones(4, 8))

    def forward(self, x):
        self.memory.add_(x.sin())
        y = self.memory.cos().repeat(4, 1)
        return (y @ y.T).tanh().sum(0)


class Viewing(nn.Module):
    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,)).view(16) + 1


class Patching(nn.Module):
    def forward(self, x):
        patched = x.sin().index_put((torch.tensor([1]),), x[:1].cos())
        return (x @ x).exp().cos() + patched


class InvertedResidual(nn.Module):
    def __init__(self, given, made, stride, expansion):
        super().__init__()
        wide = given * expansion
        expand = convolution(given, wide, 1) if expansion > 1 else []
        self.layers = nn.Sequential(
            *expand, *convolution(wide, wide, 3, stride, wide), *convolution(wide, made, 1)[:2]
        )
        self.adds = stride == 1 and given == made

    def forward(self, x):
        return x + self.layers(x) if self.adds else self.layers(x)


def convolution(given, made, kernel, stride=1, groups=1):
    layers = [
        nn.Conv2d(given, made, kernel, stride, kernel // 2, groups=groups, bias=False),
        nn.BatchNorm2d(made),
    ]
    nn.init.kaiming_normal_(layers[0].weight)  # With the default, the signal would fade below any tolerance.
    return [*layers, nn.ReLU6()]


def mobilenet_v2(stages=7, classes=1000):
    """The network of Sandler et al. (2018), or its first stages, with random weights."""
    table = (
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    )
    layers, given = convolution(3, 32, 3, 2), 32
    for expansion, made, repeats, stride in table[:stages]:
        for repeat in range(repeats):
            layers.append(InvertedResidual(given, made, 1 if repeat else stride, expansion))
            given = made
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1280, classes)
    return nn.Sequential(*layers, *convolution(given, 1280, 1), *head)


class EveryElementWise(nn.Module):
    """Each operator takes a fresh operand, on either side, and beside one that is broadcast."""

    def forward(self, x):
        functional = nn.functional
        unary = [
            *(torch.abs, torch.ceil, torch.floor, torch.neg, torch.reciprocal, torch.round, torch.rsqrt),
            *(
                torch.sqrt,
                torch.trunc,
                torch.erf,
                torch.exp,
                torch.expm1,
                torch.log,
                torch.log10,
                torch.log1p,
            ),
            *(torch.log2, torch.sin, torch.cos, torch.tan, torch.asin, torch.acos, torch.atan, torch.sinh),
            *(torch.cosh, torch.tanh, torch.asinh, torch.atanh, torch.relu, torch.sigmoid, functional.gelu),
            *(functional.leaky_relu, functional.elu, functional.hardtanh, lambda a: (a + 1).acosh()),
            *(lambda a: a.clamp(0.2, 0.5), lambda a: a**3, lambda a: a * a),
            lambda a: functional.batch_norm(a, x[0, :, 0], x[1, :, 0]),
        ]
        binary = [
            torch.add,
            torch.sub,
            torch.mul,
            torch.div,
            torch.pow,
            torch.fmod,
            torch.remainder,
            torch.atan2,
        ]
        binary += [torch.maximum, torch.minimum, lambda a, b: torch.where(x > 0.5, a, b)]
        logic = [torch.bitwise_and, torch.bitwise_or, torch.bitwise_xor, lambda a, b: a.bitwise_not()]
        logic += [torch.logical_and, torch.logical_or, torch.logical_xor, lambda a, b: a.logical_not()]
        results = [function(x.flip(0)) for function in unary]
        for other in (x, x[0], x[..., :1]):
            results += [function(x.flip(1), other) for function in binary]
            results += [function(other, x.flip(1)) for function in binary]
        return torch.stack(results + [function(x > 0.3, x < 0.6).float() for function in logic])


class Tangle(nn.Module):
    """Views, broadcasts and element-wise steps, on values that are read again at random."""

    def __init__(self, seed):
        super().__init__()
        self.seed = seed

    def forward(self, x):
        steps = [
            *(
                lambda a, b: a.sin(),
                lambda a, b: a - b,
                lambda a, b: b.maximum(a),
                lambda a, b: a.T.contiguous() + b,
            ),
            *(lambda a, b: a.view(-1).cos().view(4, 4), lambda a, b: a.view(2, 8).view(4, 4) * b),
            *(lambda a, b: a.sum(1, keepdim=True) + b, lambda a, b: (a @ b).tanh()),
            lambda a, b: a.index_put((torch.tensor([1]),), b[:1]),
        ]
        random, values = Random(self.seed), [x]
        for _ in range(40):
            a, b = (values[-min(1 + int(random.expovariate(rate)), len(values))] for rate in (1.5, 0.5))
            values.append(random.choice(steps)(a, b))
        return torch.stack(values[-3:] + random.sample(values, 3))


class Placing(MemoryPlanningPass):
    def run(self, graph_module, graph_signature=None):
        for node in graph_module.graph.nodes:
            if node.target == torch.ops.aten.convolution.out:
                node.meta["spec"].mem_id = 3
            if node.target == torch.ops.aten.relu.out:
                node.meta["spec"].mem_id = 3
                node.meta["spec"].storage_base = node.args[0].meta["spec"]
        return super().run(graph_module, graph_signature)


def encoder():
    return nn.Sequential(*(nn.TransformerEncoderLayer(256, 8, 1024, batch_first=True) for _ in range(4)))


class Recording:
    """Calls the planner, and notes the figures of the last graph, which is the outermost."""

    __name__ = "recording"

    def __call__(self, alignment, specs, module, signature, padding):
        self.default = sum(greedy(alignment, specs, module, signature, padding).bufsizes)
        result = tn.executorch_planner()(alignment, specs, module, signature, padding)
        live = [
            sum(s.allocated_memory for s in specs if s.lifetime[0] <= t <= s.lifetime[1])
            for t in {spec.lifetime[0] for spec in specs}
        ]
        self.bound, self.padding = max(live), padding
        self.top = max(result.spec_dict[spec].mem_offset + spec.allocated_memory for spec in specs)
        return result


def lower(model, example, delegated=False):
    with torch.no_grad():
        return to_edge_transform_and_lower(
            torch.export.export(model.eval(), (example,)),
            partitioner=[XnnpackPartitioner()] if delegated else None,
        )


def planned(edge, *algorithms, kind=MemoryPlanningPass, **settings):
    planning = kind(MemoryPlanningAlgorithmSuite(list(algorithms)))
    passes = [InitializedMutableBufferPass(["memory"])]
    config = ExecutorchBackendConfig(passes, memory_planning_pass=planning, **settings)
    return edge.to_executorch(config)


def arenas(program):
    return program.executorch_program.execution_plan[0].non_const_buffer_sizes[1:]


def run_in_place(program):
    """The names of the operators whose result lies in an operand."""
    nodes = program.exported_program().graph_module.graph.nodes
    kernels = [node for node in nodes if hasattr(node.target, "_schema") and get_node_tensor_specs(node)]
    return {
        node.target._schema.name.removeprefix("aten::")
        for node in kernels
        if get_node_tensor_specs(node)[0].storage_base is not None
    }


def loaded(program):
    exported = program.exported_program()
    Verifier(exported.graph_module, True, True, True, exported.graph_signature).verify_storage_reuse()
    return Runtime.get().load_program(program.buffer).load_method("forward")


def assert_matches_eager(program, model, example, scales=(1, -1, 0.5)):
    method = loaded(program)
    for x in (scale * example for scale in scales):
        with torch.no_grad():
            torch.testing.assert_close(method.execute([x])[0], model(x), rtol=1e-3, atol=1e-4)


def spec(size, first, last, **fields):
    tensor = TensorSpec(torch.uint8, torch.Size([size]))
    vars(tensor).update(lifetime=[first, last], **fields)
    return tensor


def place(specs, *, alignment=16, reserved=(), padding=0, **options):
    module = SimpleNamespace(input_mem_buffer_sizes=list(reserved))
    result = tn.executorch_planner(**options)(alignment, set(specs), module, None, padding)
    return [result.spec_dict[tensor] for tensor in specs], result.bufsizes
