"""ExecuTorch: an algorithm for its memory planning pass."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tenure.errors import DoesNotFitError, InputError
from tenure.files import naming
from tenure.models.executorch.control import displaced_regions, warn_of_lost_views
from tenure.models.executorch.storage import DEFAULT_MEMORY, base_of, memory_of, update_specs
from tenure.models.isolation import is_installed
from tenure.planning.block import Block
from tenure.planning.solver import plan

if TYPE_CHECKING:
    from executorch.exir.memory_planning import MemoryAlgoResult
    from executorch.exir.tensor import TensorSpec
    from torch.fx import GraphModule


def executorch_planner(*, in_place: bool = False, **options: Any) -> "_Algorithm":
    """An algorithm for ExecuTorch's `MemoryPlanningAlgorithmSuite`.

    Args:
        in_place: Let the result of an element-wise operator overwrite an operand that nothing reads later.
            ExecuTorch's portable and optimised kernels allow that.
        **options: As for `plan`. They apply to each memory id of each graph, and `capacity` counts
            all of that memory: its tensors, its control flow's tensors and any padding for a delegate.
    """
    with naming("executorch_planner"):
        if not is_installed("executorch"):
            raise InputError("ExecuTorch is not installed: pip install executorch")
        if not isinstance(in_place, bool):
            raise InputError(f"in_place must be True or False, not {in_place!r}")
        plan([], **options)  # A bad option is reported now, not after a long export.
    return _Algorithm(options, in_place)


@dataclass(frozen=True, eq=False)
class _Algorithm:
    _options: Mapping[str, Any]
    _in_place: bool = False

    __name__ = "tenure"  # The suite files each result under its algorithm's name.

    def __call__(
        self,
        alignment: int,
        specs: Iterable["TensorSpec"],
        graph_module: "GraphModule",
        graph_signature: object = None,
        extra_padding: int = 0,
    ) -> "MemoryAlgoResult":
        from executorch.exir.memory_planning import MemoryAlgoResult, SpecAllocResult

        # The bodies of control flow have been planned already, at the bottom of each memory.
        reserved = getattr(graph_module, "input_mem_buffer_sizes", None) or []
        specs, regions = list(specs), []
        if hasattr(graph_module, "graph"):
            update_specs(graph_module, specs, self._in_place)
            warn_of_lost_views(graph_module)
            regions = displaced_regions(graph_module)
        with naming("executorch_planner"):
            memories = _by_memory(specs)
            sizes = [*reserved, *[0] * (max([DEFAULT_MEMORY, *memories]) + 1 - len(reserved))]
            places = {}
            for memory, bottom in enumerate(sizes):
                tensors = _blocks(memories.get(memory, []), alignment)
                moved = [region for region in regions if any(region.sizes[memory : memory + 1])]
                blocks = [*tensors.values()]
                blocks += (
                    Block(r.name, r.lower, r.upper, r.sizes[memory], alignment=alignment) for r in moved
                )
                if not blocks:
                    continue
                offsets, sizes[memory] = self._place(blocks, bottom, extra_padding, memory)
                offset_of = {
                    spec: offsets[region.name] + spec.mem_offset
                    for region in moved
                    for spec in region.specs
                    if spec.mem_id == memory
                }
                offset_of |= {spec: offsets[block.id] for spec, block in tensors.items()}
                for spec, storage in _storage_ids(offset_of).items():
                    places[spec] = SpecAllocResult(memory, storage, offset_of[spec])
        return MemoryAlgoResult(places, sizes)

    def _place(
        self, blocks: list[Block], bottom: int, padding: int, memory: int
    ) -> tuple[Mapping[str, int], int]:
        """The offsets, and the memory's size. XNNPACK reads past a tensor's end, so the top one is padded."""
        if bottom:
            blocks = [*blocks, Block("control flow", 0, max(b.upper for b in blocks), bottom, offset=0)]
        options = dict(self._options)
        if (capacity := options.get("capacity")) is not None:
            options["capacity"] = max(capacity - padding, 0)
        try:
            result = plan(blocks, **options)
        except DoesNotFitError as error:
            note = f", less {padding} bytes of padding" if padding else ""
            error.args = (f"executorch_planner: memory {memory}{note}: {error}",)
            raise
        return result.offsets, result.size + padding


def _by_memory(specs: Iterable["TensorSpec"]) -> dict[int, list["TensorSpec"]]:
    """The tensors of each memory id. An alias lies wherever its base does."""
    # A set's order changes from run to run, and the plan should not.
    ordered = dict.fromkeys(sorted(specs, key=lambda spec: (*spec.lifetime, spec.nbytes())))
    memories: dict[int, list[TensorSpec]] = {}
    for spec in ordered:
        chain = [spec]
        while (base := base_of(chain[-1])) is not None:
            if base not in ordered or base in chain:
                fault = "itself" if base in chain else "a tensor that is not planned, such as a constant"
                raise InputError(f"a tensor of shape {spec.shape} takes its storage from {fault}")
            chain.append(base)
        memory = memory_of(chain[-1])
        if memory < 1:
            raise InputError(f"a tensor of shape {spec.shape} has mem_id {memory}; ids start at 1")
        if spec.mem_id not in (None, memory):
            raise InputError(
                f"a tensor of shape {spec.shape} has mem_id {spec.mem_id}, but takes its storage from one "
                f"in memory {memory}; give both the same id"
            )
        memories.setdefault(memory, []).append(spec)
    return memories


def _blocks(specs: Sequence["TensorSpec"], alignment: int) -> dict["TensorSpec", Block]:
    ids = {spec: f"{index}: {spec.dtype}{list(spec.shape)}" for index, spec in enumerate(specs)}
    blocks = {}
    for spec, name in ids.items():
        # ExecuTorch's lifetimes are closed, and that of a mutable buffer spans the whole graph already.
        lower, upper = spec.lifetime[0], spec.lifetime[1] + 1
        size = spec.realign(alignment)
        if (base := base_of(spec)) is None:
            blocks[spec] = Block(name, lower, upper, size, alignment=alignment)
        else:
            within = spec.storage_base_offset
            blocks[spec] = Block(name, lower, upper, spec.nbytes(), alias_of=ids[base], alias_offset=within)
    return blocks


def _storage_ids(offsets: Mapping["TensorSpec", int]) -> dict["TensorSpec", int]:
    """Number the runs of overlapping tensors, since any two that ever share a byte must have one id."""
    ids = {}
    count = end = 0
    for spec, offset in sorted(offsets.items(), key=operator.itemgetter(1)):
        count += offset >= end
        end = max(end, offset + spec.allocated_memory)
        ids[spec] = count - 1
    return ids
