"""Runs tests on each instruction set that the machine has, and on both engines."""

import itertools

import numpy as np
import pytest

import tenure as tn
from tenure import cpu


@pytest.fixture(params=list(itertools.product(cpu.SUPPORTED_ISAS, ["interpreted", "auto"])), ids="-".join)
def compiled(request, monkeypatch):
    """Compiles afresh, since `tenure.linalg` may have cached a program for another instruction set."""
    isa, engine = request.param
    monkeypatch.setattr(cpu, "ISA", isa)
    return lambda signature, function: tn.compile(signature, engine=engine)(function)


def engines_fuse_alike():
    """Generated code always fuses the multiply-adds of a product, and kernels do if they are optimised."""
    x = 1 + 2.0**-30
    a, b = np.array([[-1, x]] * 2), np.array([[x * x] * 2, [x] * 2])
    products = (
        tn.compile("(2,2),(2,2)", engine=name)(lambda a, b: a @ b) for name in ("auto", "interpreted")
    )
    return np.array_equal(*(product(a, b) for product in products))
