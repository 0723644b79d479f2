"""How calls reach the solvers, and which are refused."""

import functools

import numpy as np
import pytest
import scipy
import scipy.optimize as opt
from scipy import optimize
from scipy.optimize import brentq as find

import tenure as tn
from tests.compiler.solvers.problems import T, decay, decays, interpreted, statuses


def imported_inside(c):
    from scipy.optimize import brentq

    return brentq(lambda x: x * x - c, 0, 9)


class Square:
    solve = staticmethod(find)

    def __init__(self, c):
        self.c = c

    def __call__(self, x):
        return x * x - self.c


BRACKETED = functools.partial(find, a=0, b=9)
WAYS = {
    "package": lambda c: scipy.optimize.brentq(lambda x: x * x - c, 0, 9),
    "module": lambda c: optimize.brentq(lambda x: x * x - c, 0, 9),
    "name": lambda c: find(f=lambda x: x * x - c, a=0, b=9),
    "inside": imported_inside,
    "partial": lambda c: BRACKETED(lambda x: x * x - c),
    "object": lambda c: Square.solve(Square(c), 0, 9),
    "newton": lambda c: opt.newton(Square(c), 1),
    "fsolve": lambda c: opt.fsolve(Square(c), 1)[0],
    "root": lambda c: opt.root(Square(c), 1).x[0],
    "least_squares": lambda c: opt.least_squares(Square(c), 1)["x"][0],
    "minimize": lambda c: opt.minimize(lambda x: Square(c)(x) ** 2, 1, tol=1e-9).x[0],
    "curve_fit": lambda c: opt.curve_fit(lambda t, a: t * (a * a - c), T, 0 * T)[0][0],
}


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_only_the_closure_is_traced(way):
    c = np.array([2.0, 9, 30])
    np.testing.assert_allclose(interpreted(way, "()")(c), np.sqrt(c), rtol=1e-8)


def test_a_problem_that_is_the_same_for_all_systems_is_left_to_scipy():
    def scaled(x):
        found = opt.minimize(lambda p: abs(p[0] - 3), [0.0], method="Nelder-Mead")
        return x[: round(float(found.x[0]))] * opt.curve_fit(decay, T, decays(1)[0])[0]

    x = np.arange(5.0)
    np.testing.assert_allclose(tn.compile("(n)")(scaled)(x), scaled(x))


def test_a_value_that_the_model_captures_is_watched():
    power = [2]

    def excess(x, c):
        return x ** power[0] - c

    solve = interpreted(lambda c: find(excess, 0, 9, c), "()")
    assert solve(np.array(64.0)) == pytest.approx(8)
    power[0] = 3
    assert solve(np.array(64.0)) == pytest.approx(4)


def test_the_model_is_traced_once(capsys):
    def model(t, *p):
        print("traced")
        return decay(t, *p)

    interpreted(lambda y: opt.curve_fit(model, T, y, [1, 1, 1], full_output=True)[:3])(decays(2))
    assert capsys.readouterr().out == "traced\n"


def test_solvers_run_in_scans_and_branches():
    def roots(cs):
        def step(_, c):
            return None, tn.cond(c > 0, lambda: find(Square(c), 0, 9), lambda: c)

        return tn.scan(step, None, cs)[1]

    np.testing.assert_allclose(
        tn.compile("(n)")(roots)(np.array([[4.0, -1, 9], [-2, 16, 1]])), [[2, -1, 3], [-2, 4, 1]]
    )


def test_results_merge_and_failures_can_be_caught():
    def solve(c):
        found = opt.root(Square(c), 1) if c > 1 else opt.root(Square(-c), -1)
        if not found.success:
            raise RuntimeError(found.message)
        try:
            return found.x[0], opt.newton(Square(c), 1.0)
        except RuntimeError:
            return found.x[0], -1.0

    roots, info = statuses(interpreted(solve, "()"), np.array([4, -9, 0.25]))
    assert info == [0, 0, 4]
    np.testing.assert_allclose(roots, [[2, -3, np.nan], [2, -1, np.nan]])


def test_bounds_that_differ_by_system_on_scipys_own_function():
    def solve(upper):
        return opt.minimize(opt.rosen, [0, 0], jac=opt.rosen_der, bounds=opt.Bounds(-1, [upper, 9])).x

    upper = np.array([0.2, 0.5, 0.9])
    np.testing.assert_allclose(interpreted(solve, "()")(upper), np.column_stack([upper, upper**2]), atol=1e-5)


def test_max_iterations_bounds_a_solver():
    solve = tn.compile("()", max_iterations=5)(lambda c: opt.newton(Square(c), 1.0))
    assert statuses(solve, np.array([1.1, 1e6]))[1] == [0, 3]


def bowl(x):
    return x @ x


REFUSED = {
    "constraints": lambda y: opt.minimize(bowl, y, constraints={"type": "eq", "fun": np.sum}),
    "Nelder-Mead": lambda y: opt.minimize(bowl, y, method="Nelder-Mead"),
    "BFGS": lambda y: opt.minimize(bowl, y, method="BFGS", bounds=[(0, 1)] * 3),
    "xrtol": lambda y: opt.minimize(bowl, y, options={"xrtol": 0.1}),
    "callback": lambda y: opt.least_squares(np.sin, y, callback=print),
    "diff_step": lambda y: opt.least_squares(np.sin, y, diff_step=0.1),
    "lsmr": lambda y: opt.least_squares(np.sin, y, tr_solver="lsmr"),
    "epsfcn": lambda y: opt.curve_fit(decay, y, y, epsfcn=0.1),
    "loss": lambda y: opt.curve_fit(decay, y, y, loss="huber"),
    "krylov": lambda y: opt.root(np.sin, y, method="krylov"),
    "factor": lambda y: opt.root(np.sin, y, options={"factor": 0.1}),
    "band": lambda y: opt.fsolve(np.sin, y, band=(1, 1)),
    "maxiter is traced": lambda y: opt.newton(np.sin, y, maxiter=y[0]),
    "unheard": lambda y: opt.brentq(np.sin, y[0], y[1], unheard=1),
    "use brentq": lambda y: opt.bisect(Square(y[0]), 0, 9),
    "message": lambda y: y * ("converged" in opt.root(np.sin, y).message),
}


@pytest.mark.parametrize("word", REFUSED)
def test_an_option_that_cannot_be_honoured_is_refused(word):
    with pytest.raises(tn.TraceError, match=rf"(?s){word}.*test_calls\.py"):
        tn.compile("(n)")(REFUSED[word])(np.ones(3))


INVALID = {
    "number of parameters": lambda y: opt.curve_fit(lambda t, *p: t, y, y),
    "sigma has shape": lambda y: opt.curve_fit(decay, y, y, sigma=np.ones(2)),
    "neither bounds": lambda y: opt.curve_fit(decay, y, y, bounds=(0, 2), method="lm"),
    "less than its upper": lambda y: opt.least_squares(np.sin, y, bounds=(1, 1)),
    "bounds have shapes": lambda y: opt.least_squares(np.sin, y, bounds=([0, 0], 5)),
    "residuals have shape": lambda y: opt.least_squares(lambda x: np.outer(x, x), y),
    "Jacobian has shape": lambda y: opt.least_squares(np.sin, y, jac=np.cos),
    "one number": lambda y: opt.minimize(np.sin, y),
    "xtol must": lambda y: opt.brentq(np.sin, -y[0], y[1], xtol=0),
}


@pytest.mark.parametrize("words", INVALID)
def test_what_is_wrong_for_every_system_raises_at_once(words):
    with pytest.raises(ValueError):
        INVALID[words](np.ones(3))
    with pytest.raises(tn.InputError, match=words):
        statuses(tn.compile("(n)")(INVALID[words]), np.ones((2, 3)))
