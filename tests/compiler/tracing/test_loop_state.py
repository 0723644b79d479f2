"""The body of a scan may change Python's state only if each step still does the same."""

import itertools

import numpy as np
import pytest

import tenure as tn
from tests.compiler.tracing.oracle import check, module

SOURCE = """
class Box: t = 0.0
outer, log, n = Box(), [], 0
def f(x):
    {setup}
    def step(c, _):
        {statement}
        return c + x * {factor}, None
    return tn.scan(step, {start}, length=6)[0], x * {after}
"""


def function(setup, statement, factor, after=1, start=0.0):
    source = SOURCE.format(setup=setup, statement=statement, factor=factor, after=after, start=start)
    return module("user", source, itertools=itertools).f


@pytest.mark.parametrize(
    ("setup", "statement", "factor"),
    [
        ("t = 0.0", "nonlocal t; t += 0.5", "t"),
        ("t = 0", "nonlocal t; t += 1", "(t > 5)"),
        ("t = True", "nonlocal t; first, t = t, False", "first"),
        ("t = x", "nonlocal t; t = t * 2", "t"),
        ("g = iter([1, 2, 3, 4, 5, 6])", "", "next(g)"),
        ("g = itertools.cycle([1, 2])", "", "next(g)"),
        ("g = (k for k in range(6))", "", "next(g)"),
        ("g = []", "g.append(1)", "len(g)"),
        ("g = {'a': [0]}", "g['a'][0] += 1", "g['a'][0]"),
        ("g = Box()", "g.t += 1", "g.t"),
        ("g = np.random.default_rng(0)", "", "g.normal()"),
        ("", "global n; n += 1", "n"),
        ("", "outer.t += 1", "outer.t"),
        ("", "Box.t += 1", "Box.t"),
        ("", "log.append(1)", "len(log)"),
    ],
)
def test_a_body_that_depends_on_its_changes_is_refused(setup, statement, factor):
    with pytest.raises(tn.TraceError, match=r"carry|outside the scan"):
        tn.compile("()")(function(setup, statement, factor))(1.0)


@pytest.mark.parametrize("start", [0, 0.0])
@pytest.mark.parametrize(
    ("setup", "statement", "factor", "after"),
    [
        ("t = 0", "nonlocal t; t += 1", "2", "t"),
        ("g = []", "g.append(1)", "2", "len(g)"),
        ("g = {}", "", "g.setdefault('a', 2)", "g['a']"),
        ("g = Box()", "g.t = 2", "g.t", "g.t"),
        ("g = iter([2] * 6)", "", "next(g)", "len(list(g))"),
    ],
)
def test_a_body_may_count_and_fill_caches(setup, statement, factor, after, start):
    check(function(setup, statement, factor, after, start), ())


def test_a_body_that_changes_nothing_is_traced_once():
    f = function("g = Box(); h = {'a': [np.ones(2)]}", "log.append(1)", "(g.t + h['a'][0][0] + outer.t)")
    assert tn.compile("()")(f)(np.float64(1)) == (6, 1)
    assert f.__globals__["log"] == [1]
