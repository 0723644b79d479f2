"""The jobs as plain loops: one system at a time, with fixed sizes and nothing allocated.

Each maker takes the float type T, and returns `run(*inputs, *outputs)`. Constants are cast to T, because a
bare literal, or `** 2`, would promote float32 to float64.
"""

import math

import numpy as np
from numba import carray

from benchmarks.race.numba_peer.algebra import product, solver, updater
from benchmarks.race.numba_peer.primitives import address, fixed, inlined, jit, stack

libm_sincos = inlined(lambda x: (math.sin(x), math.cos(x)))
libm_atan2 = inlined(lambda y, x: math.atan2(y, x))
libm_exp = inlined(lambda x: math.exp(x))


def serial(one, count):
    """The loop over the systems, for a function of an index and that many arrays."""

    @jit
    def run3(a, b, c):
        for n in range(len(a)):
            one(n, a, b, c)

    @jit
    def run5(a, b, c, d, e):
        for n in range(len(a)):
            one(n, a, b, c, d, e)

    return {3: run3, 5: run5}[count]


def kalman(T):
    square, wide, small, update = (
        product(T, 8, 8, 8),
        product(T, 4, 8, 8),
        product(T, 4, 8, 4),
        updater(T, 8, 4),
    )

    @jit
    def run(xs, Ps, Fs, Qs, Hs, Rs, zs, new_xs, new_Ps):
        FP, P, Ft = carray(stack(64, T), (8, 8)), carray(stack(64, T), (8, 8)), carray(stack(64, T), (8, 8))
        HP, K, S = carray(stack(32, T), (4, 8)), carray(stack(32, T), (4, 8)), carray(stack(16, T), (4, 4))
        Ht, x, y = carray(stack(32, T), (8, 4)), carray(stack(8, T), 8), carray(stack(4, T), 4)
        for b in range(len(xs)):
            F, H, Q, R = (
                fixed(Fs, b, (8, 8)),
                fixed(Hs, b, (4, 8)),
                fixed(Qs, b, (8, 8)),
                fixed(Rs, b, (4, 4)),
            )
            for i in range(8):
                for j in range(8):
                    Ft[i, j] = F[j, i]
                for j in range(4):
                    Ht[i, j] = H[j, i]
            for i in range(8):
                s = T(0)
                for k in range(8):
                    s += Ft[k, i] * xs[b, k]
                x[i] = s
            square(F, fixed(Ps, b, (8, 8)), FP)
            square(FP, Ft, P)
            for i in range(8):
                for j in range(8):
                    P[i, j] += Q[i, j]
            wide(H, P, HP)
            small(HP, Ht, S)
            for i in range(4):
                s = zs[b, i]
                for k in range(8):
                    s -= Ht[k, i] * x[k]
                y[i] = s
                for j in range(4):
                    S[i, j] += R[i, j]
            update(x, P, S, HP, K, y, new_xs[b], fixed(new_Ps, b, (8, 8)))

    return run


def tracker(T):
    update, dt = updater(T, 8, 4), T(0.7)

    @jit
    def run(xs, Ps, zs, new_xs, new_Ps):
        P, K, S = carray(stack(64, T), (8, 8)), carray(stack(32, T), (4, 8)), carray(stack(16, T), (4, 4))
        x, y = carray(stack(8, T), 8), carray(stack(4, T), 4)
        for b in range(len(xs)):
            old = fixed(Ps, b, (8, 8))
            p, v = xs[b, 3] * xs[b, 3] * T(0.05**2), xs[b, 3] * xs[b, 3] * T(0.00625**2)
            for i in range(4):
                x[i], x[i + 4] = xs[b, i] + dt * xs[b, i + 4], xs[b, i + 4]
                y[i] = zs[b, i] - x[i]
                for j in range(8):
                    P[i, j], P[i + 4, j] = old[i, j] + dt * old[i + 4, j], old[i + 4, j]
            for i in range(8):
                for j in range(4):
                    P[i, j] += dt * P[i, j + 4]
            for i in range(4):
                P[i, i] += T(1e-4) if i == 2 else p
                P[i + 4, i + 4] += T(1e-10) if i == 2 else v
                for j in range(4):
                    S[i, j] = P[i, j]
                S[i, i] += T(1e-2) if i == 2 else p
            update(x, P, S, P, K, y, new_xs[b], fixed(new_Ps, b, (8, 8)))

    return run


def rk4(T, sincos):
    @inlined
    def rates(angle, spin, force):
        s, c = sincos(angle)
        push = (force + T(0.05) * spin * spin * s) * T(1 / 1.1)
        turn = (T(9.8) * s - c * push) / (T(2 / 3) - T(0.05 / 1.1) * c * c)
        return push - T(0.05 / 1.1) * turn * c, turn

    @inlined
    def step(x, v, a, w, force):
        h, half, sixth, two = T(0.01), T(0.005), T(0.01 / 6), T(2)
        p1, t1 = rates(a, w, force)
        v2, w2 = v + half * p1, w + half * t1
        p2, t2 = rates(a + half * w, w2, force)
        v3, w3 = v + half * p2, w + half * t2
        p3, t3 = rates(a + half * w2, w3, force)
        v4, w4 = v + h * p3, w + h * t3
        p4, t4 = rates(a + h * w3, w4, force)
        return (
            x + sixth * (v + two * (v2 + v3) + v4),
            v + sixth * (p1 + two * (p2 + p3) + p4),
            a + sixth * (w + two * (w2 + w3) + w4),
            w + sixth * (t1 + two * (t2 + t3) + t4),
        )

    return step


def cartpole(T):
    step = rk4(T, libm_sincos)

    @jit
    def run(states, forces, out):
        for b in range(len(states)):
            x, v, a, w = states[b, 0], states[b, 1], states[b, 2], states[b, 3]
            for _ in range(100):
                x, v, a, w = step(x, v, a, w, forces[b])
            out[b, 0], out[b, 1], out[b, 2], out[b, 3] = x, v, a, w

    return run


def inverse3(T):
    """By the adjugate, which does not pivot. Flat indices give LLVM constant strides."""

    @jit
    def run(As, out):
        A, X = address(As, 0), address(out, 0)
        for n in range(len(As)):
            o = 9 * n
            a, b, c, d, e, f = A[o], A[o + 1], A[o + 2], A[o + 3], A[o + 4], A[o + 5]
            g, h, i = A[o + 6], A[o + 7], A[o + 8]
            u, v, w = e * i - f * h, f * g - d * i, d * h - e * g
            r = T(1) / (a * u + b * v + c * w)
            X[o], X[o + 1], X[o + 2] = u * r, (c * h - b * i) * r, (b * f - c * e) * r
            X[o + 3], X[o + 4], X[o + 5] = v * r, (a * i - c * g) * r, (c * d - a * f) * r
            X[o + 6], X[o + 7], X[o + 8] = w * r, (b * g - a * h) * r, (a * e - b * d) * r

    return run


def kabsch(T):
    """One-sided Jacobi until converged. Cross products give the third singular vectors, with their sign."""
    tolerance = T(np.finfo(T).eps ** 2 * 4)

    @jit
    def run(As, Bs, out):
        M, mean, size = carray(stack(18, T), (3, 6)), carray(stack(3, T), 3), carray(stack(3, T), 3)
        for n in range(len(As)):
            for i in range(3):
                s = T(0)
                for k in range(8):
                    s += As[n, k, i]
                mean[i] = s * T(0.125)
            for i in range(3):
                for j in range(3):
                    s = T(0)
                    for k in range(8):
                        s += (As[n, k, i] - mean[i]) * Bs[n, k, j]
                    M[i, j], M[i, 3 + j] = s, T(i == j)
            for _ in range(20):
                turned = False
                for p in range(2):
                    for q in range(p + 1, 3):
                        a = b = g = T(0)
                        for k in range(3):
                            a, b, g = a + M[p, k] * M[p, k], b + M[q, k] * M[q, k], g + M[p, k] * M[q, k]
                        size[p], size[q] = a, b
                        if g * g > tolerance * a * b:
                            turned, d, g = True, b - a, g + g
                            t = g / (d + np.copysign(np.sqrt(d * d + g * g), d))
                            c = T(1) / np.sqrt(T(1) + t * t)
                            s = c * t
                            for k in range(6):
                                M[p, k], M[q, k] = c * M[p, k] - s * M[q, k], s * M[p, k] + c * M[q, k]
                if not turned:
                    break
            r = 0 if size[0] <= min(size[1], size[2]) else 1 if size[1] <= size[2] else 2
            p, q = (r + 1) % 3, (r + 2) % 3
            sp, sq = T(1) / np.sqrt(size[p]), T(1) / np.sqrt(size[q])
            for k in range(3):
                M[p, k] *= sp
                M[q, k] *= sq
            for o in (0, 3):
                for k in range(3):
                    i, j = o + (k + 1) % 3, o + (k + 2) % 3
                    M[r, o + k] = M[p, i] * M[q, j] - M[p, j] * M[q, i]
            for i in range(3):
                for j in range(3):
                    out[n, i, j] = M[0, i] * M[0, 3 + j] + M[1, i] * M[1, 3 + j] + M[2, i] * M[2, 3 + j]

    return run


def quaternion(T, over=serial):
    @inlined
    def one(n, ps, qs, vs, rs, ws):
        P, Q, R = address(ps, 4 * n), address(qs, 4 * n), address(rs, 4 * n)
        V, W = address(vs, 3 * n), address(ws, 3 * n)
        a, b, c, d, e, f, g, h, u, v, w = P[0], P[1], P[2], P[3], Q[0], Q[1], Q[2], Q[3], V[0], V[1], V[2]
        s, x = a * e - b * f - c * g - d * h, a * f + b * e + c * h - d * g
        y, z = a * g - b * h + c * e + d * f, a * h + b * g - c * f + d * e
        tx, ty, tz = T(2) * (y * w - z * v), T(2) * (z * u - x * w), T(2) * (x * v - y * u)
        R[0], R[1], R[2], R[3] = s, x, y, z
        W[0], W[1], W[2] = (
            u + s * tx + y * tz - z * ty,
            v + s * ty + z * tx - x * tz,
            w + s * tz + x * ty - y * tx,
        )

    return over(one, 5)


def cholesky(n):
    def make(T, over=serial):
        solve, cells = solver(T, n, 1), n * n

        @inlined
        def one(b, As, bs, out):
            S, B = carray(stack(cells, T), (n, n)), carray(stack(n, T), (n, 1))
            A, right, x = fixed(As, b, (n, n)), address(bs, b * n), address(out, b * n)
            for i in range(n):
                B[i, 0] = right[i]
                for j in range(n):
                    S[i, j] = A[i, j]
            solve(S, B)
            for i in range(n):
                x[i] = B[i, 0]

        return over(one, 3)

    return make


def ekf(T, over=serial, sincos=libm_sincos, atan2=libm_atan2):
    update, dt = updater(T, 5, 2), T(0.1)
    noise = tuple(T(q) for q in (0.01, 0.01, 0.1, 0.001, 0.01))

    @inlined
    def one(b, xs, Ps, zs, new_xs, new_Ps):
        P, HP, K = carray(stack(25, T), (5, 5)), carray(stack(10, T), (2, 5)), carray(stack(10, T), (2, 5))
        S, x, y = carray(stack(4, T), (2, 2)), carray(stack(5, T), 5), carray(stack(2, T), 2)
        state, old, z = address(xs, 5 * b), fixed(Ps, b, (5, 5)), address(zs, 2 * b)
        v, heading, turn = state[2], state[3], state[4]
        s, c = sincos(heading)
        s, c = s * dt, c * dt
        px, py = state[0] + v * c, state[1] + v * s
        x[0], x[1], x[2], x[3], x[4] = px, py, v, heading + turn * dt, turn
        for j in range(5):
            p2, p3, p4 = old[2, j], old[3, j], old[4, j]
            P[0, j], P[1, j] = old[0, j] + c * p2 - v * s * p3, old[1, j] + s * p2 + v * c * p3
            P[2, j], P[3, j], P[4, j] = p2, p3 + dt * p4, p4
        for i in range(5):
            P[i, 0] += c * P[i, 2] - v * s * P[i, 3]
            P[i, 1] += s * P[i, 2] + v * c * P[i, 3]
            P[i, 3] += dt * P[i, 4]
            P[i, i] += noise[i]
        r = np.sqrt(px * px + py * py)
        scale = T(1) / r
        h0, h1 = px * scale, py * scale
        h2, h3 = -h1 * scale, h0 * scale
        bearing = z[1] - atan2(py, px)
        y[0], y[1] = z[0] - r, bearing - T(2 * np.pi) * np.rint(bearing * T(0.5 / np.pi))
        for j in range(5):
            HP[0, j], HP[1, j] = h0 * P[0, j] + h1 * P[1, j], h2 * P[0, j] + h3 * P[1, j]
        S[0, 0] = HP[0, 0] * h0 + HP[0, 1] * h1 + T(0.25)
        S[1, 0] = HP[1, 0] * h0 + HP[1, 1] * h1
        S[1, 1] = HP[1, 0] * h2 + HP[1, 1] * h3 + T(0.01)
        update(x, P, S, HP, K, y, carray(address(new_xs, 5 * b), 5), fixed(new_Ps, b, (5, 5)))

    return over(one, 5)


def gauss_newton(T, exp=libm_exp):
    solve, times = solver(T, 4, 1), np.linspace(-3, 3, 50).astype(T)

    @jit
    def run(guesses, ys, out):
        S, B = carray(stack(16, T), (4, 4)), carray(stack(4, T), (4, 1))
        for n in range(len(ys)):
            height, centre, width, background = guesses[n, 0], guesses[n, 1], guesses[n, 2], guesses[n, 3]
            for _ in range(10):
                scale = T(1) / width
                aa = ba = bb = ca = cb = cc = da = db = dc = ra = rb = rc = rd = T(0)
                for k in range(50):
                    u = (times[k] - centre) * scale
                    a = exp(T(-0.5) * u * u)
                    b = height * scale * a * u
                    c, r = b * u, ys[n, k] - (height * a + background)
                    aa, ba, bb, ca, cb, cc = (
                        aa + a * a,
                        ba + b * a,
                        bb + b * b,
                        ca + c * a,
                        cb + c * b,
                        cc + c * c,
                    )
                    da, db, dc, ra, rb, rc, rd = (
                        da + a,
                        db + b,
                        dc + c,
                        ra + r * a,
                        rb + r * b,
                        rc + r * c,
                        rd + r,
                    )
                S[0, 0], S[1, 0], S[1, 1], S[2, 0], S[2, 1], S[2, 2] = aa, ba, bb, ca, cb, cc
                S[3, 0], S[3, 1], S[3, 2], S[3, 3] = da, db, dc, T(50)
                B[0, 0], B[1, 0], B[2, 0], B[3, 0] = ra, rb, rc, rd
                solve(S, B)
                height, centre, width, background = (
                    height + B[0, 0],
                    centre + B[1, 0],
                    width + B[2, 0],
                    background + B[3, 0],
                )
            out[n, 0], out[n, 1], out[n, 2], out[n, 3] = height, centre, width, background

    return run


MAKERS = {
    "kalman": kalman,
    "tracker": tracker,
    "cartpole": cartpole,
    "inverse3": inverse3,
    "kabsch": kabsch,
    "quaternion": quaternion,
    "cholesky4": cholesky(4),
    "cholesky8": cholesky(8),
    "ekf": ekf,
    "gauss_newton": gauss_newton,
}
