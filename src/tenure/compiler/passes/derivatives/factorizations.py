"""Forward rules for factorisations.

Each multiplies the tangent by the inverses of the factors, and splits what is left by its structure. For
A = L Lᵀ, the matrix L⁻¹ dA L⁻ᵀ is X + Xᵀ, where X = L⁻¹ dL is lower triangular, and so can be read off.
"""

import numpy as np

from tenure.compiler.passes.derivatives.inverses import diagonal, unfailing
from tenure.compiler.passes.derivatives.linear import Linear, Rule, substitute, swap_rows, triangle
from tenure.compiler.passes.derivatives.terms import Term, Terms, concatenate, run, sparse, zeros


def _mirrored(da: Term) -> Term:
    """The symmetric matrix that the lower triangle stands for."""
    return triangle(da, lower=True) + triangle(da, lower=True, strict=True).T


def _off_diagonal(a: Term) -> Term:
    return a.only(~np.eye(a.shape[0], dtype=bool))


def _reciprocals(a: Term) -> Term:
    """Of the elements off the diagonal."""
    return _off_diagonal(1 / (_off_diagonal(a) + sparse(np.eye(a.shape[0]))))


def _over_upper(b: Term, upper: Term) -> Term:
    return substitute(upper.T, b.T, lower=True).T


def _cholesky(a: Term, l: Term) -> Linear:
    n = a.shape[0]
    half, l = sparse(np.tri(n) - np.eye(n) / 2), triangle(l, lower=True)
    return lambda da: [l @ (half * _over_upper(substitute(l, _mirrored(da), lower=True), l.T))]


def _lu(a: Term, lu: Term, pivots: Term) -> Linear:
    """The rule for the leading square. Any further rows of L or columns of U follow by substitution."""
    k = min(a.shape)
    square = lu[:k, :k]
    l, u = triangle(square, lower=True, strict=True) + sparse(np.eye(k)), triangle(square, lower=False)
    divisor = unfailing(square)

    def push(da: Term) -> Terms:
        da = swap_rows(pivots, da)
        x = _over_upper(substitute(square, da[:k, :k], lower=True, unit=True), divisor)
        dl, du = l @ triangle(x, lower=True, strict=True), triangle(x, lower=False) @ u
        dlu = dl + du
        if a.shape[0] > k:
            dlu = concatenate([dlu, _over_upper(da[k:] - lu[k:] @ du, divisor)])
        if a.shape[1] > k:
            dlu = concatenate([dlu, substitute(square, da[:, k:] - dl @ lu[:, k:], lower=True, unit=True)], 1)
        return [dlu, zeros(pivots.shape)]

    return push


def _qr(a: Term, q: Term, r: Term) -> Linear:
    k = min(a.shape)
    upper = triangle(r[:, :k], lower=False)
    divisor = unfailing(r[:, :k])

    def push(da: Term) -> Terms:
        scaled = _over_upper(da[:, :k], divisor)
        projected = q.T @ scaled
        below = triangle(projected, lower=True, strict=True)
        x = triangle(projected, lower=False) + below.T
        dq, dr = scaled - q @ x, x @ upper
        if a.shape[1] > k:
            dr = concatenate([dr, q.T @ da[:, k:] + dq.T @ a[:, k:]], 1)
        return [dq, dr]

    return push


def _completed(basis: Term, tangent: Term) -> Term:
    """The tangent of a square basis from that of its first columns. The others turn only as they must."""
    k = tangent.shape[1]
    return concatenate([tangent, -basis[:, :k] @ (tangent.T @ basis[:, k:])], 1)


def _qr_complete(a: Term, q: Term, r: Term) -> Linear:
    m, n = a.shape
    if m <= n:
        return _qr(a, q, r)
    reduced = _qr(a, q[:, :n], r[:n])

    def push(da: Term) -> Terms:
        dq, dr = reduced(da)
        return [_completed(q, dq), concatenate([dr, zeros((m - n, n))])]

    return push


def _qr_r(a: Term, r: Term) -> Linear:
    both = _qr(a, *run("qr", a))
    return lambda da: both(da)[1:]


def _eigh(a: Term, w: Term, v: Term) -> Linear:
    gaps = _reciprocals(w - w[:, None])

    def push(da: Term) -> Terms:
        moved = _mirrored(da) @ v
        return [(v * moved).sum(0), v @ (gaps * (v.T @ moved))]

    return push


def _eigvalsh(a: Term, w: Term) -> Linear:
    both = _eigh(a, *run("eigh", a))
    return lambda da: both(da)[:1]


def _svd(a: Term, u: Term, s: Term, v: Term) -> Linear:
    """The symmetric part of Uᵀ dA V turns U and V together, and the antisymmetric part turns them apart."""
    gaps, sums = _reciprocals(2 * (s - s[:, None])), _reciprocals(2 * (s + s[:, None]))

    def push(da: Term) -> Terms:
        moved = da @ v
        x = u.T @ moved
        together, apart = gaps * (x + x.T), sums * (x - x.T)
        du = u @ (together + apart)
        if a.shape[0] > a.shape[1]:
            du += (moved - u @ x) / s
        return [du, diagonal(x), v @ (together - apart)]

    return push


def _svd_full(a: Term, u: Term, s: Term, v: Term) -> Linear:
    reduced = _svd(a, u[:, : a.shape[1]], s, v)

    def push(da: Term) -> Terms:
        du, ds, dv = reduced(da)
        return [_completed(u, du), ds, dv]

    return push


def _svdvals(a: Term, s: Term) -> Linear:
    u, _, v = run("svd", a)
    return lambda da: [(u * (da @ v)).sum(0)]


FORWARD: dict[str, Rule] = {
    "cholesky": _cholesky,
    "lu": _lu,
    "qr": _qr,
    "qr_complete": _qr_complete,
    "qr_r": _qr_r,
    "eigh": _eigh,
    "eigvalsh": _eigvalsh,
    "svd": _svd,
    "svd_full": _svd_full,
    "svdvals": _svdvals,
}
