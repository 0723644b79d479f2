"""Exceptions, containers, generator expressions and patterns mean for each system what they do in Python."""

import collections
import enum
import math
import warnings

import numpy as np
import pytest

import tenure as tn
from tests.compiler.tracing.control.plain import agrees

ENGINES = ("interpreted",)
SCALE = 2.0


class LimitError(ValueError):
    def __init__(self, value=1.0):
        super().__init__("too large")
        self.value = SCALE * value

    def __str__(self):
        return f"{super().__str__()}: {self.value}"


class Mode(enum.IntEnum):
    FAST = 1
    SLOW = 2


def writes_before_raise(v):
    w, y = v.copy(), 1.0
    try:
        if v[0] > 0:
            w[1], y = 7, 2.0
            raise ValueError
    except ValueError:
        y += 10
    return w, y


def raises_in_else(v):
    y = 1.0
    try:
        if v[0] < 0:
            y = 5.0
        else:
            y += 2
            raise ValueError(y * v[1])
        y *= 2
    except ValueError as error:
        return y + error.args[0]
    return y


def raises_on_both_paths(v):
    y = 0.0
    try:
        try:
            y = math.sqrt(v[0]) + 1
            raise KeyError
        except ValueError:
            y = 7.0
            raise
    except (KeyError, ValueError):
        return y + 100


def reads_own_exception(v):
    try:
        if v[0] > 0:
            raise LimitError(v[1])
    except LimitError as error:
        return error.value
    return v[2]


def containers_keep_settings(v):
    recent = collections.deque([1.0, 2.0], 2) if v[0] > 0 else collections.deque([3.0, 4.0], 2)
    table = collections.defaultdict(float, a=1.0) if v[1] > 0 else collections.defaultdict(float, a=2.0)
    recent.append(5.0)
    return sum(recent), table.default_factory() + table["a"]


def arrays_without_axes(v):
    a = b = np.array(1.0) if v[0] > 0 else np.array(2.0)
    a += 1
    return b


def members_and_keys(v):
    mode = Mode.FAST if v[0] > 0 else Mode.SLOW
    return mode is Mode.FAST, mode in {1: "a", 3: "b"}


def counter_in_a_key(v):
    table, total = {f"a{i}": float(i) for i in range(10)}, 0.0
    for i in range(10):
        total += table.get(f"a{i}", 0.0)
        if total > 10 * v[0]:
            break
    return total


def positive(x):
    if x < -1:
        raise ValueError
    return x > 0


def short_circuits(v):
    return any(positive(x) for x in v), all(x < 1 for x in v if x > 0)


def filters(v):
    return (
        sum(x * v for x in v if x > 0),
        next((i for i, x in enumerate(v) if x > 0), -1),
        next(x for x in v if x < 0),
    )


def patterns(v):
    match bool(v[0] > 0), bool(v[1] > 0):
        case True, True:
            return 1.0
        case (True, False) | (False, True):
            return 2.0
    match v[2]:
        case x if x > 0:
            return x
    match 1 if v[2] > -1 else 2:
        case int():
            return 3.0
    return 4.0


def names_of_the_templates(v):
    BODY = RUNTIME = X = 2.0

    def shifted(by=1 if v[1] > 0 else 2):
        return by

    if v[0] > 0:
        RUNTIME += shifted()
    return BODY + RUNTIME + X


@pytest.mark.parametrize(
    "function",
    [
        *(writes_before_raise, raises_in_else, raises_on_both_paths, reads_own_exception),
        *(containers_keep_settings, arrays_without_axes, members_and_keys, counter_in_a_key),
        *(short_circuits, patterns, names_of_the_templates),
    ],
)
def test_agrees_with_python(function):
    agrees(function, (3,), engines=ENGINES)


def test_filters_choose_each_systems_items():
    v, info = np.array([[-1.0, 2, 3], [-1, -2, -3], [1, 2, 3]]), np.empty(3, np.int32)
    total, place, first = tn.compile("(3)")(filters)(v, info=info)
    assert (info.tolist(), place[:2].tolist(), first[:2].tolist()) == ([0, 0, 4], [1, -1], [-1, -1])
    assert total[:2].tolist() == [[-5, 10, 15], [0, 0, 0]]


def test_the_users_exceptions_are_watched_and_need_no_new_trace(monkeypatch):
    @tn.compile("()")
    def checked(x):
        if x > 2:
            raise LimitError
        if x > 1:
            error = LimitError(x)
            raise error
        return x

    caught = tn.compile("(3)")(reads_own_exception)
    with warnings.catch_warnings(action="error"):
        for _ in range(3):
            with pytest.raises(LimitError):
                checked(3.0)
            assert caught(np.ones(3)) == 2
    monkeypatch.setitem(globals(), "SCALE", 5.0)
    assert caught(np.ones(3)) == 5


def test_the_remainder_of_a_rounded_integer_fails():
    @tn.compile("()")
    def generate(steps):
        state = 12345
        for _ in range(int(steps)):
            state = (1103515245 * state + 12345) % 2**31
        return state

    assert generate(1) == (1103515245 * 12345 + 12345) % 2**31
    with pytest.raises(OverflowError, match="exactly"):
        generate(2)


def test_an_exception_that_every_system_raises_and_catches_needs_no_new_trace():
    @tn.compile("()")
    def scaled(x):
        try:
            raise LimitError(3.0)
        except LimitError as error:
            return error.value * x

    with warnings.catch_warnings(action="error"):
        assert [scaled(1.0), scaled(2.0), scaled(3.0)] == [6, 12, 18]
