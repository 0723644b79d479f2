"""The cheapest way through a model in which no stage needs more than a given number of bytes.

The points between operators are the vertices of a graph, and each way to split a stage is an edge. Appraising
an edge is slow, so the shortest path is lazy: every edge starts with a hopeful guess, and only those on the
shortest path are appraised, first by their lower bound and then by a plan, until none on it is in doubt.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from statistics import fmean

from tenure.models.tflite.rewrite.appraisal import Appraiser, Cost, Move
from tenure.models.tflite.rewrite.bands import Bands
from tenure.models.tflite.rewrite.stages import Ladder, Stage

Price = Callable[[Cost], float]

_HOPE = 0.98  # Evening out loads may lower their mean a little too.
_BYTES_PER_OPERATOR = 100


@dataclass(order=True)
class _Edge:
    """One rung of a ladder. It is a guess until it has its `move`."""

    price: float
    order: int
    ladder: Ladder = field(compare=False)
    count: int = field(compare=False)
    move: Move | None = field(default=None, compare=False)


class Router:
    def __init__(self, appraiser: Appraiser, most_macs: float, may_go_on: Callable[[], bool]) -> None:
        self._appraiser = appraiser
        self._most_macs = most_macs
        self._may_go_on = may_go_on
        self._ladders: dict[Stage, list[Ladder]] = defaultdict(list)
        for ladder in appraiser.stages.ladders():
            self._ladders[ladder.stage].append(ladder)
        self._costs = {stage: appraiser.cost_of(stage) for stage in self._ladders}

    def cheapest(self, limit: int, price: Price, ceiling: float, even: bool) -> list[Move] | None:
        """The moves in order. None if none cost less than `ceiling`, or if the search must stop.

        With `even`, bands that miss the limit have their loads evened out, which is slow.
        """
        unsplit = self._appraiser.unsplit
        edges: dict[Stage, list[_Edge]] = {}
        for stage, ladders in self._ladders.items():
            peak = max(move.peak for move in unsplit[stage.first : stage.last])
            if max(stage.ends) < limit < peak:
                rungs = (self._climb(ladder, k, 1, peak, limit, price) for k, ladder in enumerate(ladders))
                edges[stage] = sorted(filter(None, rungs))
        self._appraiser.work += len(self._ladders) // 8 + sum(map(len, edges.values())) // 8
        while (path := _shortest(unsplit, edges, limit, ceiling)) is not None:
            self._appraiser.work += (len(unsplit) + len(edges)) // 100
            taken = [step for step in path if isinstance(step, _Edge)]
            guesses = [edge for edge in taken if edge.move is None]
            guesses = guesses or [edge for edge in taken if edge.move and not edge.move.placed]
            if not guesses:
                return [move for step in path if (move := step if isinstance(step, Move) else step.move)]
            if not self._may_go_on():
                break
            for edge in guesses:
                heap = edges[edge.ladder.stage]
                heapq.heappop(heap)
                if settled := self._settle(edge, limit, price, even):
                    heapq.heappush(heap, settled)
        return None

    def _settle(self, edge: _Edge, limit: int, price: Price, even: bool) -> _Edge | None:
        """The edge with its true price if it fits, and otherwise the next rung that might."""
        ladder = edge.ladder
        if edge.move:
            move: Move | None = self._appraiser.place(edge.move)
        else:
            move = self._appraiser.move(ladder.stage, ladder.split(edge.count))
            move = self._evened(move, limit) if move and even else move
        if move is None or move.added.macs > self._most_macs:
            return None
        if move.peak <= limit:
            return _Edge(price(move.added), edge.order, ladder, edge.count, move)
        return self._climb(ladder, edge.order, edge.count, move.peak, limit, price, move.added)

    def _evened(self, move: Move, limit: int) -> Move:
        """Hill climbing, which can at best bring all the loads to about their mean."""
        while fmean(move.loads) * _HOPE < limit < move.peak and self._may_go_on():
            highest = sorted(move.loads, reverse=True)
            evener = (
                other for other in self._neighbours(move) if sorted(other.loads, reverse=True) < highest
            )
            if (found := next(evener, None)) is None:
                break
            move = found
        return move

    def _neighbours(self, move: Move) -> Iterator[Move]:
        """The same bands, with some rows of the heaviest given to one of the lightest."""
        *lighter, heaviest = sorted(range(len(move.loads)), key=move.loads.__getitem__)
        for rows, taker in product((4, 2, 1), lighter[:3]):
            bands = move.split.shifted(heaviest, taker, rows) if isinstance(move.split, Bands) else None
            if bands and (other := self._appraiser.move(move.stage, bands)):
                yield other

    def _climb(
        self,
        ladder: Ladder,
        order: int,
        count: int,
        peak: int,
        limit: int,
        price: Price,
        added: Cost | None = None,
    ) -> _Edge | None:
        """The next rung that might fit, if the peak's excess over the stage's ends falls as 1/count."""
        floor = sum(ladder.stage.ends) // 2
        finer = next(
            (n for n in ladder.counts if n > count and n * (limit - floor) >= count * (peak - floor)), 0
        )
        if not finer:
            return None
        if added:
            guess = price(added) * finer / count
        else:  # Each part repeats the operators. Groups share out the bytes that go with channels.
            nodes, whole = len(ladder.stage.nodes), self._costs[ladder.stage]
            each = whole.persistent if ladder.repeats_channels else _BYTES_PER_OPERATOR * nodes
            guess = price(Cost(each, nodes, 0)) * (finer - 1)
        return _Edge(guess, order, ladder, finer)


def _shortest(
    unsplit: Sequence[Move], edges: dict[Stage, list[_Edge]], limit: int, ceiling: float
) -> list[Move | _Edge] | None:
    """`edges` is in the order of the stages' first operators, and each list is a heap."""
    distances = [0.0] + [ceiling] * len(unsplit)
    arrivals: dict[int, tuple[int, Move | _Edge]] = {}
    stages = iter(edges.items())
    stage, heap = next(stages, (None, []))
    for here, move in enumerate(unsplit):
        if move.peak <= limit and distances[here] < distances[here + 1]:
            distances[here + 1], arrivals[here + 1] = distances[here], (here, move)
        while stage and stage.first == here:
            if heap and (distance := distances[here] + max(heap[0].price, 0)) < distances[stage.last]:
                distances[stage.last], arrivals[stage.last] = distance, (here, heap[0])
            stage, heap = next(stages, (None, []))
    path, here = [], len(unsplit)
    while here in arrivals:
        here, step = arrivals[here]
        path.append(step)
    return None if here else path[::-1]
