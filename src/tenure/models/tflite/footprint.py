"""The arena that one model needs on one processor."""

from dataclasses import dataclass
from functools import cached_property

from tenure.models.tflite.arena.cpus import HOST, Cpu
from tenure.models.tflite.arena.persistent import whole_arena
from tenure.models.tflite.arena.placement import replay
from tenure.models.tflite.blocks import demand_of
from tenure.models.tflite.model import Model, Node
from tenure.models.tflite.runtime import Measurement
from tenure.planning import verifier
from tenure.planning.result import Plan


@dataclass(frozen=True)
class Footprint:
    """A model in the runtime.

    Attributes:
        arena: The fewest bytes with which it starts and runs.
        planned: The bytes of those that hold its tensors and its kernels' scratch.
        measured: Whether those two come from the runtime itself, and not from an estimate.
        layout: Where the runtime puts those tensors and that scratch, as far as Tenure can foresee it.
        steps: The operator of each step of the layout.
    """

    model: Model
    cpu: Cpu
    arena: int
    planned: int
    measured: bool
    layout: Plan
    steps: list[Node | None]

    @property
    def persistent(self) -> int:
        return self.arena - self.planned

    @property
    def basis(self) -> str:
        """How the figures came about."""
        if self.measured:
            return "measured in TFLite Micro with the host's kernels"
        return f"an estimate for {self.cpu.name}, which assumes {self.cpu.assumes}"

    @cached_property
    def usage(self) -> verifier.Usage:
        return verifier.check(self.layout.blocks, self.layout.offsets)

    @cached_property
    def labels(self) -> list[str]:
        """For each step, its operator's index and name."""
        labels: dict[Node | None, str] = {None: "no operator"}
        for number, subgraph in enumerate(self.model.subgraphs):
            for index, node in enumerate(subgraph.operators):
                labels[node] = f"{number}.{index} {node.name}" if number else f"{index} {node.name}"
        return [labels[node] for node in self.steps]


def footprint(model: Model, cpu: Cpu, on_host: Measurement | None) -> Footprint:
    demand = demand_of(model.subgraphs, model.offsets)
    layout = replay(demand, cpu)
    if on_host and cpu is HOST:
        return Footprint(model, cpu, on_host.arena, on_host.planned, True, layout, demand.steps)
    planned, arena = layout.size, whole_arena(model.subgraphs, layout.size, cpu)
    if on_host:
        # What the estimate misses on the host, such as a custom kernel's needs, it misses elsewhere too.
        foreseen = replay(demand, HOST).size
        planned += max(on_host.planned - foreseen, 0)
        missed = on_host.arena - whole_arena(model.subgraphs, max(foreseen, on_host.planned), HOST)
        arena = whole_arena(model.subgraphs, planned, cpu) + max(missed, 0)
    return Footprint(model, cpu, arena, planned, False, layout, demand.steps)
