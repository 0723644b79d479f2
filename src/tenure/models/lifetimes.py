"""When each tensor of a network is needed.

Each operator takes one step, in which its inputs and outputs are all live. One that runs subgraphs takes all
their steps instead. Values are copied into a subgraph and out again, by way of the operator's own tensors, so
two subgraphs are never live together, not even a loop's condition and its body.
"""

from collections.abc import Sequence
from typing import Generic

from tenure.errors import InputError
from tenure.models.graph import Graph, Key, Operator
from tenure.planning.block import Span

_MOST_NESTING = 64
_MOST_USES = 2_000_000


class Timeline(Generic[Key]):
    """One run of a network, which starts with the first of its graphs.

    Attributes:
        spans: The steps from each tensor's first use to its last, in the order of first use. A graph's inputs
            are live from its start, and its outputs to its end.
        steps: The operator that runs in each step, or None where a graph has no operators.
    """

    def __init__(self, graphs: Sequence[Graph[Key]]) -> None:
        self._graphs = graphs
        self._uses = 0
        self.spans: dict[Key, Span] = {}
        self.steps: list[Operator[Key] | None] = []
        self._run(0, ())

    @property
    def end(self) -> int:
        return len(self.steps)

    def _run(self, index: int, callers: tuple[int, ...]) -> None:
        if index in callers:
            raise InputError(f"subgraph {index} runs itself, so no fixed arena can hold the model")
        if len(callers) > _MOST_NESTING:
            raise InputError(f"subgraphs are nested more than {_MOST_NESTING} deep, which is the limit")
        graph, entry = self._graphs[index], self.end
        self._use(graph.inputs, entry, entry + 1, callers)
        for operator in graph.operators:
            start = self.end
            for called in operator.subgraphs:
                self._run(called, (*callers, index))
            if self.end == start:
                self.steps.append(operator)
            # What nothing has written, such as an NPU's scratch, is live from the very start.
            self._use(operator.reads, 0, self.end, callers)
            self._use(operator.writes, start, self.end, callers)
        if self.end == entry:
            self.steps.append(None)
        self._use(graph.outputs, 0, self.end, callers)

    def _use(self, tensors: tuple[Key, ...], lower: int, upper: int, callers: tuple[int, ...]) -> None:
        # Subgraphs that each run the next one twice take exponential time.
        self._uses += 1 + len(tensors) if callers else 0
        if self._uses > _MOST_USES:
            raise InputError(f"its subgraphs use tensors more than {_MOST_USES:,} times, which is the limit")
        for tensor in tensors:
            self.spans[tensor] = (self.spans.get(tensor, (lower,))[0], upper)
