"""Random functions that are well conditioned, so that any two correct ways to compute them are close."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

import tenure as tn

# {a}, {b} and {c} are variables, {axis} is an axis of {a}, and {x} is an argument. The argument `s` is
# positive definite, and `mask` is boolean. {k} is a constant matrix, mostly of zeros and ones, that fits {a}.
# Only arguments are compared or rounded, since a last bit would decide the result for anything else.
EXACT = [
    *("{a} + {b}", "{a} - {b}", "{a} * {b}", "-{a}", "0 - {a}", "0 * {a}", "{a} + 0", "{a} * {b} + {c}"),
    *("{a} / (1 + {b} * {b})", "{a} / 4", "np.sqrt(1 + abs({a}))", "np.maximum({a}, {b})", "{a}.clip(0, 1)"),
    *("np.where({x} > 0.25, {a}, {b})", "np.where(mask, {a}, 0)", "np.where(~mask | ({x} <= 0), 1.0, {a})"),
    *("np.floor({x}) + np.rint({x})", "np.sign({x}) * {a}", "np.copysign({a}, {x})", "np.fmod({x}, 0.75)"),
    *("{a} @ {b}", "{a} @ {b} + {c}", "{c} - {a} @ {b}", "{a}.T @ {a} / 4", "np.outer({a}, {b})"),
    *("{a} @ {k}", "{k}.T @ {a}.T", "{k} @ {k}.T @ {a}.T", "np.tril({a}) @ {b}", "{a}.cumsum({axis})"),
    *("{a}.sum({axis})", "{a}.max({axis})", "{a}.min()", "{a}.mean({axis})", "({a} / 2).prod({axis})"),
    *("{a}.T", "{a}[::-1]", "{a}[1:]", "{a}[..., ::2]", "{a}[-1]", "{a}.ravel()", "np.roll({a}, 1, {axis})"),
    *("np.stack([{a}, {b}], {axis})", "np.concatenate([{a}, {b}], {axis})", "np.diag({a})", "np.pad({a}, 1)"),
    *("np.eye(len({a}))", "wide({a}) @ wide({b}).T / 16", "wide({a}) @ wide({a} / (2 + {c} * {c})).T / 16"),
]
SCANS = [
    "tn.scan(lambda c, x: (c / 2 + x, c - {c}), {b}, {a})[1]",
    "tn.scan(lambda c, x: (c / 2 + x, x * c), {a}[0], {a}, reverse=True)[1]",
    "tn.scan(lambda c, x: (c.T / 2 - x, None), {b}, {a} * 0.3, reverse=True)[0]",
    "tn.scan(lambda c, x: (c / 2 + x, c), np.zeros({a}.shape[1:]), {a})[1].sum(0)",
    "tn.scan(lambda c, x: (c @ {k} @ {k}.T / 8 + x, c), {a}[0], {a})[1]",
    "tn.scan(lambda c, _: ((c[1], c[0] - c[1]), c[0]), ({a}, {b}), length=3)[1]",
    "tn.scan(lambda c, x: (x[1], c + x[0]), {a}[0], ({a}, {a}[::-1]))[1] - {a}",
    "tn.scan(lambda c, x: tn.scan(lambda d, y: (d / 2 + y, d - c), c, x, reverse=True), {a}[0, 0], {a})[1]",
    "tn.scan(lambda c, _: (tn.scan(lambda d, x: (d / 2 + x, d), c[0], c)[1], None), {a}, length=2)[0]",
    "tn.scan(lambda c, _: (c @ s / 8 + {b}, c[0]), {a}, length=3)[{bit}]",
    "tn.scan(lambda c, x: (c @ s / 8 + x, c @ x), s, s)[{bit}]",
]
ROUNDED = [
    *("np.sin({a})", "np.cos({a})", "np.tan(np.tanh({a}))", "np.exp(-abs({a}))", "np.expm1(np.sin({a}))"),
    *("np.log(1 + {a} * {a})", "np.log1p(abs({a}))", "np.log2(1 + abs({a}))", "np.cbrt(1 + abs({a}))"),
    *("np.arctan({a})", "np.arctan2({a}, 1 + abs({b}))", "np.arcsin(np.tanh({a}) / 2)", "np.arcsinh({a})"),
    *("np.hypot({a}, {b})", "(1 + abs({a})) ** np.cos({b})", "np.linalg.norm({a}, axis={axis})"),
    *("np.linalg.solve(s, {a})", "np.linalg.inv(s)", "np.linalg.cholesky(s)", "np.linalg.det(s / 3)"),
    *("np.linalg.inv(s[::-1])", "np.linalg.slogdet(s)[1]", "scipy.linalg.lu_factor(s[::-1])[0]"),
    *("np.linalg.solve(gram({a}), {b})", "np.linalg.cholesky(gram({a}))", "np.linalg.inv(gram({k}))"),
    *("np.linalg.qr(s)[{bit}]", "np.linalg.qr(s[:, :2], 'complete')[{bit}]", "np.linalg.qr(s[:2], 'r')"),
    *("np.linalg.eigvalsh(gram({a}))", "np.linalg.svdvals({a})", "root(s)", "root(gram({a}))", "polar(s)"),
    *("polar(s[:, :2])", "np.linalg.pinv(s[:2])", "np.linalg.lstsq(s[:, :2], {a})[0]"),
    "scipy.linalg.solve_triangular(s, {a}, lower={bit})",
    "scipy.linalg.solve_triangular(np.diag(np.diag(s)), {k}, lower={bit})",
    "scipy.linalg.cho_solve(scipy.linalg.cho_factor(s), {a})",
    "tn.scan(lambda c, x: (np.sin(c) / 2 + x, np.cos(c)), {a}[0], {a})[{bit}]",
    "tn.scan(lambda c, _: (polar(c) + s, c[0]), s, length=2)[{bit}]",
    "tn.scan(lambda c, x: (np.linalg.solve(s, c + x), c), {a}[0], {a}, reverse=True)[{bit}]",
]
ENDINGS = ["{x} > 0", "mask & ({x} < 0.5)", "({x} > 0).sum()", "{x}.argmax()", "np.isnan({x}).any()", "{x}"]


def gram(a):
    return a @ a.T / a.shape[1] + np.eye(len(a))


def wide(a):
    """Its rows are long enough for a product's sums to be scheduled term by term."""
    return np.tile(a, 17)[..., :17]


def root(a):
    w, v = np.linalg.eigh(a)
    return v * np.sqrt(w) @ v.T


def polar(a):
    u, _, vh = np.linalg.svd(a, full_matrices=False)
    return u @ vh


_LIBRARY = {"np": np, "scipy": scipy, "tn": tn, "gram": gram, "root": root, "polar": polar, "wide": wide}


class Program(NamedTuple):
    source: str
    function: object
    shapes: dict
    is_exact: bool  # Both engines must give the same bits.

    @property
    def signature(self):
        return ",".join(f"({','.join(map(str, shape))})" for shape in self.shapes.values())


def draw(rng, name, shape):
    """Values for an argument. `shape` includes the batch."""
    if name == "mask":
        return rng.random(shape) < 0.5
    values = rng.normal(size=shape)
    if name == "s":  # It stays positive definite when its elements are cut to whole numbers.
        values = np.tanh(values + values.mT) * min(1.2, 3 / shape[-1]) + 5 * np.eye(shape[-1])
    return values


def random_program(rng, sizes):
    """Found by trying random lines on one system, and keeping those that NumPy accepts."""
    n, m, is_exact = int(rng.choice(sizes)), int(rng.integers(1, 8)), rng.random() < 0.4
    cores = [(), (n,), (n,), (m,), (n, n), (m, n), (n, m), (2, m, n)]
    shapes = {f"x{i}": cores[rng.integers(len(cores))] for i in range(rng.integers(1, 4))}
    arguments = list(shapes)
    shapes |= {"s": (n, n), "mask": cores[rng.integers(2)]}
    values = {name: draw(rng, name, shape) for name, shape in shapes.items()}
    variables, constants, lines = [*arguments, "s"], {}, []

    def attempt(templates):
        a, b, c = rng.choice(variables[-3:] if rng.random() < 0.5 else variables, 3)
        shape, k = np.shape(values[a]), f"k{len(lines)}"
        constants[k] = rng.choice([0, 0, 0, 1, -1, 0.3], ((1, *shape)[-1], rng.choice([n, m])))
        fields = {"x": rng.choice(arguments), "axis": rng.integers(len(shape) or 1), "bit": rng.integers(2)}
        template = rng.choice(templates)
        text = template.format(a=a, b=b, c=c, k=k, **fields)
        # NumPy takes a stack of matrices, or a number, in places where a traced function does not.
        # For a stack, `root` would also depend on the signs of the eigenvectors.
        needs_matrix = "linalg" in text or template == "root(gram({a}))"
        if (needs_matrix and len(shape) > 2) or ("{axis}" in template and not shape):
            return False
        try:
            result = eval(text, _LIBRARY | constants | values)
        except (ValueError, IndexError, TypeError, AttributeError):
            return False
        if not (0 < np.size(result) <= 150 and np.max(np.abs(result)) < 30):
            return False
        values[name := f"v{len(lines)}"] = result
        variables.extend([name] * (templates is not ENDINGS))
        lines.append(f"    {name} = {text}\n")
        return True

    for _ in range(rng.integers(1, 9)):
        kind = rng.random()
        while not attempt(SCANS if kind < 0.2 else EXACT if is_exact or kind < 0.55 else ROUNDED):
            pass
    returned = [variables[-1], *rng.choice(variables[-4:], rng.integers(3))]
    if rng.random() < 0.4 and attempt(ENDINGS):
        returned.append(f"v{len(lines) - 1}")
    if rng.random() < 0.6:  # This result can overwrite an argument.
        returned.append(f"{rng.choice([*arguments, 's'])} / 2 + np.ravel({variables[-1]})[-1]")
    source = f"def f({', '.join(shapes)}):\n{''.join(lines)}    return {', '.join(returned)},\n"
    exec(source, names := _LIBRARY | constants)
    return Program(source, names["f"], shapes, is_exact)
