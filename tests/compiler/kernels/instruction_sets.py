"""Runs tests on each instruction set that the machine has, and on both engines."""

import itertools

import pytest

import tenure as tn
from tenure import cpu


@pytest.fixture(params=list(itertools.product(cpu.SUPPORTED_ISAS, ["interpreted", "auto"])), ids="-".join)
def compiled(request, monkeypatch):
    """Compiles afresh, since `tenure.linalg` may have cached a program for another instruction set."""
    isa, engine = request.param
    monkeypatch.setattr(cpu, "ISA", isa)
    return lambda signature, function: tn.compile(signature, engine=engine)(function)
