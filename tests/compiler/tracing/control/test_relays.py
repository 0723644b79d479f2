"""An `except` clause takes the systems that raise inside the arms and the loops of its `try`."""

import math

import numpy as np
import pytest

from tests.compiler.tracing.control.plain import agrees


def in_an_expression(v):
    try:
        y = math.log(v[0]) if v[1] < 0.5 else math.sqrt(v[2])
    except ValueError:
        y = -1.0
    return y


def root(x, y):
    if x > 1:
        return 5.0
    if y > 0:
        return math.sqrt(x)
    return math.sqrt(-x) + 1


def after_an_early_return(v):
    try:
        return root(v[0], v[1])
    except ValueError:
        return -1.0


def returns_in_the_arms(v):
    y = 1.0
    try:
        if v[0] > 0:
            y = 2.0
            return math.sqrt(v[1])
        return math.log(v[2])
    except ValueError:
        return y


def two_kinds_in_nested_arms(v):
    w = v.copy()
    try:
        if v[0] > -0.5:
            w[0] = 1
            if v[1] > 0:
                w[1] = 2
                raise KeyError
            w[2] = math.sqrt(v[2])
            w[0] = 3
        elif v[1] > 0:
            w[1] = math.sqrt(v[2])
            raise IndexError
    except KeyError:
        w += 10
    except ValueError:
        w += 20
    else:
        w += 30
    return w


def in_a_while(v):
    x, count = 4 * abs(v[0]), 0
    try:
        while x > v[1]:
            count += 1
            x = math.log(x)
            count += 10
    except ValueError:
        return -count, x
    return count, x


def in_a_for(v):
    A, i = np.array([[3.0, v[0]], [v[0], 2.0]]), -1
    try:
        for i in range(30):
            L = np.linalg.cholesky(A)
            if L[1, 1] < abs(v[1]):
                return i + 0.5
            A -= 0.3 * np.eye(2)
    except np.linalg.LinAlgError:
        return -i + A[0, 0]
    return 100.0


def inside_a_loop(v):
    total = 0.0
    for i in range(8):
        try:
            if v[0] < 0.5:
                total += math.sqrt(v[1] + i % 3)
                if total > 4:
                    break
                continue
            total += 0.5
        except ValueError:
            total -= 1
        total *= 1.1
    else:
        total += 100
    return total


def in_nested_loops(v):
    x, count = v[0], 0
    try:
        while count < 20 + v[1]:
            y = x + 3
            while y > v[2]:
                y, count = math.sqrt(y) - 1.5, count + 1
            x, count = x - 0.3, count + 1
    except ValueError:
        x += 50
    return x, count


def in_filters(v):
    try:
        return any(math.sqrt(x) > 1 for x in v) + sum(math.log(x + 0.5) for x in v if x < 1)
    except ValueError:
        return -1.0


@pytest.mark.parametrize(
    "function",
    [
        *(in_an_expression, after_an_early_return, returns_in_the_arms, two_kinds_in_nested_arms),
        *(in_a_while, in_a_for, inside_a_loop, in_nested_loops, in_filters),
    ],
)
def test_the_clause_sees_the_state_at_the_error(function):
    agrees(function, (3,), engines=("interpreted",))
