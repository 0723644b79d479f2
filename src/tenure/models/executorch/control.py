"""The memory of branches and loop bodies, which ExecuTorch plans first, each from offset 0 of every memory.

A branch hands back its results where they lie. So if a second `cond` runs while the first one's result is
still needed, it overwrites that result, silently. Such a node's memory has to be moved.
"""

import operator
import warnings
from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from executorch.exir.tensor import TensorSpec
    from torch.fx import GraphModule, Node


@dataclass(frozen=True)
class Region:
    """What one node of control flow needs, from step `lower` up to, but not including, `upper`.

    Attributes:
        sizes: Its bytes in each memory.
        specs: The tensors that lie there, at any depth.
    """

    name: str
    lower: int
    upper: int
    sizes: list[int]
    specs: list["TensorSpec"]


def displaced_regions(module: "GraphModule") -> list[Region]:
    """The regions that cannot stay at the bottom of the memories, since another is live there."""
    nodes = {step: node for step, node in enumerate(module.graph.nodes) if _bodies(module, node)}
    users = Counter(body for node in nodes.values() for body in set(_bodies(module, node)))
    displaced, bottom_free_from = [], 0
    for step, node in nodes.items():
        bodies, upper = _bodies(module, node), _last_use(node, step) + 1
        # A body that two nodes share has one set of offsets, which must suit both.
        if step >= bottom_free_from or any(users[body] > 1 for body in bodies):
            bottom_free_from = max(bottom_free_from, upper)
            continue
        sizes = zip_longest(*(body.meta["non_const_buffer_sizes"] for body in bodies), fillvalue=0)
        specs = [spec for body in bodies for spec in _placed_specs(body)]
        displaced.append(Region(node.name, step, upper, [max(each) for each in sizes], specs))
    return displaced


def warn_of_lost_views(module: "GraphModule") -> None:
    """The emitter points a view at its base's planned place, where a branch's result never lands."""
    import torch
    from executorch.exir.memory import view

    for node in module.graph.find_nodes(op="call_function", target=torch.ops.higher_order.cond):
        if any(user.target is view for result in node.users for user in result.users):
            warnings.warn(
                f"executorch_planner: ExecuTorch misreads a view of the result of {node.name!r}, under any "
                "plan; pass remove_view_copy=False to ExecutorchBackendConfig",
                stacklevel=1,
            )


def _bodies(module: "GraphModule", node: "Node") -> list["GraphModule"]:
    attributes = (getattr(module, str(n.target)) for n in node.all_input_nodes if n.op == "get_attr")
    return [body for body in attributes if "non_const_buffer_sizes" in getattr(body, "meta", ())]


def _last_use(node: "Node", step: int) -> int:
    import torch
    from executorch.exir.memory_planning import get_node_tensor_specs

    if node.target is torch.ops.higher_order.map_impl:  # It copies each result out as it goes.
        return step
    results = [node, *(user for user in node.users if user.target is operator.getitem)]
    return max([step, *(spec.lifetime[1] for result in results for spec in get_node_tensor_specs(result))])


def _placed_specs(body: "GraphModule") -> list["TensorSpec"]:
    from executorch.exir.memory_planning import get_node_tensor_specs
    from torch.fx import GraphModule

    graphs = [module.graph for module in body.modules() if isinstance(module, GraphModule)]
    specs = (spec for graph in graphs for node in graph.nodes for spec in get_node_tensor_specs(node))
    return [spec for spec in specs if spec.mem_offset is not None]
