"""`scipy.spatial.transform.Rotation`, as unit quaternions that are traced."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from tenure.compiler.ir.operations import Failure
from tenure.compiler.tracing.array import asarray, varies
from tenure.compiler.tracing.control.failures import fail_where
from tenure.compiler.tracing.control.primitives import cond
from tenure.compiler.tracing.counterparts import CLASSES, COUNTERPARTS, Counterpart
from tenure.compiler.tracing.rules import quaternions
from tenure.compiler.tracing.rules.elementwise import cast, where
from tenure.compiler.tracing.session import is_library, located
from tenure.errors import InputError, TraceError


class Rotation(Counterpart):
    public_name = "scipy.spatial.transform.Rotation"

    def __init__(
        self, quat: Any, normalize: bool = True, copy: bool = True, scalar_first: bool = False
    ) -> None:
        q = _ending("quat", quat, 4)
        q = np.roll(q, -1, -1) if scalar_first else q.copy()
        if normalize:
            length = quaternions.length(q)
            _require(length != 0, "a quaternion has a norm of zero")
            q = q / length[..., None]
        self._q = q

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """The user's code sees SciPy's class."""
        return Rotation if is_library(sys._getframe(1).f_globals.get("__name__")) else self.real_class()

    @staticmethod
    def from_quat(quat: Any, *, scalar_first: bool = False) -> Rotation:
        return Rotation(quat, scalar_first=scalar_first)

    @staticmethod
    def from_matrix(matrix: Any, *, assume_valid: bool = False) -> Rotation:
        m = _ending("matrix", matrix, 3, 3)
        return _of(quaternions.from_matrix(m if assume_valid else _orthogonal(m)))

    @staticmethod
    def from_rotvec(rotvec: Any, degrees: bool = False) -> Rotation:
        v = _ending("rotvec", rotvec, 3)
        return _of(quaternions.from_vector(np.radians(v) if degrees else v))

    @staticmethod
    def from_euler(seq: str, angles: Any, degrees: bool = False) -> Rotation:
        axes = _axes(seq, 1)
        angles = _ending("angles", np.atleast_1d(asarray(angles)), len(axes))
        angles = np.radians(angles) if degrees else angles
        return _of(quaternions.from_euler(axes, angles, intrinsic=seq.isupper()))

    @staticmethod
    def from_mrp(mrp: Any) -> Rotation:
        p = _ending("mrp", mrp, 3)
        square = (p * p).sum(-1, keepdims=True)
        return _of(np.concatenate([2 * p, 1 - square], -1) / (1 + square))

    @staticmethod
    def concatenate(rotations: Any) -> Rotation:
        if type(rotations) is Rotation:
            return _of(rotations._q)
        return _of(np.concatenate([np.atleast_2d(_quaternions(item)) for item in rotations]))

    @staticmethod
    def align_vectors(a: Any, b: Any, weights: Any = None) -> tuple[Rotation, Any]:
        a, b = np.atleast_2d(_ending("a", a, 3), _ending("b", b, 3))
        if a.ndim != 2 or a.shape != b.shape:
            raise ValueError(f"the shapes {a.shape} and {b.shape} are not those of two lists of vectors")
        w = _weights(weights, a.shape[:1])[:, None]
        fail_where(w == np.inf, Failure.RAISED, "align_vectors is traced for finite weights", TraceError)
        if len(a) == 1:
            rotation = _shortest(b[0], a[0])
            return rotation, 0.0 * rotation._q[3]
        u, _, vh = np.linalg.svd((w * a).T @ b)
        m = u * asarray([1.0, 1.0, np.copysign(1.0, np.linalg.det(u @ vh))]) @ vh
        return _of(quaternions.from_matrix(m)), np.sqrt((w * (a - b @ m.T) ** 2).sum())

    def as_quat(self, canonical: bool = False, *, scalar_first: bool = False) -> Any:
        q = quaternions.canonical(self._q) if canonical else self._q.copy()
        return np.roll(q, 1, -1) if scalar_first else q

    def as_matrix(self) -> Any:
        return quaternions.to_matrix(self._q)

    def as_rotvec(self, degrees: bool = False) -> Any:
        v = quaternions.to_vector(self._q)
        return np.degrees(v) if degrees else v

    def as_euler(self, seq: str, degrees: bool = False, *, suppress_warnings: bool = False) -> Any:
        angles = quaternions.to_euler(_axes(seq, 3), self._q, intrinsic=seq.isupper())
        return np.degrees(angles) if degrees else angles

    def as_mrp(self) -> Any:
        v, w = self._q[..., :3], self._q[..., 3:]
        return where(w < 0, -v, v) / (1 + abs(w))

    def apply(self, vectors: Any, inverse: bool = False) -> Any:
        m, v = self.as_matrix(), _ending("vectors", vectors, 3)
        m = m.mT if inverse else m
        return v @ m.T if self.single else (m * v[..., None, :]).sum(-1)

    def inv(self) -> Rotation:
        return _of(self._q * np.array([-1.0, -1.0, -1.0, 1.0]))

    def magnitude(self) -> Any:
        return 2 * np.arctan2(np.linalg.norm(self._q[..., :3], axis=-1), abs(self._q[..., 3]))

    def approx_equal(self, other: Any, atol: Any = None, degrees: bool = False) -> Any:
        limit = 1e-8 if atol is None else np.radians(atol) if degrees else atol
        return (_of(_quaternions(other)) * self.inv()).magnitude() < limit

    def mean(self, weights: Any = None) -> Rotation:
        q = self._q.reshape(-1, 4)
        w = _weights(weights, self.shape or (1,)).reshape(-1, 1)
        return _of(np.linalg.eigh((w * q).T @ q)[1][:, -1])

    @property
    def single(self) -> bool:
        return not self.shape

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._q.shape[:-1])

    def __mul__(self, other: Any) -> Any:
        if not isinstance(other, Rotation | self.real_class()):
            return NotImplemented
        q = quaternions.product(self._q, _quaternions(other))
        return _of(q / quaternions.length(q)[..., None])

    def __rmul__(self, other: Any) -> Any:
        return _of(_quaternions(other)) * self if isinstance(other, self.real_class()) else NotImplemented

    def __pow__(self, n: Any) -> Rotation:
        if asarray(n).size != 1:
            raise ValueError("the exponent of a rotation must be one number")
        if not varies(n) and abs(n) == 1:
            return _of(self._q) if n == 1 else self.inv()
        q = quaternions.from_vector(n * self.as_rotvec())
        return _of(where(n == 1, self._q, where(n == -1, self.inv()._q, q)) if varies(n) else q)

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        return len(self._stack())

    def __iter__(self) -> Iterator[Rotation]:
        return map(_of, self._stack())

    def __getitem__(self, key: Any) -> Rotation:
        return _of(self._stack()[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        self._stack()[key] = _quaternions(value)

    def __copy__(self) -> Rotation:
        return _of(self._q)

    def __deepcopy__(self, memo: Any) -> Rotation:
        return _of(self._q)

    def _stack(self) -> Any:
        if self.single:
            raise TypeError("a single rotation has no length and no items")
        return self._q


class Slerp(Counterpart):
    public_name = "scipy.spatial.transform.Slerp"

    def __init__(self, times: Any, rotations: Any) -> None:
        self.times, self.rotations = cast(times, float), _of(_quaternions(rotations))
        if self.times.shape != self.rotations.shape or self.times.ndim != 1 or len(self.times) < 2:
            raise InputError(located("Slerp takes two or more rotations, and one time for each"))
        _require(np.logical_not(np.diff(self.times) <= 0), "the times of a Slerp must increase")

    def __call__(self, times: Any) -> Any:
        t, knots = cast(times, float), self.times
        _require(np.logical_not((t < knots[0]) | (t > knots[-1])), "a time lies outside those of the Slerp")
        turns = (self.rotations[:-1].inv() * self.rotations[1:]).as_rotvec()
        piece = np.clip(np.searchsorted(knots, t) - 1, 0, len(knots) - 2)
        share = (t - knots[piece]) / np.diff(knots)[piece]
        return self.rotations[piece] * Rotation.from_rotvec(turns[piece] * np.expand_dims(share, -1))


def _of(q: Any) -> Rotation:
    return Rotation(q, normalize=False)


def _knots(starts: Any, turns: Any) -> Rotation:
    """All rotations of SciPy's `Slerp`, which keeps the start of each piece and the turn across it."""
    starts = _of(_quaternions(starts))
    knots: Rotation = Rotation.concatenate([starts, starts[-1] * Rotation.from_rotvec(turns[-1])])
    return knots


def _quaternions(rotation: Any) -> Any:
    return asarray(rotation.as_quat())


def _require(holds: Any, problem: str) -> None:
    fail_where(np.logical_not(holds), Failure.RAISED, f"Rotation: {problem}", ValueError)


def _ending(name: str, value: Any, *sizes: int) -> Any:
    array = cast(value, float)
    if array.shape[-len(sizes) :] != sizes:
        raise ValueError(f"{name} has shape {array.shape}, which does not end in {sizes}")
    return array


def _axes(seq: str, fewest: int) -> list[int]:
    if not re.fullmatch(f"[xyz]{{{fewest},3}}|[XYZ]{{{fewest},3}}", seq) or re.search(r"(.)\1", seq):
        raise ValueError(f"{seq!r} is not a sequence of axes, such as 'zyx' or 'ZXZ'")
    return ["xyz".index(letter) for letter in seq.lower()]


def _weights(weights: Any, shape: tuple[int, ...]) -> Any:
    w = asarray(np.ones(shape)) if weights is None else np.atleast_1d(cast(weights, float))
    if w.shape != shape:
        raise ValueError(f"weights of shape {w.shape} do not fit the shape {shape}")
    _require(~(w < 0), "a weight is negative")
    return w


def _orthogonal(m: Any) -> Any:
    """The nearest rotation matrices. As in SciPy, one that is orthogonal to rounding is left as it is."""
    determinant = (np.cross(m[..., 0, :], m[..., 1, :]) * m[..., 2, :]).sum(-1)
    _require(np.logical_not(determinant <= 0), "a matrix has a determinant that is not positive")
    tolerance = max(1e-12, 16 * float(np.finfo(m.dtype).eps))
    is_off = (abs(m @ m.mT - np.eye(3)) > tolerance + 1e-5 * np.eye(3)).any((-2, -1), keepdims=True)

    def nearest() -> Any:
        u, _, vh = np.linalg.svd(m)
        return where(is_off, u @ vh, m)

    return cond(is_off.any(), nearest, lambda: m)


def _shortest(source: Any, target: Any) -> Rotation:
    """The smallest rotation that turns one vector towards another."""
    _require(np.logical_and(source.any(), target.any()), "a vector to align has a length of zero")
    axis: Any = np.cross(source, target)
    sine, cosine = np.linalg.norm(axis), source @ target
    # Opposite vectors leave the axis open. This one is normal to the two largest elements of the target.
    x, y, z = target
    least = np.argmin(abs(target))
    spare = where(least == 0, [0, -z, y], where(least == 1, [z, 0, -x], [-y, x, 0]))
    axis = where(sine == 0, spare, axis)
    return _of(quaternions.from_vector(axis / np.linalg.norm(axis) * np.arctan2(sine, cosine)))


CLASSES.update(Rotation=Rotation, Slerp=Slerp)
COUNTERPARTS["Slerp"] = lambda read: Slerp(read("times"), _knots(read("rotations"), read("rotvecs")))
COUNTERPARTS["Rotation"] = lambda read: _of(read("as_quat")())
