"""Traced indices and masks together with Python's own branches, loops and containers."""

import numpy as np
import pytest

import tenure as tn
from tests.compiler.tracing.oracle import assert_agrees

WEIGHTS = (1.0, 2.0, 3.0, 4.0, 5.0)


def containers(x, A, i):
    return WEIGHTS[i], [x[0], 2.0, 3.0, 4.0, 5.0][i], (A, 2 * A)[i % 2], {0: 1.0, 1: 2.0}[i % 2]


def assigned_list(x, A, i):
    totals = [0.0] * 5
    totals[i] = x[0]
    for row in A:
        if row[0] > 0:
            totals[row.argmax() - 1] += row[1]
    return np.array(totals)


def guarded_maximum(x, A, i):
    if (positive := x > 0).any():
        x[positive] -= x[positive].max()
    return x


def view_in_an_arm(x, A, i):
    row = A[i]
    if x[0] > 0:
        row += 1
    else:
        A[i, 0] = 7
    return A, row


def selection_from_either_arm(x, A, i):
    part = x[x > 0] if x[0] > 0 else x[x < 0]
    return part.sum(), len(part)


def greedy(x, A, i):
    steps = 0
    while x[i] > -0.5 and steps < 6:
        x[i] -= 1
        i, steps = x.argmax(), steps + 1
        A[i] += 1
    return x, A, steps


def loop_over_a_selection(x, A, i):
    total = 0.0
    for j in np.flatnonzero(x > 0):
        A[j] += A[j - 1]
    for row in A[x < 0]:
        if row[0] > 1:
            break
        total = total / 2 + row[1]
    return A, total


def exchanges(x, A, i):
    x[i], x[0] = x[0], x[i]
    A[[0, i]] = A[[i, 0]]
    A[1], A[i] = A[i], A[1]  # The rows are views, so this copies one and exchanges nothing.
    return x, A


def wrapping_total(x, A, i):
    levels, total = (abs(x) * 60).astype(np.uint8), np.zeros(1, np.uint8)
    if x[0] > 0:
        levels += 200
    while total[0] < 200 and i < 9:
        total, i = total + levels[:1], i + 1
    return levels.astype(int), total.astype(int)


@pytest.mark.parametrize("engine", ["interpreted", "auto"])
@pytest.mark.parametrize(
    "function",
    [
        *(containers, assigned_list, guarded_maximum, view_in_an_arm, selection_from_either_arm),
        *(greedy, loop_over_a_selection, exchanges, wrapping_total),
    ],
)
def test_each_system_takes_its_own_path(function, engine):
    rng = np.random.default_rng(0)
    x, A, i = rng.normal(size=(21, 5)), rng.normal(size=(21, 5, 4)), rng.integers(5, size=21)
    x[0] = -1
    assert_agrees(function, x, A, i, fast=tn.compile("(5),(5,4),()", engine=engine)(function))
