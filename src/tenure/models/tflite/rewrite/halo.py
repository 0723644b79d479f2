"""Which rows of its input an operator reads to make a band of its result, and with what padding."""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

from tenure.models.tflite.window import Window

Rows = tuple[int, int]
"""The rows from the first up to, but not including, the second."""


class Reading(NamedTuple):
    """The operator runs on `rows` with this `window`. The first `skip` rows that it makes are not wanted."""

    rows: Rows
    window: Window
    skip: int = 0


@lru_cache(1 << 16)
def exact(window: Window, height: int, wanted: Rows) -> Reading | None:
    """Only the rows that are needed, with the padding that the image has there. None if all is padding."""
    start, end = window.rows.reads(*wanted)
    first, last = max(start, 0), min(end, height)
    rows = window.rows.padded(first - start, end - last)
    return Reading((first, last), Window(rows, window.columns)) if first < last else None


@lru_cache(1 << 16)
def cropped(window: Window, shape: tuple[int, ...], wanted: Rows) -> Reading | None:
    """A reading that needs no PAD, if there is one.

    SAME pads a band on all sides, so the rows that it makes at an inner edge are wrong, and are dropped. For
    3 taps at stride 1, rows 4 to 8 come from running on rows 3 to 9, and dropping the first and the last.
    With a larger stride the band is widened until its windows are in step with those of the whole image.
    """
    batch, height, width, channels = shape
    if (least := exact(window, height, wanted)) is None:
        return None
    first, last = least.rows
    if least.window.is_stock((batch, last - first, width, channels)):
        return least
    slide = window.rows
    if window.columns != window.columns.same(width):
        return None
    for above, below in sorted(product(range(2 * slide.stride), repeat=2), key=sum):
        rows = first - above, last + below
        if rows[0] >= 0 and rows[1] <= height:
            same = slide.same(rows[1] - rows[0])
            skip, out_of_step = divmod(slide.reads(*wanted)[0] - (rows[0] - same.before), slide.stride)
            if not out_of_step and 0 <= skip <= same.outputs(rows[1] - rows[0]) - (wanted[1] - wanted[0]):
                return Reading(rows, Window(same, window.columns), skip)
    return None
