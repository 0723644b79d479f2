"""Rules for the square root and the polar factor of a matrix.

Both are smooth where eigenvalues or singular values tie, although the vectors that they are made of are not.
The tangent of each solves a Sylvester equation, which divides by sums of the values and not by their gaps.
"""

from collections.abc import Sequence

from tenure.compiler.ir.graph import Graph, Node, Value, View
from tenure.compiler.ir.rewriting import rewrite
from tenure.compiler.passes.derivatives.inverses import solver
from tenure.compiler.passes.derivatives.linear import Linear, Rule
from tenure.compiler.passes.derivatives.terms import Term, Terms, composite, run


def with_polar_factors(graph: Graph) -> Graph:
    """The graph with a composite for each product `u @ vh` of one SVD's factors."""

    def rule(node: Node, inputs: Sequence[View]) -> Sequence[View] | None:
        if node.operation != "matmul" or (svd := inputs[0].value.node).operation != "svd":
            return None
        u, v = (View(value, value.layout) for value in (Value(svd, 0), Value(svd, 2)))
        if list(inputs) not in ([u, v.transposed()], [v, u.transposed()]):
            return None
        (polar,) = composite("polar", _polar_factor, Term(svd.inputs[0]))
        return [(polar if inputs[0] == u else polar.T).view]

    return rewrite(graph, rule) if any(node.operation == "svd" for node in graph.walk()) else graph


def _polar_factor(a: Term) -> Terms:
    u, _, v = run("svd", a)
    return [u @ v.T]


def _sylvester(s: Term, c: Term) -> Term:
    """The x with s x + x s = c, for a symmetric s."""

    def solution(s: Term, c: Term) -> Terms:
        w, v = run("eigh", s)
        return [v @ (v.T @ c @ v / (w + w[:, None])) @ v.T]

    return composite("symmetric_sylvester", solution, s, c)[0] if c else c


def _sylvester_back(s: Term, c: Term, x: Term) -> Linear:
    def pull(dx: Term) -> Terms:
        dc = _sylvester(s.T, dx)
        return [-(dc @ x.T + x.T @ dc), dc]

    return pull


def _polar(a: Term, r: Term) -> Linear:
    """With a = r s, the tangent turns r within its own span, and a tall r also out of it."""
    s = r.T @ a
    solve = solver(s.T)

    def push(da: Term) -> Terms:
        x = r.T @ da
        dr = r @ _sylvester(s, x - x.T)
        return [dr + solve((da - r @ x).T).T if a.shape[0] > a.shape[1] else dr]

    return push


FORWARD: dict[str, Rule] = {
    "sqrtm": lambda a, root: lambda da: [_sylvester(root, da)],
    "polar": _polar,
    "symmetric_sylvester": lambda s, c, x: lambda ds, dc: [_sylvester(s, dc - ds @ x - x @ ds)],
}
REVERSE: dict[str, Rule] = {"symmetric_sylvester": _sylvester_back}
