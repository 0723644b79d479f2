"""The Sylvester, Lyapunov and algebraic Riccati equations, with SciPy's arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tenure.compiler.ir.operations import Failure
from tenure.compiler.tracing.array import asarray
from tenure.compiler.tracing.control.failures import fail_where
from tenure.compiler.tracing.rules.elementwise import cast, where
from tenure.compiler.tracing.rules.iteration import iterate
from tenure.compiler.tracing.session import current, refuse

_UNKNOWNS = 1024  # A linear equation is solved as one system, whose cost is the cube of this.
_DOUBLINGS = (8, 8)  # At most the product of these.
_CORRECTIONS = 6
_Equation = tuple[Any, Any, Any]  # (a, g, h), for x = aᵀ x (1 + g x)⁻¹ a + h.


def _matrices(shapes: str, **given: Any) -> list[Any]:
    """The arguments as matrices. `shapes` has two letters for each, which name its sizes."""
    sizes: dict[str, int] = {}
    arrays = [np.atleast_2d(cast(value, float)) for value in given.values()]
    if any(array.ndim > 2 for array in arrays):
        raise refuse("a matrix equation is traced for one set of matrices", "loop over the stack")
    for array, letters in zip(arrays, shapes.split(), strict=True):
        if any(sizes.setdefault(letter, n) != n for letter, n in zip(letters, array.shape, strict=True)):
            found = ", ".join(f"{name} is {x.shape}" for name, x in zip(given, arrays, strict=True))
            raise ValueError(f"the shapes do not fit: {found}")
    return arrays


def _linear(operator: Callable[[], Any], q: Any) -> Any:
    if q.size > _UNKNOWNS:
        problem = f"a matrix equation is traced for up to {_UNKNOWNS} unknowns, not {q.size}"
        raise refuse(problem, "solve it outside the compiled function and pass the result in")
    return np.linalg.solve(operator(), q.ravel()).reshape(q.shape)


def sylvester(a: Any, b: Any, q: Any) -> Any:
    a, b, q = _matrices("mm nn mn", a=a, b=b, q=q)
    return _linear(lambda: np.kron(a, np.eye(len(b))) + np.kron(np.eye(len(a)), b.T), q)


def continuous_lyapunov(a: Any, q: Any) -> Any:
    a, q = _matrices("nn nn", a=a, q=q)
    return sylvester(a, a.T, q)


def discrete_lyapunov(a: Any, q: Any, method: str | None = None) -> Any:
    if method is not None and method.lower() not in ("direct", "bilinear"):
        raise ValueError(f"method is {method!r}, but must be 'direct' or 'bilinear'")
    a, q = _matrices("nn nn", a=a, q=q)
    return _linear(lambda: np.eye(a.size) - np.kron(a, a), q)


def discrete_riccati(a: Any, b: Any, q: Any, r: Any, e: Any = None, s: Any = None) -> Any:
    return _riccati(_discrete_defect, a, b, q, r, e, s)


def continuous_riccati(a: Any, b: Any, q: Any, r: Any, e: Any = None, s: Any = None) -> Any:
    return _riccati(_continuous_defect, a, b, q, r, e, s)


def _discrete_defect(x: Any, a: Any, b: Any, q: Any, r: Any, s: Any) -> _Equation:
    """The equation that the error of x satisfies."""
    coupling = a.T @ x @ b + s
    gain, reach = np.hsplit(np.linalg.solve(r + b.T @ x @ b, np.hstack([coupling.T, b.T])), 2)
    closed = a - b @ gain
    # This form of the residual is insensitive to the rounding of the gain.
    cost = q + gain.T @ r @ gain - 2 * s @ gain
    return closed, b @ reach, _symmetric(closed.T @ x @ closed - x + cost)


def _continuous_defect(x: Any, a: Any, b: Any, q: Any, r: Any, s: Any) -> _Equation:
    """The equation that the error of x satisfies, made discrete by a Cayley transform."""
    coupling, one = x @ b + s, np.eye(len(a))
    gain, reach = np.hsplit(np.linalg.solve(r, np.hstack([coupling.T, b.T])), 2)
    closed, g, h = a - b @ gain, b @ reach, _symmetric(2 * x @ a - coupling @ gain + q)
    # A shift beyond the Hamiltonian's spectral radius leaves both matrices below invertible.
    shift = 1.5 * _radius(abs(np.block([[closed, g], [h, closed.T]])))
    inverse = np.linalg.inv(closed - shift * one)
    w = 2 * shift * np.linalg.inv(closed.T - shift * one + h @ inverse @ g)
    return one + w.T, inverse @ g @ w, w @ h @ inverse


def _radius(a: Any) -> Any:
    """A bound on the spectral radius of a matrix with no negative element, that hardly depends on units."""
    sums, bound = np.ones(len(a)), 1.0
    for _ in range(8):
        sums = sums @ a
        largest = np.maximum(sums.max(), np.finfo(a.dtype).tiny)
        sums, bound = sums / largest, bound * np.sqrt(np.sqrt(np.sqrt(largest)))
    return bound


def _riccati(defect: Callable[..., _Equation], a: Any, b: Any, q: Any, r: Any, e: Any, s: Any) -> Any:
    """The stabilising solution, by defect correction with the structure-preserving doubling algorithm.

    Doubling from x = 0 needs an invertible r, and a q that sees every unstable mode. Starting from a
    positive definite x needs neither, and the later corrections recover the digits that this costs.
    """
    a, b, q, r = _matrices("nn nm nn mm", a=a, b=b, q=q, r=r)
    s = asarray(np.zeros(b.shape)) if s is None else _matrices("nm nm", b=b, s=s)[1]
    eps = float(np.finfo(current().dtype).eps)
    for name, weight in (("q", q), ("r", r)):
        is_skew = _norm(weight - weight.T) > 100 * eps * _norm(weight)
        fail_where(is_skew, Failure.RAISED, f"the matrix {name} must be symmetric", ValueError)
    if e is not None:
        e = np.linalg.inv(_matrices("nn nn", a=a, e=e)[1])
        a, b = e @ a, e @ b
    balance = np.sqrt(_norm(q)) * np.sqrt(_norm(r)) / _norm(b)
    scale = where((balance > 0) & (balance < np.inf), balance, where(_norm(q) > 0, _norm(q), 1.0))

    def correct(state: Any) -> Any:
        x, _ = state
        closed, _, error = iterate(
            lambda equation: _norm(equation[0]) > eps, _double, defect(x, a, b, q, r, s), *_DOUBLINGS
        )
        x = x + _symmetric(error)
        is_settled = _norm(error) <= eps ** (1 / 3) * np.maximum(_norm(x), eps * scale)
        return x, is_settled & (_norm(closed) <= eps)  # Only a stable closed loop has powers that vanish.

    start = eps**0.5 * scale * np.eye(len(a)), np.False_
    x, is_solved = iterate(lambda state: ~state[1], correct, start, _CORRECTIONS)
    is_finite = np.isfinite(sum(_norm(given) for given in (a, b, q, r, s)))
    problem = "no stabilising solution of the Riccati equation was found"
    fail_where(is_finite & ~is_solved, Failure.UNCONVERGED, problem, np.linalg.LinAlgError)
    x = where(is_finite, x, np.nan)
    return x if e is None else _symmetric(e.T @ x @ e)


def _double(equation: _Equation) -> _Equation:
    """The equation of two steps in one, which has the same solution."""
    a, g, h = equation
    ahead, reach = np.hsplit(np.linalg.solve(np.eye(len(a)) + g @ h, np.hstack([a, g])), 2)
    return a @ ahead, g + a @ reach @ a.T, h + a.T @ h @ ahead


def _symmetric(a: Any) -> Any:
    return (a + a.T) / 2


def _norm(a: Any) -> Any:
    return abs(a).sum()
