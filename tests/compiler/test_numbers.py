"""In a float32 program, Python numbers meet each other in double precision, as they do in NumPy."""

import math

import numpy as np
import pytest

import tenure as tn

X = np.arange(1, 4, dtype=np.float32)
FUNCTIONS = {
    "difference": lambda x, t, t0: x * (t - t0),
    "constant": lambda x, t, t0: x * (t - 1_400_000_000),
    "phase": lambda x, t, t0: x * math.sin(t) + t % 10,
    "range": lambda x, t, t0: x * (t**5 / t0**5),
    "comparison": lambda x, t, t0: np.where(t > t0, x, -x),
    "integer": lambda x, t, t0: x + math.floor(t - t0) // 2,
    "scan": lambda x, t, t0: tn.scan(lambda c, _: (c + (t - t0), None), x, length=3)[0],
    "cond": lambda x, t, t0: tn.cond(x > 1, lambda: x * (t - t0), lambda: x),
    "while": lambda x, t, t0: tn.while_loop(lambda c: c < 50, lambda c: c + abs(t - t0), x),
}


@pytest.mark.parametrize("engine", ["interpreted", "auto"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_numbers_are_rounded_only_where_they_meet_an_array(name, engine):
    plain = FUNCTIONS[name]
    function = tn.compile("(),(),()", engine=engine)(plain)
    for t in (1400000037.0, 1400000037.0, 1399999990.5):
        got = function(X, t, 1400000000.0)
        assert got.dtype == np.float32
        np.testing.assert_allclose(got, [plain(x, t, 1400000000.0) for x in X], rtol=1e-6)


def test_every_way_to_call_takes_the_numbers():
    function = tn.compile("(),(),()")(FUNCTIONS["difference"])
    t, t0, x, info = 1400000037.0, 1400000000, X.copy(), np.ones(3, np.int32)
    assert function(X[0], t, t0) == 37
    assert function.bind(X, t, t0)().tolist() == [37, 74, 111]
    function.bind(x, t, t0, out=x, info=info)()
    assert x.tolist() == [37, 74, 111] and not info.any()
    assert function(X, 3.0, X).tolist() == [2, 2, 0]
    assert function(2.0, X, 1.0).tolist() == [0, 2, 4]
    assert "multiply" in str(function.explain(X, t, t0))
    function.check(X, t, t0)
