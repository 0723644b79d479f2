"""What a split costs, found by making its operators and placing their tensors."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from tenure.models.tflite.arena.cpus import Cpu
from tenure.models.tflite.arena.persistent import persistent_bytes, whole_arena
from tenure.models.tflite.arena.placement import scratch_blocks
from tenure.models.tflite.blocks import demand_of
from tenure.models.tflite.model import Model, Node, Subgraph
from tenure.models.tflite.rewrite.bands import ImpossibleError
from tenure.models.tflite.rewrite.draft import subgraph_of
from tenure.models.tflite.rewrite.loads import loads
from tenure.models.tflite.rewrite.padding import fold_padding, unfolded
from tenure.models.tflite.rewrite.stages import Split, Stage, Stages
from tenure.models.tflite.work import multiply_adds
from tenure.planning.solver import placed_size

# The planner's effort on one stage and on a whole model, and the work that an effort of 1 is as slow as.
_STAGE_EFFORT = 0.1
MODEL_EFFORT = 0.2
_WORK_PER_EFFORT = 40_000


class Cost(NamedTuple):
    persistent: int
    operators: int
    macs: int

    def less(self, other: "Cost") -> "Cost":
        return Cost(*(mine - theirs for mine, theirs in zip(self, other, strict=True)))


_NOTHING = Cost(0, 0, 0)


@dataclass(frozen=True, eq=False)
class Move:
    """A stage with one split, or with none.

    Attributes:
        peak: The planned bytes that it needs, with whatever else is live meanwhile.
        added: What it costs beyond the stage as it is.
        loads: The most bytes that are live in each band or group.
        placed: Whether a plan has reached `peak`. Until then that is only the largest of the loads.
    """

    stage: Stage
    split: Split | None
    peak: int
    added: Cost = _NOTHING
    loads: tuple[int, ...] = ()
    placed: bool = False


@dataclass(frozen=True)
class Rewrite:
    """A whole main subgraph, with the estimate of its arena."""

    moves: tuple[Move, ...]
    main: Subgraph
    planned: int
    arena: int


class Appraiser:
    """It remembers its answers.

    Attributes:
        work: It stands for time, in units of one operator made, and is the same on every machine.
    """

    def __init__(self, model: Model, cpu: Cpu, allowed: Collection[str] | None) -> None:
        self._model, self._cpu = model, cpu
        self._allowed = None if allowed is None else {*allowed, *(node.code for node in model.nodes)}
        self._moves: dict[tuple[Stage, Split | None], Move | None] = {}
        self.stages = Stages(subgraph_of(fold_padding(model.main), model.main.inputs, model.main.outputs))
        self.work = 0
        self.unsplit = [self.place(Move(stage, None, 0)) for stage in self.stages.single]
        self._costs = [self._cost(unfolded(stage.nodes)) for stage in self.stages.single]

    def cost_of(self, stage: Stage) -> Cost:
        """That of the stage as it is."""
        return Cost(*map(sum, zip(*self._costs[stage.first : stage.last], strict=True)))

    def move(self, stage: Stage, split: Split) -> Move | None:
        """None if the operators that are allowed cannot make this split."""
        if (stage, split) not in self._moves:
            self._moves[stage, split] = self._appraised(stage, split)
        return self._moves[stage, split]

    def place(self, move: Move) -> Move:
        """The same move, with the peak that a search for a plan reaches."""
        if not move.placed:
            stage = move.stage
            peak = stage.passing + self._placed(_graph(stage, _nodes(move)), _STAGE_EFFORT)
            move = self._moves[stage, move.split] = replace(move, peak=peak, placed=True)
        return move

    def rewrite(self, moves: Sequence[Move]) -> Rewrite:
        """The model that these moves make, one after another."""
        nodes = [node for move in moves for node in _nodes(move)]
        return self.whole(subgraph_of(nodes, self._model.main.inputs, self._model.main.outputs), moves)

    def whole(self, main: Subgraph, moves: Sequence[Move] = ()) -> Rewrite:
        planned = self._placed(main, MODEL_EFFORT)
        arena = whole_arena([main, *self._model.subgraphs[1:]], planned, self._cpu)
        return Rewrite(tuple(moves), main, planned, arena)

    def _appraised(self, stage: Stage, split: Split) -> Move | None:
        self.work += len(stage.nodes)
        try:
            phases = split.apply(stage.nodes, stage.outputs).phases()
        except ImpossibleError:
            return None
        nodes = [node for phase in phases for node in phase]
        self.work += len(nodes)
        if self._allowed is not None and any(node.code not in self._allowed for node in nodes):
            return None
        steps = iter(loads(_graph(stage, nodes), self._cpu))
        highest = tuple(stage.passing + max(islice(steps, len(phase)), default=0) for phase in phases)
        return Move(stage, split, max(highest), self._cost(nodes).less(self.cost_of(stage)), highest)

    def _cost(self, nodes: Sequence[Node]) -> Cost:
        tensors = {t for node in nodes for t in (*node.writes, *(t for t in node.reads if t.constant))}
        return Cost(persistent_bytes(nodes, tensors, self._cpu), len(nodes), multiply_adds(nodes))

    def _placed(self, main: Subgraph, effort: float) -> int:
        demand = demand_of([main, *self._model.subgraphs[1:]], {})
        blocks = demand.tensor_blocks(in_place=True) + scratch_blocks(demand, self._cpu)
        size, bound = placed_size(blocks, effort=effort)
        self.work += 2 * len(main.operators) + (int(effort * _WORK_PER_EFFORT) if size > bound else 0)
        return size


def _nodes(move: Move) -> list[Node]:
    stage = move.stage
    return move.split.apply(stage.nodes, stage.outputs).nodes() if move.split else unfolded(stage.nodes)


def _graph(stage: Stage, nodes: Sequence[Node]) -> Subgraph:
    return subgraph_of(nodes, stage.inputs, stage.outputs + stage.kept)
