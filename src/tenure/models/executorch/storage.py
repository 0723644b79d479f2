"""What the operator graph adds to ExecuTorch's own account of its tensors: later ends, and shared storage.

Both are written into the specs, where the suite's other algorithms and ExecuTorch's verifier see them.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING

from tenure.models.executorch.graph import graph_of, owner_of
from tenure.models.lifetimes import Timeline
from tenure.models.sharing import shared_bytes

if TYPE_CHECKING:
    from executorch.exir.tensor import TensorSpec
    from torch.fx import GraphModule

DEFAULT_MEMORY = 1  # Memory 0 holds the constants, and is never planned.


def update_specs(module: "GraphModule", specs: Collection["TensorSpec"], in_place: bool) -> None:
    graph = graph_of(module)
    timeline = Timeline([graph])
    # ExecuTorch ends a tensor's life at an in-place operator, and overlooks the readers of its result.
    for spec, (_, upper) in timeline.spans.items():
        _keep_until(spec, upper - 1)
    if not in_place:
        return
    # Tensors that the user has made share their storage are live in ways that the graph does not show.
    taken = {member for spec in specs if (base := base_of(spec)) is not None for member in (spec, base)}
    free = set(specs) - taken - set(graph.inputs)
    for memory in {memory_of(spec) for spec in free}:
        sizes = {spec: spec.nbytes() for spec in free if memory_of(spec) == memory}
        latest: dict[TensorSpec, TensorSpec] = {}
        for result, (root, _) in shared_bytes(timeline, sizes, graph.outputs).items():
            # The verifier lets a tensor overlap only its own chain of bases, so each follows the one before.
            result.storage_base, latest[root] = latest.get(root, root), result
        for result in latest.values():
            base = result
            while (base := base.storage_base) is not None:
                _keep_until(base, result.lifetime[1])


def base_of(spec: "TensorSpec") -> "TensorSpec | None":
    return None if spec.storage_base is None else owner_of(spec.storage_base)


def memory_of(spec: "TensorSpec") -> int:
    return DEFAULT_MEMORY if spec.mem_id is None else int(spec.mem_id)


def _keep_until(spec: "TensorSpec", step: int) -> None:
    first, last = spec.lifetime
    if last is not None and last < step:
        spec.lifetime = [first, step]
