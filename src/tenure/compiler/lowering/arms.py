"""Which arms of a `cond` are if-converted: computed for every system, and then selected."""

import math

from tenure.compiler.ir.graph import Graph, Node

# About as many operations as a mispredicted branch takes time.
_MOST_WORK = 48

# The work for each element. None of these can fail, or make a system rare in generated code.
_WEIGHTS = {
    **dict.fromkeys(("constant", "convert", "assemble", "copy", "fail"), 0),
    **dict.fromkeys(("absolute", "sign", "floor", "rint", "negative", "copysign", "minimum", "maximum"), 1),
    **dict.fromkeys(("add", "subtract", "multiply", "sum", "prod", "max", "min"), 1),
    **dict.fromkeys(("less", "less_equal", "equal", "not_equal", "where"), 1),
    **dict.fromkeys(("divide", "sqrt", "take", "put", "put_add"), 4),
}


class Arms:
    """Remembers the work of each arm, since nested ones are asked about again."""

    def __init__(self) -> None:
        self._known: dict[Graph, float] = {}

    def is_cheap(self, arm: Graph) -> bool:
        return self.work(arm) <= _MOST_WORK

    def work(self, arm: Graph) -> float:
        if arm not in self._known:
            self._known[arm] = sum(map(self._work_of, arm.nodes))
        return self._known[arm]

    def _work_of(self, node: Node) -> float:
        if node.operation == "cond":
            return len(node.results) + sum(map(self.work, node.regions))
        if node.operation not in _WEIGHTS:
            return math.inf
        if node.operation == "take":
            return _WEIGHTS["take"] * node.results[0].layout.size
        return _WEIGHTS[node.operation] * node.inputs[-1].layout.size if node.inputs else 0
