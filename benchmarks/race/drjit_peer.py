"""The jobs in Dr.Jit, each as one frozen kernel with packet gathers and scatters, from NumPy to NumPy.

The jobs' own functions run on NumPy arrays of objects, which unrolls them to scalar operations. Dr.Jit has no
factorisations, so those are written here, in their cheapest form and with no pivoting or checks.
"""

import ctypes
import math
from pathlib import Path

import drjit as dr
import numpy as np
from drjit import llvm

from benchmarks.race.jobs import as_tuple
from tenure import cpu


def _do_without_avx512():
    """Only Dr.Jit's C++ interface can choose the target."""
    core = ctypes.CDLL(Path(dr.__file__).with_name("libdrjit-core.so"))
    name, features = core._Z19jit_llvm_target_cpuv, core._Z24jit_llvm_target_featuresv
    name.restype = features.restype = ctypes.c_char_p
    core._Z19jit_llvm_set_targetPKcS0_j(name(), features().replace(b"+avx512", b"-avx512"), 8)


if cpu.ISA == "avx2" and "avx512" in cpu.SUPPORTED_ISAS:
    _do_without_avx512()


def _method(operation):
    """NumPy applies a ufunc to an object by calling the method of the same name."""

    def apply(*operands):
        if isinstance(operands[-1], np.ndarray):
            return NotImplemented
        return Element(operation(*map(_value, operands)))

    return apply


class Element:
    """One element of every system. It folds constant zeros and ones, and forms multiply-adds."""

    def __init__(self, value, factors=None):
        self.value, self.factors = value, factors

    def __add__(self, other):
        if isinstance(other, np.ndarray):
            return NotImplemented
        if not isinstance(other, Element) and other == 0:
            return self
        for product, addend in ((other, self), (self, other)):
            if isinstance(product, Element) and product.factors:
                return Element(dr.fma(*product.factors, _value(addend)))
        return Element(self.value + _value(other))

    def __mul__(self, other):
        if isinstance(other, np.ndarray):
            return NotImplemented
        if isinstance(other, Element):
            # With its operands in order, a product is a common subexpression of its mirror image.
            a, b = sorted((self.value, other.value), key=lambda value: value.index)
        elif other in (0, 1):
            return self if other else 0.0
        else:
            a, b = self.value, float(other)
        return Element(a * b, (a, b))

    def __neg__(self):
        return Element(-self.value, self.factors and (-self.factors[0], self.factors[1]))

    def __sub__(self, other):
        return self + -other

    def __rsub__(self, other):
        return -self + other

    def __pow__(self, exponent):
        return math.prod([self] * exponent)

    __radd__, __rmul__ = __add__, __mul__
    __truediv__, __rtruediv__ = _method(lambda a, b: a / b), _method(lambda a, b: b / a)
    __abs__, sqrt, rint, exp = map(_method, (dr.abs, dr.sqrt, dr.round, dr.exp))
    sin, cos, arctan2 = map(_method, (dr.sin, dr.cos, dr.atan2))


def _value(x):
    return x.value if isinstance(x, Element) else float(x)


def _elements(values, shape):
    return np.array([Element(value) for value in values]).reshape(shape)[()]


def _values(array):
    """The elements as Dr.Jit arrays, the constant ones included."""
    Float = next(type(x.value) for x in array.flat if isinstance(x, Element))
    return [Float(_value(x)) for x in array.flat]


def if_less(a, b, then, otherwise):
    return Element(dr.select(_value(a) < _value(b), _value(then), _value(otherwise)))


def scan(step, carry, *, length):
    def body(count, values):
        return count + 1, _values(step(_elements(values, carry.shape), None)[0])

    _, values = dr.while_loop((llvm.UInt32(0), _values(carry)), lambda count, _: count < length, body)
    return _elements(values, carry.shape), None


def cho_factor(A, lower):
    """The lower factor, with reciprocals on its diagonal."""
    L = np.zeros(A.shape, object)
    for i, j in zip(*np.tril_indices(len(A)), strict=True):
        rest = A[i, j]
        for k in range(j):
            rest = rest - L[i, k] * L[j, k]
        L[i, j] = 1 / np.sqrt(rest) if i == j else rest * L[j, j]
    return L


def cho_solve(L, b):
    n = len(L)
    X = b.reshape(n, -1).copy()
    for x in X.T:
        for i in range(n):
            for k in range(i):
                x[i] -= L[i, k] * x[k]
            x[i] *= L[i, i]
        for i in reversed(range(n)):
            for k in reversed(range(i + 1, n)):
                x[i] -= L[k, i] * x[k]
            x[i] *= L[i, i]
    return X.reshape(b.shape)


def inverse3(A):
    cofactors = np.array([np.cross(A[1], A[2]), np.cross(A[2], A[0]), np.cross(A[0], A[1])])
    return cofactors.T * (1 / (A[0] @ cofactors[0]))


def kabsch(a, b):
    """One-sided Jacobi for a fixed number of sweeps. Each row of M has a left and a right singular vector."""
    single = isinstance(a[0, 0].value, llvm.Float)

    def sweep(M, _):
        for p, q in ((0, 1), (0, 2), (1, 2)):
            gap, cross = M[q, :3] @ M[q, :3] - M[p, :3] @ M[p, :3], 2 * (M[p, :3] @ M[q, :3])
            t = if_less(gap, 0, -cross, cross) / (abs(gap) + np.sqrt(gap * gap + cross * cross) + 1e-30)
            t = if_less(abs(t), 1e-9 if single else 1e-18, 0, t)  # Smaller turns lead to slow subnormals.
            c = 1 / np.sqrt(1 + t * t)
            s = c * t
            M[p], M[q] = M[p] * c - M[q] * s, M[p] * s + M[q] * c
        return M, None

    covariance = (a - a.sum(axis=0) * (1 / len(a))).T @ b
    M, _ = scan(sweep, np.c_[covariance, np.eye(3)], length=4 if single else 5)
    # The rows of the two largest singular values suffice: cross products give the third, with its sign.
    rows = [[*row, row[:3] @ row[:3]] for row in M]
    for p in (0, 1):
        sizes, pairs = (rows[p][6], rows[2][6]), list(zip(rows[p], rows[2], strict=True))
        rows[p], rows[2] = [if_less(*sizes, y, x) for x, y in pairs], [if_less(*sizes, *xy) for xy in pairs]
    U = [np.array(row[:3]) * (1 / np.sqrt(row[6])) for row in rows[:2]]
    V = [np.array(row[3:6]) for row in rows[:2]]
    return np.array([*U, np.cross(*U)]).T @ np.array([*V, np.cross(*V)])


def call(job, inputs, outputs):
    """A call that returns the results in new arrays, of the shapes of `outputs`."""
    dr.set_thread_count(1)
    single, systems = inputs[0].dtype == np.float32, len(inputs[0])
    Float, Packet = (llvm.Float, llvm.ArrayXf) if single else (llvm.Float64, llvm.ArrayXf64)
    function = {"inverse3": inverse3, "kabsch": kabsch}.get(job.name) or job.using(
        cho_factor=cho_factor, cho_solve=cho_solve, scan=scan
    )
    shapes, flat_inputs = [a.shape[1:] for a in inputs], [a.reshape(-1) for a in inputs]

    @np.errstate(invalid="ignore")  # NumPy would report the status flags that Dr.Jit's tracing leaves set.
    def kernel(*arrays):
        index = dr.arange(llvm.UInt32, systems)
        arguments = [
            _elements(dr.gather(Packet, array, index, shape=(math.prod(shape), systems)), shape)
            for array, shape in zip(arrays, shapes, strict=True)
        ]
        targets = []
        for result in as_tuple(function(*arguments)):
            targets.append(dr.empty(Float, systems * result.size))
            dr.scatter(targets[-1], Packet(_values(result)), index)
        return targets

    # A frozen function inspects its code and its closure at every call, so it should have little of either.
    frozen = dr.freeze(lambda *arrays: kernel(*arrays))

    def run():
        results = frozen(*map(Float, flat_inputs))
        dr.eval(results)
        dr.sync_thread()
        return [x.numpy().reshape(output.shape) for x, output in zip(results, outputs, strict=True)]

    return run
