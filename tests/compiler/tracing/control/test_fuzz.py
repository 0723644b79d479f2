"""Random programs with branches, loops, exits, aliases and indices, against Python itself."""

import itertools
import random
import runpy

import pytest

import tenure as tn
from tests.compiler.tracing.control.plain import agrees, batches, expected

HEAD = """\
import math
import numpy as np

class Box:
    def __init__(self, s):
        self.s, self.items = s, [1.0, s]

def f(a, u):
    b, n, v, box = 0.5, 0, np.array([0.3, -1.1, 0.8]), Box(a)
    M = np.outer(u, v)
"""


class Writer:
    def __init__(self, seed):
        self.rng, self.names, self.helpers = random.Random(seed), itertools.count(), []

    def one(self, *options):
        """One of the templates, with each {kind} in it filled by that method."""
        return self.rng.choice(options).format_map(self)

    def __getitem__(self, kind):
        return getattr(self, kind)()

    def number(self):
        return f"{self.rng.uniform(-1.5, 1.5):.3f}"

    def index(self):
        return self.one("0", "2", "-1", "n % 3", "u.argmax()", "n % 3", "int(2 * np.tanh(b))", "min(n, 3)")

    def array(self):
        return self.one("u", "v", "u", "v", "M[{index}]", "M[:, 1]")

    def scalar(self):
        plain = "a", "b", "box.s", "box.items[1]", "{number}", "{array}[{index}]", "{array}.sum()", "n / 7"
        return self.one(*plain, *plain, "np.sin({scalar} + {scalar})", "({scalar} if {test} else {scalar})")

    def vector(self):
        return self.one("{array} * {number}", "np.cos({array} + {scalar})", "np.ones(3)", "-{array}[::-1]")

    def test(self):
        plain = "{scalar} > {number}", "{scalar} < {number}", "n % 2", "{number} < {scalar} < 1.2345"
        return self.one(*plain, *plain, "not {test}", "({test} and {test})", "({test} or {test})")

    def simple(self):
        return self.one(
            *("a = {scalar}", "b = {scalar}", "b += np.tanh({scalar})", "n += 1", "box.s = {scalar}"),
            *(
                "u = {vector}",
                "v = {vector}",
                "v *= 0.9",
                "{array}[{index}] = {scalar}",
                "M[{index}] = {vector}",
            ),
            *("box.items[1] = {scalar}", "u, v = v, u", "v = {array}", "u[u > {number}] = {scalar}"),
            *("t = {scalar}; b = t * 0.5", "box = Box({scalar})"),
        )

    def block(self, depth, in_loop):
        lines = [line for _ in range(self.rng.randint(1, 3)) for line in self.statement(depth, in_loop)]
        if self.rng.random() < 0.35:
            exits = ["return {scalar}, {vector}, n"] * 2 + ["break", "continue"] * 3 * in_loop
            lines += [self.one("if {test}:"), "    " + self.one(*exits, "raise ValueError(a)")]
        return ["    " + line for line in lines]

    def statement(self, depth, in_loop):
        kind, name = self.rng.randrange(12 if depth else 1), f"k{next(self.names)}"
        inner = lambda loop=in_loop: self.block(depth - 1, loop)  # noqa: E731
        otherwise = lambda: ["else:", *inner()] if self.rng.random() < 0.5 else []  # noqa: E731
        match kind:
            case 4 | 5 | 6:
                return [self.one("if {test}:"), *inner(), *otherwise()]
            case 7:
                return [self.one("if {test}:"), *inner(), self.one("elif {test}:"), *inner(), *otherwise()]
            case 8:
                head = f"while {name} < 4 and {self.test()}:"
                return [f"{name} = 0", head, f"    {name} += 1", *inner(True), *otherwise()]
            case 9:
                head = f"for {name} in {self.one('range(6)', 'range(2)', 'range(n % 4)', '(3, 1)')}:"
                return [head, f"    b = b * 0.5 + {name}", *inner(True), *otherwise()]
            case 10:
                risky = self.one("    b = math.acos(np.round({scalar}, 2) + 0.001)")
                body = [f"    {self.simple()}", risky, *(inner() if self.rng.random() < 0.5 else [])]
                return ["try:", *body, "except ValueError:", *inner(), *otherwise()]
            case 11:
                body = [line.replace("n += 1", "pass") for line in self.block(depth - 1, False)]
                self.helpers += [f"def {name}(a, b, n, u, v, M, box):", *body, "    return a, v * 1, n"]
                return [f"a, v, n = {name}(a, b, n, u, v, M, box)"]
        return [self.simple()]

    def program(self):
        body = [line for _ in range(2) for line in self.block(2, False)]
        last = "    return a + b + box.s + box.items[1], u + 2 * v + M.sum(0), n"
        return "\n".join([HEAD, *body, last, *self.helpers, ""])


def check(function, seed):
    try:
        agrees(function, (), (3,), seed=seed)
    except (IndexError, ValueError):  # A function that raises on every path does so while it is traced.
        if any(expected(function, *system) for system in zip(*batches((), (3,), seed=seed), strict=True)):
            raise


def run(seeds, folder):
    refused = 0
    for seed in seeds:
        path = folder / f"program{seed}.py"
        path.write_text(text := Writer(seed).program())
        try:
            check(runpy.run_path(str(path))["f"], seed)
        except Exception as error:
            # A name that is an alias for only some systems cannot follow a write.
            if not isinstance(error, tn.TraceError) or not any(map(str(error).count, ("later", "clause"))):
                raise AssertionError(f"seed {seed}\n{text}") from error
            refused += 1
    assert refused <= len(seeds) // 3


@pytest.mark.parametrize("part", range(2))
def test_random_control_flow(part, tmp_path):
    run(range(part, 30, 2), tmp_path)


@pytest.mark.fuzz
@pytest.mark.parametrize("part", range(8))
def test_random_control_flow_at_length(part, tmp_path):
    run(range(100 + part, 1700, 8), tmp_path)
