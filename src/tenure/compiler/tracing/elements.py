"""Element ids, which let NumPy itself rearrange values that are not known yet.

An id is an int64. A constant's id is its float64 bit pattern, so the zeros that `np.diag` or `np.tril`
fill in mean 0.0. The bit patterns above the canonical NaN name the elements of the graph's values.
"""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenure.compiler.ir.building import apply, assemble, constant
from tenure.compiler.ir.graph import Value, View
from tenure.compiler.ir.layout import Layout

Ids = NDArray[np.int64]
_Axis = tuple[int, int, int]  # A length, its stride in the target, and its stride in the source.

_NAN = 0x7FF8 << 48
LARGE = 4096  # From this many elements up, it pays to avoid work or storage for each of them.
_MOST_PIECES, _SHORTEST_PIECE = 32, 16  # Beyond that many pieces, they should average this many elements.
_COUNTABLE = 2**24  # Either float type can number this many rows.


def encode(data: NDArray[Any]) -> Ids:
    floats = np.array(data, np.float64, order="C")
    ids = floats.view(np.int64)
    ids[np.isnan(floats)] = _NAN
    return ids


def decode(ids: Ids) -> NDArray[np.float64] | None:
    """The numbers, if all the ids are those of constants."""
    return None if ids.size and ids.max() > _NAN else ids.view(np.float64)


def is_known(ids: Ids) -> NDArray[np.bool_]:
    """Which of the ids are those of constants."""
    return ids <= _NAN


class Elements:
    """Gives each value of one graph a range of ids, and turns ids back into views."""

    def __init__(self) -> None:
        self._first: dict[Value, int] = {}
        self._values: list[Value] = []
        self._bounds = [_NAN + 1]

    def ids(self, view: View) -> Ids:
        if view.value not in self._first:
            self._first[view.value] = self._bounds[-1]
            self._values.append(view.value)
            self._bounds.append(self._bounds[-1] + view.value.layout.size)
        return np.asarray(view.layout.positions() + self._first[view.value])

    def view(self, ids: Ids) -> View:
        if (data := decode(ids)) is not None:
            return constant(data)
        if strided := self._strided(ids):
            return strided
        most = _MOST_PIECES + ids.size // _SHORTEST_PIECE
        pieces = list(itertools.islice(walk := self._pieces(ids), most + 1))
        gathered = self._gathered(ids) if len(pieces) > most else None
        return gathered or assemble(ids.shape, [*pieces, *walk])

    def _gathered(self, ids: Ids) -> View | None:
        """Scattered elements as one `take`, if they or their sources are too many for tiles.

        A program that runs one system at a time would pay for a step at each piece.
        """
        flat = ids.ravel()
        owners, found = np.unique(np.searchsorted(self._bounds, flat, side="right") - 1, return_inverse=True)
        known = is_known(flat)
        sources = [View(value, Layout.row_major((value.layout.size,))) for value in self._owners(owners)]
        if known.any():
            sources.insert(0, constant(flat[known].view(np.float64)))
        starts = np.cumsum([0, *(source.layout.size for source in sources)])
        if (
            max(flat.size, *np.diff(starts)) <= LARGE
            or len(sources) > _MOST_PIECES
            or starts[-1] > _COUNTABLE
        ):
            return None
        rows = starts[found] + np.where(
            known, np.cumsum(known) - 1, flat - np.take(self._bounds, owners)[found]
        )
        places = [
            source.layout._replace(offset=int(start)) for source, start in zip(sources, starts, strict=False)
        ]
        table = (
            assemble((int(starts[-1]),), list(zip(places, sources, strict=True)))
            if sources[1:]
            else sources[0]
        )
        (taken,) = apply("take", View(table.value, Layout.row_major((*table.shape, 1))), constant(rows))
        return View(taken.value, Layout.row_major(ids.shape))

    def _owners(self, owners: Ids) -> list[Value]:
        return [self._values[owner] for owner in owners if owner >= 0]

    def _strided(self, ids: Ids) -> View | None:
        origin = ids.item(0)
        owner = bisect.bisect(self._bounds, origin) - 1
        if owner < 0:
            return None
        steps = Layout.row_major(ids.shape).strides
        strides = [ids.item(step) - origin if n > 1 else 0 for n, step in zip(ids.shape, steps, strict=True)]
        value, first = self._values[owner], self._bounds[owner]
        layout = Layout(ids.shape, tuple(strides), origin - first)
        low, high = layout.span()
        if (
            low < 0
            or high >= value.layout.size
            or (ids.size > 1 and (layout.positions() + first != ids).any())
        ):
            return None
        return View(value, layout)

    def _pieces(self, ids: Ids) -> Iterator[tuple[Layout, View]]:
        flat = ids.ravel()
        owners = np.searchsorted(self._bounds, flat, side="right") - 1
        order = np.argsort(owners, kind="stable")
        cuts = (np.flatnonzero(np.diff(owners[order])) + 1).tolist()
        for start, stop in zip([0, *cuts], [*cuts, flat.size], strict=True):
            places = order[start:stop]
            found, owner = flat[places], owners[places[0]]
            if owner >= 0:
                yield from _cover(self._values[owner], places, found - self._bounds[owner])
            elif (found == found[0]).all():
                yield Layout.row_major(ids.shape), constant(found[0].view(np.float64)).broadcast_to(ids.shape)
            elif ids.size < LARGE:
                yield Layout.row_major(ids.shape), constant(np.where(ids > _NAN, 0, ids).view(np.float64))
            else:
                yield from _cover(constant(found.view(np.float64)).value, places, np.arange(found.size))


def _cover(
    value: Value, places: Ids, sources: Ids, axes: tuple[_Axis, ...] = ()
) -> Iterator[tuple[Layout, View]]:
    """Few strided pieces that move a box with these axes from each source to its place.

    Evenly spaced boxes join into a run, which is a box with one more axis. Runs that look alike are then
    joined in the same way, so a pattern that repeats takes as many pieces however often it does.
    """
    if len(places) == 1:
        shape, to, of = zip(*axes, strict=True) if axes else ((), (), ())
        yield Layout(shape, to, int(places[0])), View(value, Layout(shape, of, int(sources[0])))
        return
    steps = np.stack([np.diff(places), np.diff(sources)])
    turns = np.flatnonzero((steps[:, 1:] != steps[:, :-1]).any(axis=0)) + 1
    firsts, lasts = np.append(0, turns), np.append(turns, len(places) - 1)
    # Neighbouring stretches share a box, which goes to the earlier. A stretch left with one box is dropped.
    count = np.arange(len(firsts))
    kept = (count - np.maximum.accumulate(np.where(lasts - firsts > 1, count, -2))) % 2 == 0
    firsts[1:] += kept[:-1]
    if not kept[-1]:
        yield from _cover(value, places[-1:], sources[-1:], axes)
    firsts, lasts = firsts[kept], lasts[kept]
    runs = np.vstack([lasts - firsts + 1, steps[:, firsts]])
    while firsts.size:
        alike = (runs == runs[:, :1]).all(axis=0)
        n, to_step, of_step = runs[:, 0].tolist()
        yield from _cover(
            value, places[firsts[alike]], sources[firsts[alike]], ((n, to_step, of_step), *axes)
        )
        firsts, runs = firsts[~alike], runs[:, ~alike]
