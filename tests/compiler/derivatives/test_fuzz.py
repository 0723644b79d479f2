"""On random functions, reverse mode, forward mode and differences of the plain function agree."""

import numpy as np
import pytest

import tenure as tn
from tests.compiler.derivatives.differences import mixed
from tests.compiler.engines.programs import draw, random_program


def check(seed):
    rng = np.random.default_rng(seed)
    program = random_program(rng, (1, 2, 3, 4))
    print(f"seed {seed}:\n{program.source}")
    *point, mask = (draw(rng, name, shape) for name, shape in program.shapes.items())
    direction = [draw(rng, name, shape) / 5 for name, shape in program.shapes.items()][:-1]
    loss = mixed(program.function)

    def along(t, *args):
        return loss(*(x + t * dx for x, dx in zip(args, direction, strict=False)), args[-1])

    def slopes(*args):
        gradients = tn.grad(loss, range(len(point)))(*args)
        reverse = sum((gradient * dx).sum() for gradient, dx in zip(gradients, direction, strict=True))
        return reverse, tn.jacobian(along)(0.0, *args)

    engine = "auto" if seed % 5 == 0 else "interpreted"
    reverse, forward = tn.compile(program.signature, engine=engine)(slopes)(*point, mask)
    expected = (along(1e-6, *point, mask) - along(-1e-6, *point, mask)) / 2e-6
    np.testing.assert_allclose(reverse, forward, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(forward, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("seed", range(15))
def test_random_functions(seed):
    check(seed)


@pytest.mark.fuzz
def test_many_random_functions():
    for seed in range(15, 600):
        check(seed)
