"""The runs of consecutive operators that could be split, and the ways to split each."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, product

from tenure.models.tflite import schema
from tenure.models.tflite.blocks import padded
from tenure.models.tflite.model import Node, Subgraph, Tensor
from tenure.models.tflite.rewrite.bands import Bands, can_band, is_rowwise
from tenure.models.tflite.rewrite.draft import CHANNELS, ROWS
from tenure.models.tflite.rewrite.groups import Groups, can_group

Split = Bands | Groups

_LONGEST_STAGE = 32
_COUNTS = (*range(2, 11), 12, 14, 16, 19, 22, 26, 32, 40, 48, 64)
# ESP-NN's cheap kernels want multiples of 16 channels, and CMSIS-NN's want multiples of 4.
_GRANULES = (16, 4)
_INNER_COUNTS = (2, 4, 6)  # Of the groups within a band.


@dataclass(frozen=True, eq=False)
class Stage:
    """The operators from `first` up to, but not including, `last`.

    Attributes:
        inputs: The tensors that they read and that exist before them.
        outputs: Their results that are needed afterwards.
        kept: Those of the inputs that are needed afterwards too.
        passing: The bytes of the other tensors that are live throughout.
    """

    first: int
    last: int
    nodes: Sequence[Node]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    kept: tuple[Tensor, ...]
    passing: int

    @cached_property
    def ends(self) -> tuple[int, int]:
        """The bytes that are live before it and after it, which no split can lower."""
        return self.passing + _bytes(self.inputs), self.passing + _bytes((*self.outputs, *self.kept))


@dataclass(frozen=True, eq=False)
class Ladder:
    """Ever finer splits of one kind. `split` takes one of the `counts`."""

    stage: Stage
    counts: tuple[int, ...]
    split: Callable[[int], Split]
    repeats_channels: bool


class Stages:
    """The stages of a subgraph in which each tensor is written once, before it is read."""

    def __init__(self, graph: Subgraph) -> None:
        self._nodes = nodes = graph.operators
        self._born = {tensor: step for step, node in enumerate(nodes) for tensor in node.writes}
        self._dies = {t: step + 1 for step, node in enumerate(nodes) for t in (*node.reads, *node.writes)}
        self._dies |= dict.fromkeys(graph.outputs, len(nodes) + 1)
        self._sizes = {tensor: _bytes([tensor]) for tensor in self._dies}
        changes = [0] * (len(nodes) + 2)
        for tensor, end in self._dies.items():
            changes[self._born.get(tensor, -1) + 1] += self._sizes[tensor]
            changes[end] -= self._sizes[tensor]
        self._before = list(accumulate(changes))
        self.single = [self._stage(step, step + 1) for step in range(len(nodes))]

    def ladders(self) -> Iterator[Ladder]:
        rowwise = [is_rowwise(node) for node in self._nodes]
        stages = list(self._stages())
        chains = [stage for stage in stages if can_group(stage.nodes, stage.outputs) and _saving(stage) > 0]
        for stage in stages:
            if (
                all(rowwise[stage.first : stage.last])
                and stage.outputs
                and can_band(stage.nodes, stage.outputs)
            ):
                within = (
                    chain for chain in chains if stage.first <= chain.first and chain.last <= stage.last
                )
                yield from _band_ladders(
                    stage, self._working_set(stage), max(within, key=_saving, default=None)
                )
            if can_group(stage.nodes, stage.outputs):
                yield from _group_ladders(stage)

    def _stages(self) -> Iterator[Stage]:
        for first in range(len(self._nodes)):
            for last in range(first + 1, min(first + _LONGEST_STAGE, len(self._nodes)) + 1):
                if not self._nodes[last - 1].understood:
                    break
                yield self._stage(first, last)

    def _stage(self, first: int, last: int) -> Stage:
        nodes = self._nodes[first:last]
        read = dict.fromkeys(tensor for node in nodes for tensor in node.reads if not tensor.constant)
        inputs = tuple(tensor for tensor in read if self._born.get(tensor, -1) < first)
        outputs = tuple(tensor for node in nodes for tensor in node.writes if self._dies[tensor] > last)
        kept = tuple(tensor for tensor in inputs if self._dies[tensor] > last)
        return Stage(first, last, nodes, inputs, outputs, kept, self._before[first] - _bytes(inputs))

    def _working_set(self, stage: Stage) -> int:
        """The most bytes of the stage's own results that are live at once."""
        changes = [0] * (len(stage.nodes) + 1)
        for step, node in enumerate(stage.nodes):
            size = self._sizes[result := node.results[0]]
            changes[step] += size
            changes[min(self._dies[result], stage.last) - stage.first] -= size
        return max(accumulate(changes))


def _bytes(tensors: Sequence[Tensor]) -> int:
    return sum(padded(t.size) for t in tensors if t.is_regular and not (t.constant or t.variable))


def _saving(chain: Stage) -> int:
    """By how much a chain ends smaller than its largest tensor."""
    return max(node.results[0].size for node in chain.nodes) - chain.nodes[-1].results[0].size


def _band_ladders(stage: Stage, working_set: int, chain: Stage | None) -> Iterator[Ladder]:
    last = stage.outputs[-1]
    height = last.shape[ROWS]
    # If each band frees more input than it leaves output, the next can be larger by as much.
    before, after = stage.ends
    growth = min(max(1 + (before - after) / working_set, 0.5), 2)
    aligned = schema.ALIGNMENT // math.gcd(last.size // height, schema.ALIGNMENT)

    def split(style: Bands, count: int) -> Bands:
        return replace(style, cuts=_cuts(height, count, aligned if count * aligned <= height else 1, growth))

    windows = [(node, node.window) for node in stage.nodes if node.window]
    has_halo = any(w.rows.reach > w.rows.stride and node.reads[0] not in stage.inputs for node, w in windows)
    has_padding = any(w.is_padded and w.columns == w.columns.same(n.reads[0].shape[2]) for n, w in windows)
    styles = [Bands((), carry, crop) for carry, crop in product({False, has_halo}, {False, has_padding})]
    if chain and 2 * _saving(chain) >= max(node.results[0].size for node in stage.nodes):
        indices = range(chain.first - stage.first, chain.last - stage.first)
        channels = chain.nodes[0].results[0].shape[CHANNELS]
        for count in (n for n in _INNER_COUNTS if 8 * n <= channels):
            styles.append(Bands((), crop=has_padding, inner=(indices, Groups(_cuts(channels, count, 8, 1)))))
    counts = tuple(count for count in _COUNTS if count <= height)
    return (Ladder(stage, counts, partial(split, style), repeats_channels=True) for style in styles)


def _group_ladders(stage: Stage) -> Iterator[Ladder]:
    channels = stage.nodes[0].results[0].shape[CHANNELS]

    def split(granule: int, count: int) -> Groups:
        return Groups(_cuts(channels, count, granule, 1))

    for granule in _GRANULES:
        counts = tuple(count for count in _COUNTS if count * granule <= channels)
        yield Ladder(stage, counts, partial(split, granule), repeats_channels=False)


def _cuts(length: int, count: int, granule: int, growth: float) -> tuple[int, ...]:
    """Cuts at multiples of `granule`, which make each part about `growth` times the one before."""
    ends = list(accumulate(accumulate([growth] * count, lambda part, ratio: part * ratio)))
    cuts, units = [0], length // granule
    for index, end in enumerate(ends[:-1], 1):
        cuts.append(min(max(int(units * end / ends[-1] + 0.5), cuts[-1] + 1), units - (count - index)))
    return (*(cut * granule for cut in cuts), length)
