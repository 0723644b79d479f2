"""Records a call in PyTorch's autograd. It is imported when a tensor that requires a gradient is first seen.

The backward pass is another compiled function, made from the graph that the call ran. So it does not see
later changes to captured values, and a call of it is recorded in turn, which gives higher derivatives.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch.utils.dlpack import from_dlpack

from tenure.compiler.ir.graph import Graph
from tenure.compiler.ir.layout import Shape
from tenure.compiler.passes.derivatives import vector_jacobian_product
from tenure.compiler.tracing import Trace
from tenure.compiler.tracing.derivatives import as_function
from tenure.memory import Tensor

_Function = Callable[..., Any]
_Flags = tuple[bool, ...]

# The gradient of a shared input is found for each system, and then summed. This many are held at a time.
_MOST_ELEMENTS = 1 << 22
_BACKWARD: WeakKeyDictionary[Graph, dict[tuple[_Flags, _Flags], _Function]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Recorded:
    """A call that has run. `compile` takes a function, its core shapes and its float type."""

    name: str
    trace: Trace
    batch: Shape
    compile: Callable[[_Function, tuple[Shape, ...], np.dtype[Any]], _Function]

    def attach(self, args: Sequence[Any], arrays: Sequence[Any], results: Any) -> Any:
        """The results as tensors that lead back to the arguments, which the call read as `arrays`."""
        # PyTorch notices a tensor that changes before the backward pass. Other arrays are copied.
        inputs = [x if isinstance(x, torch.Tensor) else _copy(a) for x, a in zip(args, arrays, strict=False)]
        tensors = _Node.apply(self, self.trace.flatten(results), *inputs)  # type: ignore[no-untyped-call]
        return self.trace.pack(tensors)

    def pull_back(self, inputs: Sequence[Any], chosen: _Flags, owed: Sequence[Any]) -> list[Any]:
        """The gradient of each chosen input. A result that the loss does not use is owed None."""
        function = self._backward(chosen, tuple(each is not None for each in owed))
        cores = [node.results[0].shape for node in self.trace.graph.inputs]
        owed = [each for each in owed if each is not None]
        size = math.prod(self.batch[1:]) * sum(
            math.prod(c) for c, flag in zip(cores, chosen, strict=True) if flag
        )
        rows = max(1, _MOST_ELEMENTS // max(1, size))
        walks = [
            bool(self.batch) and x.ndim - len(core) == len(self.batch) and x.shape[0] != 1
            for x, core in zip(inputs, cores, strict=True)
        ]
        kept = [index for index, flag in enumerate(chosen) if flag]
        if not self.batch or self.batch[0] <= rows or all(walks[index] for index in kept):
            return _gradients(function, self.batch, inputs, owed, kept)
        totals: list[list[Any]] = [[] for _ in kept]
        for start in range(0, self.batch[0], rows):
            part = [x[start : start + rows] if walk else x for x, walk in zip(inputs, walks, strict=True)]
            batch = (min(rows, self.batch[0] - start), *self.batch[1:])
            found = _gradients(function, batch, part, [each[start : start + rows] for each in owed], kept)
            for index, parts, gradient in zip(kept, totals, found, strict=True):
                parts.append(gradient if walks[index] or not parts else parts.pop() + gradient)
        return [torch.cat(parts) if len(parts) > 1 else parts[0] for parts in totals]

    def _backward(self, chosen: _Flags, used: _Flags) -> _Function:
        graph = self.trace.graph
        known = _BACKWARD.setdefault(graph, {})
        if (chosen, used) not in known:
            outputs = tuple(view for view, is_used in zip(graph.outputs, used, strict=True) if is_used)
            backward = vector_jacobian_product(replace(graph, outputs=outputs), chosen)
            function = as_function(backward, f"the gradient of {self.name}")
            cores = tuple(node.results[0].shape for node in backward.inputs)
            known[chosen, used] = self.compile(function, cores, graph.dtype)
        return known[chosen, used]


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, call: Recorded, results: Sequence[Any], *inputs: Any) -> tuple[Any, ...]:
        context.call = call
        context.others = [None if isinstance(x, torch.Tensor) else x for x in inputs]
        context.save_for_backward(*(x if isinstance(x, torch.Tensor) else None for x in inputs))
        context.set_materialize_grads(False)
        tensors = tuple(map(_tensor, results))
        context.mark_non_differentiable(*(tensor for tensor in tensors if not tensor.is_floating_point()))
        return tensors

    @staticmethod
    def backward(context: Any, *owed: Any) -> tuple[Any, ...]:
        chosen = tuple(context.needs_input_grad[2:])
        if all(each is None for each in owed):
            return (None,) * (2 + len(chosen))
        inputs = [y if x is None else x for x, y in zip(context.saved_tensors, context.others, strict=True)]
        found = iter(context.call.pull_back(inputs, chosen, owed))
        return None, None, *(next(found) if is_chosen else None for is_chosen in chosen)


def _gradients(
    function: _Function, batch: Shape, inputs: Sequence[Any], owed: Sequence[Any], kept: Sequence[int]
) -> list[Any]:
    """A system that has failed gives NaN, unless the loss leaves it out."""
    info = torch.zeros(batch, dtype=torch.int32, device=owed[0].device)
    gradients = list(map(_tensor, function(*inputs, *owed, info=info)))
    if info.any():
        is_used = torch.stack([(each != 0).reshape(*batch, -1).any(-1) for each in owed]).any(0)
        counts = is_used | (info == 0)
        gradients = [x.where(counts.reshape(batch + (1,) * (x.ndim - len(batch))), 0) for x in gradients]
    return [x.sum_to_size(inputs[index].shape) for x, index in zip(gradients, kept, strict=True)]


def _tensor(result: Any) -> Any:
    if isinstance(result, torch.Tensor):
        return result
    return from_dlpack(result) if isinstance(result, Tensor) else torch.from_numpy(np.asarray(result))


def _copy(array: Any) -> Any:
    if isinstance(array, Tensor):
        return array.clone()
    return array.copy() if array.ndim else array[()]  # A NumPy scalar can go to any device.
