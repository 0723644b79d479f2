"""Tables that have the float32 and the float64 figure in each cell."""

import statistics

import numpy as np

from benchmarks.harness import print_table

DTYPES = ("float32", "float64")


def _text(value):
    if isinstance(value, str):
        return value
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")


def _cell(pair):
    is_one_word = isinstance(pair[0], str) and pair[0] == pair[1]
    return pair[0] if is_one_word else " / ".join(map(_text, pair))


def print_pairs(header, cases, measure, *, mean=False):
    """Print a row of `measure(case, dtype)` for each case. `mean` adds the last column's geometric mean."""

    def rows():
        ratios = []
        for case in cases:
            pairs = list(zip(*(measure(case, dtype) for dtype in DTYPES), strict=True))
            ratios.append(pairs[-1])
            yield case.name, *map(_cell, pairs)
        if mean:
            means = [statistics.geometric_mean(column) for column in zip(*ratios, strict=True)]
            yield "geometric mean", *[""] * (len(header) - 2), _cell(means)

    print_table(header, rows())
