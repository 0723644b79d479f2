"""Python's own conditions, taken by each system for itself."""

import dataclasses
import math
from collections import OrderedDict, deque, namedtuple

import numpy as np
import pytest

from tests.compiler.tracing.control.plain import agrees, operations

CASES = []


def case(function):
    CASES.append(function)
    return function


@case
def chain(x, v):
    if x > 1:
        y = v * 2
    elif x > 0:
        y = -v
    elif x > -1:
        y = np.zeros(3)
    else:
        y = v + x
    return y


@case
def early_returns(x, v):
    if x > 1:
        return 1, v
    if x > 0:
        if v[0] > 0:
            return 2.5, -v
        v = v + 1
    w = v * 3
    if v[1] > 0:
        return x, w
    return 0, np.ones(3)


@case
def operators(x, v):
    a = x if x > 0 else v[0]
    b = 0 < x < v[1] <= 1.5
    c = not x > 0 or (v[0] > 0 and v[1] > 0)
    d = np.floor(x) or v[2]
    e = np.floor(x) and v[2]
    return a, b, c, d, e, 1.0 if b or c else 2.0, 3 if x > 0 and "text" else 4


@case
def builtins_that_test(x, v):
    k = np.round(x)
    return bool(k), any(e > 1 for e in v), all(v > -1), k in (0, 2), k not in [1], 0.0 in np.round(v)


@case
def flags_are_pythons_bools(x, v):
    p, q = False, True
    if x > 0:
        p = True
    if v[0] > 0:
        q = False
    return (
        p + q,
        p - q,
        -p,
        (not p) + (not q),
        5 if p is True else 6,
        1 if q is not False else 0,
        isinstance(p, bool),
    )


@case
def writes_through_views(x, v):
    A = np.eye(3)
    row, column = A[1], A.T[2]
    if x > 0:
        row[:2] = v[:2]
        if v[2] > 0:
            column *= 3
            v[::-1][0] = 7
    else:
        A[0, 0] = 5
    return A, row, v


@case
def constants_changed_by_numpy(x, v):
    a = np.array([3.0, 1.0, 2.0])
    if x > 0:
        a.sort()
    return a * v


@dataclasses.dataclass
class State:
    position: object
    count: int = 0

    def push(self, by):
        if by > 0:
            self.position = self.position + by
            self.count += 1


class Slotted:
    __slots__ = ("__hidden", "a")

    def __init__(self, a):
        self.a = self.__hidden = a

    def halve(self):
        if self.a > 0:
            self.__hidden = self.a / 2
        return self.__hidden


class Child(Slotted):
    def halve(self):
        if self.a < 1:
            return super().halve() + 1
        return 0 if self.a > 2 else super().halve()

    def __bool__(self):
        return bool(self.a > 0.5)


Pair = namedtuple("Pair", "a b")


@case
def objects(x, v):
    state, other = State(v), Child(v[0])
    state.push(x)
    state.push(v[1])
    pair = Pair(x, v) if other else Pair(1, -v)
    fresh = State(v, 3) if x > 0 else State(-v)
    fresh.count += 1
    return state.position, state.count, other.halve(), pair.a, pair.b, fresh.position, fresh.count


@case
def containers(x, v):
    items, table, queue, ordered = [1, [x, 2]], {"a": 1.0, "b": v}, deque([1, 2], 2), OrderedDict(k=1)
    if x > 0:
        items[1][1] = v[0]
        table["a"] = x
        queue.append(v[1])
        ordered["k"] = 2
    queue.append(5)
    return items, table, list(queue), ordered["k"]


@case
def inner_functions(x, v):
    total = 0

    def add(amount):
        nonlocal total
        if amount > 0:
            total += amount

    for amount in v:
        if x > -1:
            add(amount)
    sign = lambda y: 1 if y > 0 else -1  # noqa: E731
    return total, [sign(e) for e in v]


@case
def variables_that_are_not_read_may_differ(x, v):
    if x > 0:
        t, u = v[:2], "text"
        y = t.sum() * len(u)
    else:
        t, u = None, v
        y = u[0] if t is None else 0
    return y


@case
def variables_bound_on_some_paths(x, v):
    if x > 0:
        y = v * 2
    elif x <= 0:
        y = v
    if v[0] > 0:
        z = [x, v]
    return y, z[1] if v[0] > 0.5 else v


@case
def swaps(x, v):
    a, b = v * 2, v * 3
    if x > 0:
        a, b = b, a
    c = a
    a += 1
    return a, b, c


@case
def blocks(x, v):
    y: float = 0
    with np.errstate(all="ignore"):
        try:
            if (root := np.sqrt(x)) > 1:
                return root
            y: float = v[0]
        except KeyError:
            y = 3
        else:
            y += 1
        finally:
            v[0] = y
    match len(v):
        case 3:
            if y > 1:
                return v[0]
    return math.sin(y)


@case
def switch(x, v):
    match int(x > 0) + int(x > 1) + 2 * int(v[0] > 0):
        case 0:
            return v
        case 1 | 4 if v[1] > 0:
            v[2] = x
        case 2:
            v = -v
        case _:
            return v * 3
    return v + 1


@case
def arms_hold_what_would_fail(x, v):
    A = np.diag(v) * x
    if (v * x > 0).all():
        return np.linalg.cholesky(A)
    return A


@pytest.mark.parametrize("function", CASES)
def test_each_system_takes_its_own_path(function):
    assert agrees(function, (), (3,)) == 0


def test_lambdas_on_one_line_are_told_apart():
    first, second = (lambda x: 1 if x > 0 else 2), (lambda x: (lambda y: 3 if y > 0 else x)(-x))
    assert agrees(first, ()) == agrees(second, ()) == 0


def test_a_program_grows_linearly_with_its_branches():
    def steps(count):
        def f(x):
            for k in range(count):
                if x > 0.1 * k:  # noqa: SIM108
                    x = x * 0.9
                else:
                    x = x + 0.3
            return x

        return f

    sizes = [len(operations(steps(count), ())) for count in (20, 40, 60)]
    assert sizes[2] - sizes[1] == sizes[1] - sizes[0] < 200
    assert agrees(steps(40), ()) == 0


def test_elements_that_no_arm_changes_stay_constant():
    def f(x):
        F = np.eye(3)
        if x > 0:
            F[0, 1] = x
        return F[0, 1] * len(range(int(F[2, 2])))

    assert agrees(f, ()) == 0
