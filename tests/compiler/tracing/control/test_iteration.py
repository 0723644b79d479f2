"""Loops that each system leaves in its own time."""

import itertools

import numpy as np
import pytest

from tests.compiler.tracing.control.plain import agrees, operations

LOOPS, WRITTEN_OUT = [], []


def loop(function):
    LOOPS.append(function)
    return function


def written_out(function):
    WRITTEN_OUT.append(function)
    return function


@loop
def newton(x, v):
    a, y, steps = x * x + 0.1, 1, 0
    while abs(y * y - a) > 1e-12:
        y = (y + a / y) / 2
        steps += 1
    return y, steps


@loop
def capped(x, v):
    for i in range(100):  # noqa: B007
        step = (v - np.cos(v)) / 2
        v -= step
        if np.linalg.norm(step) < 1e-3 * abs(x):
            break
    return v, i


@loop
def loop_else(x, v):
    for k in range(20, 2, -2):
        x = x * 1.3
        if x > 0 and k > 17:
            continue
        if abs(x) > 5:
            found = k
            break
    else:
        found = -1
    while x > 1:
        x -= 1
        if x < v[0]:
            break
    else:
        x = -x
    return x, found


@loop
def nested(x, v):
    total = 0.0
    while True:
        t = abs(x)
        while t < 3:
            t = 2 * t + 0.1
            if t > 3.9:
                return total, -v
            total += t
        v = v * 0.5
        x = x + v[0]
        if abs(v).max() < 0.1:
            break
    return total, v


@loop
def first_iteration_differs(x, v):
    previous = None
    while abs(x) > 0.01:
        if previous is not None:
            v = v + previous
        previous, x = x, x / 3
    return v


@loop
def late_branch(x, v):
    n = y = 0
    x = abs(x) * 100
    while x > 1:
        n += 1
        if n > 4:
            y = y + x
        x = x / 2
    return y


@loop
def two_buffers(x, v):
    new = np.zeros(3)
    while abs(new - v).max() > 1e-3:
        new[:] = np.cos(v) * 0.5
        v, new = new, v
    return v, new


@loop
def names_that_part(x, v):
    a = b = v * 2
    n = 0
    while abs(x) < 4:
        x = x * 2
        n += 1
        a = a + 1
        if n < 3:
            b = a
    return a, b


class Solver:
    def __init__(self, x):
        self.x, self.history = x, [0, 0.0]

    def step(self):
        self.x = self.x / 2
        self.history[0] += 1
        self.history[1] = {"last": self.x}["last"]


@loop
def objects(x, v):
    solver = Solver(v)
    while (size := abs(solver.x).sum()) > 0.1:
        solver.step()
        solver.history[1] = solver.history[1][0]
    return solver.x, solver.history, size


@loop
def counted(x, v):
    for n in itertools.count(1):
        x = x / 2
        if abs(x) < 2**-n * 0.3 + 0.01:
            return n, x
    return None


@loop
def traced_range(x, v):
    total = 0
    for k in range(v.argmin(), v.argmax() + 2):
        total += k * x
    return total


@loop
def search(x, v):
    low, high = -5.0, 5.0
    while high - low > 1e-6:
        middle = (low + high) / 2
        if middle**3 > x:
            high = middle
        else:
            low = middle
    return middle


@written_out
def needs_its_counter(x, v):
    w = np.tile(v, 3)
    for i in range(1, 9):
        if np.ones(i) @ w[:i] > x + 1:
            break
        x = x + {k: k / 10 for k in range(9)}[i]
    return x, i


@written_out
def over_items(x, v):
    for index, (name, value) in enumerate(zip("abc", v, strict=True)):
        if value > x:
            return index * len(name), value
    return -1, 0


@written_out
def only_continues(x, v):
    for i in range(3):
        if v[i] < 0:
            continue
        v[i] *= x
    return v


@pytest.mark.parametrize("function", LOOPS + WRITTEN_OUT)
def test_each_system_leaves_in_its_own_time(function):
    assert agrees(function, (), (3,)) == 0
    assert ("while" in operations(function, (), (3,))) == (function in LOOPS)


def test_a_program_does_not_grow_with_its_cap():
    def halving(cap):
        def f(x):
            for _ in range(cap):
                x = x / 2
                if abs(x) < 0.01:
                    break
            return x

        return f

    assert operations(halving(10), ()) == operations(halving(1000), ())
    assert agrees(halving(6), ()) == 0
