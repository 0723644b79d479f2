"""PyTorch models for the tests, and ways to export, plan and run them in ExecuTorch."""

from types import SimpleNamespace

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.memory_planning import MemoryPlanningAlgorithmSuite, Verifier, greedy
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


def assert_matches_eager(program, model, example, scales=(1, -1, 0.5)):
    exported = program.exported_program()
    Verifier(exported.graph_module, True, True, True, exported.graph_signature).verify_storage_reuse()
    method = Runtime.get().load_program(program.buffer).load_method("forward")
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
