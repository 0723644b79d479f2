"""The jobs that Numba runs faster once they are rewritten for SIMD. The makers are like those of `loops`."""

import numpy as np
from numba import carray, prange

from benchmarks.race.numba_peer import loops
from benchmarks.race.numba_peer.polynomials import polynomial_atan2, polynomial_exp, polynomial_sincos
from benchmarks.race.numba_peer.primitives import address, jit, stack, unaliased

BLOCK = 64


def across(one, count):
    """Even on one thread, prange marks the arrays as unaliased, and LLVM then vectorises across systems."""

    @unaliased
    def run3(a, b, c):
        for n in prange(len(a)):
            one(np.intp(n), a, b, c)

    @unaliased
    def run5(a, b, c, d, e):
        for n in prange(len(a)):
            one(np.intp(n), a, b, c, d, e)

    return {3: run3, 5: run5}[count]


def cartpole_lanes(T):
    """The innermost loop runs over a block of systems, so that it vectorises."""
    step, cells = loops.rk4(T, polynomial_sincos(T)), 5 * BLOCK

    @jit
    def run(states, forces, out):
        s = carray(stack(cells, T), (5, BLOCK))
        for first in range(0, len(states), BLOCK):
            count = min(BLOCK, len(states) - first)
            for l in range(BLOCK):
                b = first + min(l, count - 1)
                s[0, l], s[1, l], s[2, l], s[3, l], s[4, l] = (
                    states[b, 0],
                    states[b, 1],
                    states[b, 2],
                    states[b, 3],
                    forces[b],
                )
            for _ in range(100):
                for l in range(BLOCK):
                    s[0, l], s[1, l], s[2, l], s[3, l] = step(s[0, l], s[1, l], s[2, l], s[3, l], s[4, l])
            for l in range(count):
                for i in range(4):
                    out[first + l, i] = s[i, l]

    return run


def gauss_newton_lanes(T):
    """Here the lanes are the 50 points: a polynomial exp is enough to let that loop vectorise."""
    return loops.gauss_newton(T, polynomial_exp(T))


def tracker_unrolled(T):
    """Every element is a local variable, which is what lets LLVM's SLP pass pack the rows."""
    eight, four = range(8), range(4)
    lines = [f"x{i} = X[{i}]" for i in eight] + [f"P{i}{j} = P[{8 * i + j}]" for i in eight for j in eight]
    lines += ["p, v, dt = x3 * x3 * T(0.05**2), x3 * x3 * T(0.00625**2), T(0.7)"]
    lines += [f"x{i} += dt * x{i + 4}" for i in four]
    lines += [f"P{i}{j} += dt * P{i + 4}{j}" for i in four for j in eight]
    lines += [f"P{i}{j} += dt * P{i}{j + 4}" for i in eight for j in four]
    lines += [f"P{i}{i} += {q}" for i, q in enumerate(["p", "p", "T(1e-4)", "p", "v", "v", "T(1e-10)", "v"])]
    for i, noise in enumerate(["p", "p", "T(1e-2)", "p"]):
        for j in range(i + 1):
            rest = f"P{i}{j}" + "".join(f" - L{i}{k} * L{j}{k}" for k in range(j))
            lines += [
                f"L{i}{j} = " + (f"T(1) / np.sqrt({rest} + {noise})" if i == j else f"({rest}) * L{j}{j}")
            ]
    for j in eight:
        for i in four:
            lines += [
                f"K{i}{j} = (P{i}{j}" + "".join(f" - L{i}{k} * K{k}{j}" for k in range(i)) + f") * L{i}{i}"
            ]
        for i in reversed(four):
            lines += [
                f"K{i}{j} = (K{i}{j}"
                + "".join(f" - L{k}{i} * K{k}{j}" for k in range(i + 1, 4))
                + f") * L{i}{i}"
            ]
    lines += [f"y{i} = Z[{i}] - x{i}" for i in four]
    lines += [f"a{i} = x{i} + ({' + '.join(f'K{k}{i} * y{k}' for k in four)})" for i in eight]
    lines += [
        f"b{i}{j} = P{i}{j} - ({' + '.join(f'K{k}{i} * P{k}{j}' for k in four)})"
        for i in eight
        for j in eight
    ]
    lines += [f"NX[{i}] = a{i}" for i in eight] + [f"NP[{8 * i + j}] = b{i}{j}" for i in eight for j in eight]
    head = [
        "X, P, Z = address(xs, 8 * n), address(Ps, 64 * n), address(zs, 4 * n)",
        "NX, NP = address(new_xs, 8 * n), address(new_Ps, 64 * n)",
    ]
    names = {"__name__": __name__, "np": np, "T": T, "address": address}
    source = "def run(xs, Ps, zs, new_xs, new_Ps):\n for n in range(len(xs)):\n  " + "\n  ".join(head + lines)
    exec(compile(source, __file__, "exec"), names)  # Numba caches only functions that name a file.
    return jit(names["run"])


MAKERS = {
    "tracker": tracker_unrolled,
    "cartpole": cartpole_lanes,
    "quaternion": lambda T: loops.quaternion(T, across),
    "cholesky4": lambda T: loops.cholesky(4)(T, across),
    "cholesky8": lambda T: loops.cholesky(8)(T, across),
    "ekf": lambda T: loops.ekf(T, across, polynomial_sincos(T), polynomial_atan2(T)),
    "gauss_newton": gauss_newton_lanes,
}
