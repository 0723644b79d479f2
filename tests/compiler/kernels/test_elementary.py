"""The elementwise functions, against NumPy's in a wider type."""

import numpy as np
import pytest

# The largest error allowed, in units in the last place.
UNARY = {"floor": 0, "rint": 0, "exp": 1, "expm1": 2, "log": 1.5, "log1p": 2, "tanh": 3}
UNARY |= {"sin": 3, "cos": 3, "tan": 4.5, "arcsin": 3.5, "arccos": 3.5, "arctan": 3}
UNARY |= {"cbrt": 1, "exp2": 1.5, "log2": 1.5, "log10": 1.5}
UNARY |= {"sinh": 4.5, "cosh": 3, "arcsinh": 3, "arccosh": 3, "arctanh": 3}
BINARY = {"power": 1.5, "arctan2": 3, "hypot": 1.5, "fmod": 0}
COUNT = 20_000

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


def special(dtype):
    info = np.finfo(dtype)
    sizes = [
        0,
        info.smallest_subnormal,
        info.tiny,
        info.eps,
        0.5,
        1 - info.epsneg,
        1,
        1 + info.eps,
        1.5,
        2,
        2.5,
    ]
    sizes += [3, 0.5 / info.eps + 0.5, 1 / info.eps + 1, 2 / info.eps, np.log(info.max), info.max, np.inf]
    return np.array([*sizes, *(-dtype(size) for size in sizes), np.nan], dtype)


def samples(dtype, seed):
    """Every exponent, subnormals included, and then more densely where functions are used."""
    rng, info = np.random.default_rng(seed), np.finfo(dtype)
    sizes = [
        2 ** rng.uniform(info.minexp - info.nmant, info.maxexp, COUNT),
        2 ** rng.uniform(-30, 30, COUNT),
        rng.uniform(0, 4, COUNT),
        rng.uniform(0, 1.1 * np.log(float(info.max)), COUNT),
        1 + rng.standard_normal(COUNT) * 2 ** rng.uniform(-info.nmant, 0, COUNT),
        np.pi / 2 * np.r_[np.arange(COUNT // 2), rng.integers(2**20, size=COUNT // 2)],
    ]
    return (np.concatenate(sizes) * rng.choice([-1, 1], len(sizes) * COUNT)).astype(dtype)


def evaluate(compiled, function, *inputs):
    if len(inputs) == 1:
        return compiled("()", lambda x: function(x))(*inputs)
    return compiled("(),()", lambda x, y: function(x, y))(*inputs)


def check(compiled, name, limit, *inputs):
    function, dtype = getattr(np, name), inputs[0].dtype
    got = evaluate(compiled, function, *inputs)
    exact = function(*(x.astype(np.float64 if dtype == np.float32 else np.longdouble) for x in inputs))
    rounded = exact.astype(dtype)
    # Where long double is only a double, the oracle has an error of its own.
    limit += limit > 0 and exact.itemsize == dtype.itemsize
    unit = np.spacing(np.minimum(abs(rounded), np.finfo(dtype).max / 1.5))
    close = (got == rounded) | ((abs(got - exact) <= limit * unit) & (exact != 0))
    right = np.where(np.isnan(exact), np.isnan(got), close & (np.signbit(got) == np.signbit(exact)))
    wrong = np.flatnonzero(~right)[:5]
    assert right.all(), ([x[wrong] for x in inputs], got[wrong], (abs(got - exact) / unit)[wrong])


@pytest.mark.parametrize("name", UNARY)
def test_unary_functions_are_accurate_over_the_whole_range(compiled, dtype, name):
    check(compiled, name, UNARY[name], np.r_[special(dtype), samples(dtype, 0)])


@pytest.mark.parametrize("name", BINARY)
def test_binary_functions_are_accurate_over_the_whole_range(compiled, dtype, name):
    x, y = (grid.ravel() for grid in np.meshgrid(special(dtype), special(dtype)))
    a, b = samples(dtype, 1), samples(dtype, 2)
    check(compiled, name, BINARY[name], np.r_[x, a[::2], a[1::2]], np.r_[y, b[::2], np.roll(b, COUNT)[1::2]])


def test_powers_near_the_ends_of_the_range_are_accurate(compiled, dtype):
    x = abs(samples(dtype, 3))[::4]
    reach = np.random.default_rng(4).uniform(-1.2, 1.05, len(x)) * np.log(float(np.finfo(dtype).max))
    check(compiled, "power", BINARY["power"], x, (reach / np.log(x)).astype(dtype))


def test_powers_that_floats_can_hold_are_exact(compiled, dtype):
    pairs = [(x, y) for x in range(-40, 41) for y in range(54) if abs(x**y) < 2 / float(np.finfo(dtype).eps)]
    got = evaluate(compiled, np.power, *np.array(pairs, dtype).T)
    assert got.tolist() == [x**y for x, y in pairs]
    whole = np.arange(4000, dtype=dtype)
    assert np.array_equal(evaluate(compiled, np.power, whole * whole, np.full_like(whole, 0.5)), whole)


def test_roots_and_logarithms_that_floats_can_hold_are_exact(compiled, dtype):
    whole = np.arange(-255, 256, dtype=dtype)
    for scale in 2.0**-40, 1, 2.0**30:
        assert np.array_equal(evaluate(compiled, np.cbrt, (whole * scale) ** 3), whole * scale)
    exponents = np.arange(np.finfo(dtype).minexp - np.finfo(dtype).nmant, np.finfo(dtype).maxexp)
    assert np.array_equal(evaluate(compiled, np.log2, np.ldexp(dtype(1), exponents)), exponents)
    assert evaluate(compiled, np.log10, np.array([10**k for k in range(11)], dtype)).tolist() == [*range(11)]


def test_remainders_of_near_multiples_are_exact(compiled, dtype):
    rng = np.random.default_rng(5)
    y = samples(dtype, 6)
    check(compiled, "fmod", 0, y * np.rint(2 ** rng.uniform(0, 26, len(y))).astype(dtype), y)


@pytest.mark.parametrize("function", [np.sin, np.cos, np.tan])
def test_a_huge_angle_does_not_change_its_neighbours(compiled, dtype, function):
    x = np.linspace(-9, 9, 64, dtype=dtype)
    alone = evaluate(compiled, function, x)
    x[::2] = 1e30
    assert np.array_equal(evaluate(compiled, function, x)[1::2], alone[1::2])
