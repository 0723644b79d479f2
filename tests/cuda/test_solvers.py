"""The examples of SciPy's solvers give the CPU's numbers."""

import numpy as np
import pytest

import tenure as tn
from tests.cuda.marks import needs_driver
from tests.examples.test_batched import load

pytestmark = needs_driver


@pytest.mark.parametrize(
    ("name", "function", "sizes"),
    [
        ("curve_fit", "fit", [40]),
        ("gaussian_spots", "locate", [40]),
        ("maximum_likelihood", "estimate", [40, 100]),
    ],
)
def test_examples(gpu, name, function, sizes):
    example = load(name)
    solve, (_, *arrays) = getattr(example, function), example.simulate(*sizes, np.random.default_rng(0))
    results = solve(*(tn.asarray(x, device=gpu) for x in arrays))
    for result, expected in zip(results, solve(*arrays), strict=True):
        assert result.device == gpu
        np.testing.assert_allclose(result.numpy(), expected, rtol=1e-4, atol=1e-6)
