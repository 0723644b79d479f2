"""What cannot be traced raises an error that shows the user's line and the way out."""

import random

import numpy as np
import pytest

import tenure as tn


def run(tmp_path, statement):
    source = f"def f(x, A):\n    {statement}\n    return x\n"
    path = tmp_path / "user.py"
    path.write_text(source)
    holder = type("Holder", (), {"__module__": "user"})()
    names = {"np": np, "tn": tn, "random": random, "F": np.eye(3), "log": [], "holder": holder}
    names |= {"rng": np.random.default_rng(0), "M": np.ma.array([1, 2, 3]), "__name__": "user"}
    exec(compile(source, path, "exec"), names)
    tn.compile("(n),(n,n)")(names["f"])(np.ones(3), np.eye(3))


@pytest.mark.parametrize(
    ("statement", "advice"),
    [
        ("x = [e for e in x if e > 0]", "np.where"),
        ("x = next(e for e in iter(lambda: x[0], 1))", "tn.cond"),
        ("x = np.linalg.eigh(A[x > 0])", "np.where"),
        ("x = A[x > 0][:, x > 0]", "two axes"),
        ("x = [2 * v for v in x[x > 0]]", "np.where"),
        ("x = x[:: x.argmax()]", "index with an array"),
        ("x = np.unique(x)", "depends on the data"),
        ("x = np.bincount(x.astype(int))", "minlength"),
        ("row = F[x.argmax()]; row += 1", "copy"),
        ("log.append(x[x > 0])", "return it"),
        ("range(x.argmax())", "keyword-only"),
        ("x = np.zeros(x.argmax())", "numpy.zeros cannot be traced"),
        ("x = np.linalg.eig(A)", "eigh"),
        ("x = np.fft.fft(x)", "numpy.fft.fft cannot be traced"),
        ("import scipy.linalg; x = scipy.linalg.logm(A)", "scipy.linalg.logm cannot be traced"),
        ("import scipy.linalg; x = scipy.linalg.eigh(A, A)", "with 'b'"),
        ("tn.linalg.inv(A, out=F)", "copy"),
        ("tn.linalg.inv(A, info=np.zeros((), 'i4'))", "outermost"),
        ("x = np.exp(x, casting='no')", "'casting'"),
        ("x = x.ravel('K')", "order"),
        ("x = x.T.reshape(3, order='A')", "order"),
        ("x = x * 1j", "complex"),
        ("x = x.astype(complex)", "complex"),
        ("x = x + M", "MaskedArray"),
        ("x = x & x", "brackets"),
        ("a = np.zeros(3, int); a += x", "dtype=float"),
        ("F[0, 1] = x[0]", "copy"),
        ("np.add(A, 1, out=F)", "copy"),
        ("holder.x = x", "return it"),
        ("log.append(x)", "return it"),
        ("np.mgrid[:3][0] = x[0]", "trace"),
        ("x = x + np.random.normal(size=3)", "pass them in"),
        ("x = x + np.random.default_rng().normal()", "pass them in"),
        ("x = x + rng.normal()", "pass them in"),
        ("x = x + random.random()", "pass them in"),
        ("tn.scan(lambda c, _: c, x, length=2)", "return carry, y"),
        ("tn.scan(lambda c, _: (c[1:], None), x, length=2)", "(3,) to (2,)"),
        ("tn.scan(lambda c, _: ((c, c), None), x, length=2)", "nesting"),
        ("tn.scan(lambda c, v: (A.__iadd__(v), None), A, x)", "carry"),
        ("ys = []; tn.scan(lambda c, v: (c, ys.append(v)), 0, x); x = ys[0] + 1", "outside the scan"),
    ],
)
def test_refusal_shows_the_line_and_the_way_out(tmp_path, statement, advice):
    with pytest.raises(tn.TraceError) as caught:
        run(tmp_path, statement)
    problem, place, line = str(caught.value).split("\n")
    assert advice in problem
    assert "user.py:2" in place
    assert line.strip() == statement


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("x = A[:, :2] @ x", r"\(3, 2\) and \(3,\)"),
        ("x = x + x[:2]", "broadcast"),
        ("x = np.linalg.solve(A, x[:2])", "right-hand side"),
        ("x = np.linalg.inv(A[:2])", "square"),
        ("x = x.reshape(2, 2)", "reshape"),
        ("x = np.einsum('ij,j', A, x[:2])", "'j'"),
        ("x += A", "does not fit"),
        ("x = tn.linalg.solve(A, x[:2])", "solve: axis 0 of argument 'b'"),
        ("tn.scan(lambda c, v: (c, v), 0, (x, A[:2]))", r"\[2, 3\]"),
        ("tn.scan(lambda c, v: (c, v), 0)", "pass xs or length"),
        ("tn.scan(lambda c, v: (c, v), 0, length=-1)", "not negative"),
    ],
)
def test_mismatched_shapes_show_the_line(tmp_path, statement, cause):
    with pytest.raises(tn.InputError, match=rf"{cause}.*\n.*user.py:2"):
        run(tmp_path, statement)


def test_a_refusal_that_is_caught_still_fails_the_trace():
    def f(x):
        try:
            return np.zeros(int(x))
        except Exception:
            return x

    with pytest.raises(tn.TraceError, match="zeros"):
        tn.compile("()")(f)(1.0)


@pytest.mark.parametrize(("result", "problem"), [(None, "returns no array"), ("text", "returns a str")])
def test_results_must_be_arrays(result, problem):
    with pytest.raises(tn.TraceError, match=problem):
        tn.compile("()")(lambda x: result)(1.0)


def test_a_traced_value_cannot_be_assigned_to_an_outer_variable():
    last = None

    def f(x):
        nonlocal last
        last = x
        return x

    with pytest.raises(tn.TraceError, match="outlives the call"):
        tn.compile("()")(f)(1.0)
    assert last is None
