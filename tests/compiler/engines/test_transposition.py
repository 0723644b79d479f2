"""Each size of system takes its own shuffles between memory and the lanes."""

import numpy as np
import pytest

import tenure as tn
from tenure import cpu

pytest.importorskip("llvmlite")


@pytest.mark.parametrize("isa", cpu.SUPPORTED_ISAS)
@pytest.mark.parametrize(("dtype", "stored"), [("f4", "f4"), ("f8", "f8"), ("f4", "f8"), ("f8", "i2")])
def test_every_element_reaches_its_place(isa, dtype, stored, monkeypatch):
    monkeypatch.setattr(cpu, "ISA", isa)
    inputs = [np.arange(150 * size).reshape(150, size).astype(stored) for size in (*range(1, 10), 12, 16)]
    signature = ",".join(f"({x.shape[1]})" for x in inputs)

    def reverse(a, b, c, d, e, f, g, h, i, j, k):
        return tuple(x[::-1] + 0.5 for x in (a, b, c, d, e, f, g, h, i, j, k))

    results = tn.compile(signature, dtype=dtype, engine="generated")(reverse)(*inputs)
    for x, result in zip(inputs, results, strict=True):
        np.testing.assert_array_equal(result, x[:, ::-1] + 0.5)
