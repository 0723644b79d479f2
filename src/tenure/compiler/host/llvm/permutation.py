"""Transposes short systems where one instruction picks any lanes of two vectors, as with AVX-512.

Systems of an even size are deinterleaved into two streams of half that size, until the size is odd:

    x0 y0 z0 w0 | x1 y1 z1 w1   ->   x0 z0 x1 z1 and y0 w0 y1 w1

The elements of an odd size are then picked from each vector in turn. A store takes the same steps backwards.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tenure.compiler.host.llvm.text import Text

# These sizes take at most three permutations for each element. The others are faster by quads.
SIZES = (2, 3, 4, 6, 8)


class Permuted:
    """Systems of `size` elements that follow one another from `start`."""

    def __init__(self, text: Text, start: str, stored: np.dtype[Any], size: int) -> None:
        self._text, self._start, self._stored, self._size = text, start, stored, size
        self._elements: dict[int, str] = {}

    def load(self, position: int) -> str:
        text = self._text
        stream = [text.load(self._at(k), self._stored, text.lanes) for k in range(self._size)]
        while len(stream) % 2 == 0:
            position, parity = divmod(position, 2)
            pairs = zip(stream[::2], stream[1::2], strict=True)
            stream = [text.shuffle(a, b, range(parity, 2 * text.lanes, 2)) for a, b in pairs]
        places = [divmod(lane * len(stream) + position, text.lanes) for lane in range(text.lanes)]
        return self._picked(stream, places)

    def store(self, position: int, vector: str) -> None:
        self._elements[position] = vector
        if len(self._elements) == self._size:
            for k, x in enumerate(self._interleaved([self._elements[k] for k in range(self._size)])):
                self._text.store(x, self._at(k), self._stored, self._text.lanes)

    def _at(self, vector: int) -> str:
        return self._text.address(self._start, vector * self._text.lanes * self._stored.itemsize)

    def _interleaved(self, elements: list[str]) -> list[str]:
        lanes = self._text.lanes
        if len(elements) % 2:
            groups = [elements]
        else:
            halves = self._interleaved(elements[::2]), self._interleaved(elements[1::2])
            groups = [list(pair) for pair in zip(*halves, strict=True)]
        return [
            self._picked(group, [divmod(k * lanes + lane, len(group))[::-1] for lane in range(lanes)])
            for group in groups
            for k in range(len(group))
        ]

    def _picked(self, vectors: Sequence[str], places: Sequence[tuple[int, int]]) -> str:
        """`places` has a vector's index and one of its lanes for each lane of the result."""
        lanes = self._text.lanes
        result, held = vectors[0], [lane for _, lane in places]
        for k, vector in enumerate(vectors[1:], 1):
            picks = [lanes + lane if source == k else held[i] for i, (source, lane) in enumerate(places)]
            result, held = self._text.shuffle(result, vector, picks), list(range(lanes))
        return result
