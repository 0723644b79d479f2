"""What Python raises for one system fails that system, or goes to the `except` clause."""

import math

import numpy as np
import pytest

from tests.compiler.tracing.control.plain import SYSTEMS, agrees


def checked(x):
    if x < 0:
        raise ValueError("%.3f is negative" % x)  # noqa: UP031
    if x > 1.5:
        raise OverflowError(f"{x:.3f} is too large")
    return np.sqrt(x)


def asserted(x):
    assert x > 0, "not positive"
    return x


def raises_otherwise(x):
    if x > 0:
        y = np.array([x, 1.0])
    else:
        raise KeyError(x)
    y[1] += 1
    return y


def raises_in_a_loop(x):
    while abs(x) < 3:
        x = x * 2
        if 1 < x < 1.4:
            raise ValueError
    return x


def unbound(x):
    if x > 0:
        y = x
    return y


def constant_fault(x):
    return [1.0][2] if x > 0 else x


@pytest.mark.parametrize(
    "function", [checked, asserted, raises_otherwise, raises_in_a_loop, unbound, constant_fault]
)
def test_an_exception_fails_its_system_alone(function):
    assert 0 < agrees(function, ()) < SYSTEMS


def domain(x):
    v = np.zeros(2)
    try:
        a = v[0] = 2 * x
        b = math.acos(a)
        v[1] = 1
        b += math.log(x + 0.2)
    except ValueError:
        b = -1
    else:
        b *= 2
    finally:
        v *= 3
    return a, b, v


def division(x):
    try:
        return 1 / float(np.round(x))
    except (KeyError, ZeroDivisionError):
        return 7


def overflow(x):
    try:
        return math.exp(1000 * x)
    except ValueError:
        return 1
    except OverflowError:
        return 2


def from_a_helper(x):
    try:
        try:
            y = checked(x) + checked(x + 0.5)
        except KeyError:
            y = 0
    except ArithmeticError:
        y = 1
    except ValueError as error:
        y = len(error.args) + 1
    return y


def retried(x):
    for _ in range(50):
        try:
            y = math.sqrt(x)
            break
        except ValueError:
            x = x + 0.3
    return y


def jitter(x):
    A = np.array([[2, 9, 9], [1, 1 + x, 9], [0.5, x, 1]])
    try:
        return np.linalg.cholesky(A)
    except np.linalg.LinAlgError:
        return np.linalg.cholesky(A + 9 * np.eye(3))


def singular(x):
    A = np.array([[1, 2], [2, 4 + np.round(x)]])
    try:
        return np.linalg.solve(A, [1, x]) + np.linalg.inv(A - np.diag([1, 0]))[0]
    except np.linalg.LinAlgError:
        return np.linalg.pinv(A) @ [1, x]


def out_of_range(x):
    try:
        return np.array([1.0, x])[int(3 * x)]
    except IndexError:
        return -x


@pytest.mark.parametrize(
    "function", [domain, division, overflow, from_a_helper, retried, jitter, singular, out_of_range]
)
def test_an_except_clause_takes_the_systems_that_raise(function):
    assert agrees(function, ()) == 0


def test_a_comprehension_in_a_helper_may_raise():
    def roots(x):
        return [math.sqrt(x + 2 - k) for k in range(4)]

    def f(x):
        try:
            return roots(x)[0]
        except ValueError:
            return -1

    assert agrees(f, ()) == 0


def test_a_loop_in_a_try_may_raise_at_any_iteration():
    def f(x):
        try:
            return sum(math.sqrt(x + 2 - k / 10) for k in range(20))
        except ValueError:
            return -1

    assert agrees(f, ()) == 0


def test_a_clause_may_raise_again():
    def f(x):
        try:
            return math.acos(x)
        except ValueError:
            if x > 0:
                raise
            return 0

    assert 0 < agrees(f, ()) < SYSTEMS
