"""Row bands: a stage of operators runs on some rows of the image at a time.

A band of rows is contiguous, so the slices of the stage's input and the parts of its output are views. The
input then dies band by band as the output is born, and no tensor inside the stage ever exists whole.

For each band, a backward pass finds the rows of each tensor that it needs, and a forward pass makes them.
Neighbouring bands need some of the same rows, the *halo*, which are either made again or carried over.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from tenure.models.tflite import schema
from tenure.models.tflite.codes import CONVOLUTIONS, ELEMENTWISE, PADS, POOLS
from tenure.models.tflite.kernels import slides_along_one_row
from tenure.models.tflite.model import Node, Tensor
from tenure.models.tflite.rewrite.draft import ROWS, Draft, can_cut, indices, like, resized
from tenure.models.tflite.rewrite.groups import Groups
from tenure.models.tflite.rewrite.halo import Reading, Rows, cropped, exact
from tenure.models.tflite.window import Slide, Window

_POINTWISE = Window(Slide(1), Slide(1))
_LARGEST_STRIDE = 16


class ImpossibleError(Exception):
    """Stock operators cannot make these bands."""


@dataclass(frozen=True)
class Bands:
    """A way to split a stage.

    Attributes:
        cuts: Each band makes the rows of the stage's last result between two of these.
        carry: Whether to keep the halo for the next band, which takes more operators and less arithmetic.
        crop: Whether convolutions run as in `halo.cropped`, and not after a PAD. Pools always do.
        upward: Whether to start at the bottom of the image.
        inner: The indices of a chain among the stage's operators, and how each band splits its channels.
    """

    cuts: tuple[int, ...]
    carry: bool = False
    crop: bool = False
    upward: bool = False
    inner: tuple[range, Groups] | None = None

    def apply(self, nodes: Sequence[Node], outputs: Collection[Tensor]) -> Draft:
        if self.inner:
            chain, groups = self.inner
            grouped = groups.apply(nodes[chain.start : chain.stop], ()).nodes()
            nodes = [*nodes[: chain.start], *grouped, *nodes[chain.stop :]]
        stage = _Stage(nodes, self)
        bands = list(pairwise(self.cuts))
        for first, last in bands[:: -1 if self.upward else 1]:
            heights = ((tensor, tensor.shape[ROWS]) for tensor in outputs)
            stage.run({t: (first * h // self.cuts[-1], last * h // self.cuts[-1]) for t, h in heights})
        for tensor in outputs:
            stage.draft.join(stage.parts(tensor, (0, tensor.shape[ROWS])), ROWS, tensor)
        return stage.draft

    def turned(self) -> "Bands":
        """Bands of the same heights, in the same order, from the image's other end."""
        return replace(
            self, cuts=tuple(self.cuts[-1] - cut for cut in self.cuts[::-1]), upward=not self.upward
        )

    def shifted(self, giver: int, taker: int, rows: int) -> "Bands | None":
        """With some rows moved from one band to another. Bands count in the order in which they run."""
        order = -1 if self.upward else 1
        heights = [last - first for first, last in pairwise(self.cuts)][::order]
        heights[giver] -= rows
        heights[taker] += rows
        return replace(self, cuts=(0, *accumulate(heights[::order]))) if heights[giver] > 0 else None


def is_rowwise(node: Node) -> bool:
    """Whether some rows of the operator's result follow from some rows of its operands."""
    if not node.understood or len(shape := node.results[0].shape) != 4 or shape[0] != 1:
        return False
    images = _images(node)
    if not images or any(len(tensor.shape) != 4 or tensor.shape[0] != 1 for tensor in images):
        return False
    if node.window:
        return node.window.rows.stride <= _LARGEST_STRIDE
    return node.code in ELEMENTWISE | PADS | {"SOFTMAX"} or (
        node.code == "CONCATENATION" and node.axis != ROWS
    )


def can_band(nodes: Sequence[Node], outputs: Collection[Tensor]) -> bool:
    """Whether row-wise operators make a stage. `outputs` are their results that are needed afterwards."""
    made = {node.results[0] for node in nodes}
    images = {tensor for node in nodes for tensor in _images(node)}
    whole = {tensor for node in nodes for tensor in node.reads if tensor not in _images(node)}
    all_used = made <= images | set(outputs)
    return all_used and not made & whole and all(map(can_cut, made | images))


def _images(node: Node) -> tuple[Tensor, ...]:
    """The operands that are cut into bands. Parameters, and operands that broadcast over rows, stay whole."""
    if node.code in ELEMENTWISE:
        return tuple(tensor for tensor in node.reads if tensor.shape[-3:-2] > (1,))
    return node.reads if node.code == "CONCATENATION" else node.reads[:1]


class _Piece(NamedTuple):
    """A tensor that holds these rows of one of the stage's."""

    rows: Rows
    tensor: Tensor


class _Stage:
    def __init__(self, nodes: Sequence[Node], bands: Bands) -> None:
        self._nodes = [(node, _images(node)) for node in nodes]
        self._bands = bands
        self._pieces: dict[Tensor, list[_Piece]] = {node.results[0]: [] for node in nodes}
        self._made: dict[Tensor, int] = defaultdict(int)  # A bit for each row that has been made.
        self._gathered: dict[tuple[Tensor, Rows], Tensor] = {}
        self.draft = Draft()

    def run(self, wanted: dict[Tensor, Rows]) -> None:
        """Add the operators that make these rows."""
        needed: dict[Tensor, int] = defaultdict(int, {tensor: _mask(rows) for tensor, rows in wanted.items()})
        work = []
        for node, images in reversed(self._nodes):
            result = node.results[0]
            if missing := needed[result] & ~(self._made[result] if self._bands.carry else 0):
                rows = (missing & -missing).bit_length() - 1, missing.bit_length()
                reading = self._reading(node, rows)
                for tensor in images:
                    needed[tensor] |= _mask(reading.rows)
                self._made[result] |= _mask(rows)
                work.append((node, images, rows, reading))
        self._gathered.clear()
        self.draft.mark()
        for step in reversed(work):
            self._make(*step)

    def parts(self, tensor: Tensor, rows: Rows) -> list[Tensor]:
        """Tensors that hold these rows between them. Of two pieces that serve as well, the later is taken."""
        parts = []
        first, last = rows
        while first < last:
            holders = (piece for piece in reversed(self._pieces[tensor]) if piece.rows[0] <= first)
            piece = max(holders, key=lambda piece: min(piece.rows[1], last))
            end = min(piece.rows[1], last)
            parts.append(
                self.draft.rows(piece.tensor, first - piece.rows[0], end - first, f"rows {first}:{end}")
            )
            first = end
        return parts

    def _reading(self, node: Node, rows: Rows) -> Reading:
        shape = node.reads[0].shape
        if node.code in PADS:
            top, bottom = (node.reads[1].integers() or [])[ROWS]
            reading = exact(Window(Slide(1).padded(top, bottom), Slide(1)), shape[ROWS], rows)
        elif node.window is None:
            reading = Reading(rows, _POINTWISE)
        else:
            reading = cropped(node.window, shape, rows) if self._bands.crop or node.code in POOLS else None
            if reading is None and node.code in CONVOLUTIONS:
                reading = exact(node.window, shape[ROWS], rows)
            height = reading.rows[1] - reading.rows[0] if reading else 0
            if node.code in CONVOLUTIONS and slides_along_one_row(node.window, height):
                raise ImpossibleError
        if reading is None:
            raise ImpossibleError
        return reading

    def _make(self, node: Node, images: tuple[Tensor, ...], rows: Rows, reading: Reading) -> None:
        whole, note = node.results[0], f"rows {rows[0]}:{rows[1]}"
        operands = [self._gather(t, reading.rows) if t and t in images else t for t in node.operands]
        if node.code in PADS:
            amounts = node.reads[1].integers() or []
            amounts[ROWS] = reading.window.rows.before, reading.window.rows.after
            operands[1] = indices(tuple(amount for pair in amounts for amount in pair), (4, 2))
        height = reading.window.rows.outputs(reading.rows[1] - reading.rows[0])
        result = like(whole, resized(whole.shape, ROWS, height), note)
        self.draft.repeat(node, operands, result, reading.window if node.window else None)
        self._pieces[whole].append(
            _Piece(rows, self.draft.rows(result, reading.skip, rows[1] - rows[0], note))
        )

    def _gather(self, tensor: Tensor, rows: Rows) -> Tensor:
        """One tensor that holds these rows."""
        if (tensor, rows) not in self._gathered:
            first, last = rows
            if tensor not in self._pieces:
                gathered = self._from_input(tensor, first, last)
            elif len(parts := self.parts(tensor, rows)) == 1:
                gathered = parts[0]
            else:
                gathered = like(tensor, resized(tensor.shape, ROWS, last - first), f"rows {first}:{last}")
                self.draft.join(parts, ROWS, gathered)
            self._gathered[tensor, rows] = gathered
        return self._gathered[tensor, rows]

    def _from_input(self, tensor: Tensor, first: int, last: int) -> Tensor:
        """A view must be aligned. Other rows are copied when needed, from a view that starts above them."""
        start = first
        while tensor.size // tensor.shape[ROWS] * start % schema.ALIGNMENT and not tensor.constant:
            start -= 1
        view = self.draft.rows(tensor, start, last - start, f"rows {start}:{last}", early=not tensor.constant)
        return self.draft.rows(view, first - start, last - first, f"rows {first}:{last}", early=False)


def _mask(rows: Rows) -> int:
    return (1 << rows[1]) - (1 << rows[0])
