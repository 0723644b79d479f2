"""Adds up what the readers of a value owe to it, which is the transpose of reading through views."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from tenure.compiler.ir.graph import Value, View
from tenure.compiler.ir.layout import Layout
from tenure.compiler.passes.derivatives.terms import Pattern, Term, assemble, call, total, where, zeros


class Masked(NamedTuple):
    """A cotangent that counts only where the mask is set, if there is one. Elsewhere it may hold anything.

    In `np.where(x > 0, np.sqrt(x), 0)`, the root's partial is NaN where it is not chosen, and zero times NaN
    would spoil the gradient. So the choice travels back with the cotangent, and is made after the products.
    A mask without axes passes any operation. Others pass elementwise operations, sums and `assemble`.
    """

    term: Term
    mask: Term | None = None

    def chosen(self) -> Term:
        return self.term if self.mask is None else where(self.mask, self.term, zeros(()))


class Cotangents:
    def __init__(self) -> None:
        self._parts: dict[Value, dict[Layout, list[Masked]]] = defaultdict(lambda: defaultdict(list))

    def add(self, view: View, cotangent: Term, mask: Term | None = None) -> None:
        if cotangent:
            self._parts[view.value][view.layout].append(Masked(cotangent, mask))

    def pop(self, value: Value) -> Masked:
        parts = {layout: _sum(found) for layout, found in self._parts.pop(value, {}).items()}
        if list(parts) == [value.layout]:
            return parts[value.layout]
        terms, mask = jointly(list(parts.values()))
        cotangent = _scattered(value.layout, list(zip(parts, terms, strict=True)))
        masks = [(layout, part.mask) for layout, part in parts.items() if part.mask is not None]
        if mask is not None or not masks or len(masks) < len(parts):
            return Masked(cotangent, mask)
        counts = [(layout, where(mask, 1.0, 0.0).broadcast_to(layout.shape)) for layout, mask in masks]
        return Masked(cotangent, call("less", 0.0, _scattered(value.layout, counts)))


def jointly(parts: Sequence[Masked]) -> tuple[list[Term], Term | None]:
    """The terms under one mask without axes, or under none if they have no such masks."""
    masks = [part.mask for part in parts if part.term]
    mask = _union(masks) if all(mask is not None and not mask.shape for mask in masks) else None
    return [part.term if part.mask is mask else part.chosen() for part in parts], mask


def _union(masks: Sequence[Term | None]) -> Term | None:
    distinct = [mask for mask in dict.fromkeys(masks) if mask is not None]
    return None if None in masks or not masks else reduce(partial(call, "maximum"), distinct)


def _sum(parts: list[Masked]) -> Masked:
    mask = _union([part.mask for part in parts])
    terms = (part.term if part.mask is mask else part.chosen() for part in parts)
    return Masked(total(terms, parts[0].term.shape), mask)


def _scattered(whole: Layout, parts: list[tuple[Layout, Term]]) -> Term:
    """The sum of the terms, each at its positions. Pieces that do not meet share one `assemble`."""
    terms: list[Term] = []
    layers: list[tuple[Pattern, list[tuple[Layout, Term]]]] = []
    for place, piece in (found for part in parts for found in _without_repeats(*part)):
        if place.covers(whole.size):
            terms.append(_in_order(place, piece).reshape(*whole.shape))
            continue
        positions = place.positions()
        layer = next((layer for layer in layers if not layer[0][positions].any()), None)
        if layer is None:
            layers.append(layer := (np.zeros(whole.size, bool), []))
        layer[0][positions] = True
        layer[1].append((place, piece))
    return total([*terms, *(assemble(whole.shape, pieces) for _, pieces in layers)], whole.shape)


def _without_repeats(place: Layout, piece: Term) -> Iterator[tuple[Layout, Term]]:
    """Pieces that visit no position twice. A broadcast is summed, and sliding windows are cut apart."""
    axes = range(len(place.shape))
    if repeated := [axis for axis in axes if place.shape[axis] == 1 or not place.strides[axis]]:
        yield from _without_repeats(
            place.transposed([axis for axis in axes if axis not in repeated]), piece.sum(*repeated)
        )
    elif len(axes) < 2 or place.covers(place.size) or np.unique(place.positions()).size == place.size:
        yield place, piece
    else:
        order = sorted(axes, key=place.shape.__getitem__)
        place, piece = place.transposed(order), piece.transposed(order)
        for index in range(place.shape[0]):
            yield from _without_repeats(place.row(index), piece[index])


def _in_order(place: Layout, piece: Term) -> Term:
    """The piece, with its elements in the order of their positions."""
    order = sorted(range(len(place.shape)), key=lambda axis: -abs(place.strides[axis]))
    if place.offset:
        piece = piece[tuple(slice(None, None, 1 if stride > 0 else -1) for stride in place.strides)]
    return piece if order == sorted(order) else piece.transposed(order)
