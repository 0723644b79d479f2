"""Compares a compiled function with itself, run by plain NumPy on one system at a time."""

import types

import numpy as np

import tenure as tn

SYSTEMS = 3


def compiled(function, *shapes):
    return tn.compile(",".join(f"({','.join(map(str, shape))})" for shape in shapes))(function)


def module(name, source, **names):
    made = types.ModuleType(name)
    vars(made).update(np=np, tn=tn, **names)
    exec(source, vars(made))
    return made


def draw(*shapes, dtype=np.float64, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(SYSTEMS, *shape)).astype(dtype) for shape in shapes]


def leaves(result):
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, tuple | list):
        return [leaf for item in result for leaf in leaves(item)]
    return [] if result is None else [np.asarray(result)]


def assert_agrees(function, *batches, fast=None, tolerance=1e-11):
    """Check values, shapes and kinds. Each batch has one leading axis."""
    fast = fast or compiled(function, *(batch.shape[1:] for batch in batches))
    actual = leaves(fast(*batches))
    for index in range(len(batches[0])):
        with np.errstate(all="ignore"):
            expected = leaves(function(*(batch[index].copy() for batch in batches)))
        assert [(x.shape[1:], x.dtype.kind) for x in actual] == [(x.shape, x.dtype.kind) for x in expected]
        for ours, theirs in zip(actual, expected, strict=True):
            np.testing.assert_allclose(ours[index], theirs, rtol=tolerance, atol=tolerance)


def check(function, *shapes):
    assert_agrees(function, *draw(*shapes))
