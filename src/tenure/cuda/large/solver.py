"""Factorisations, by cuSOLVER. Each means what the kernel of its name does, and takes the same operands."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from tenure.cuda.large.blas import LOWER, multiply, triangle
from tenure.cuda.large.places import Place
from tenure.cuda.large.schedule import Schedule
from tenure.cuda.libraries import BLAS, SOLVER

# cuBLAS's batched LU is meant for small matrices. The limit is a guess, which has not been measured.
_LARGEST_BATCHED_LU = 512
# For one call of cusolverDnXsyevBatched. It counts in 32 bits, and refuses about 32,000 systems of any size.
# Its workspace grows with their number too, so a call gets far fewer than that.
_MOST_EIGENPROBLEMS, _MOST_EIGENPROBLEM_BYTES = 1024, 2**31 - 1
_DATA_TYPES = {4: 0, 8: 1}  # From cudaDataType, by the size of a float.
_WAITS = "cuSOLVER's eigenvalues and singular values wait for the GPU; run this step outside the graph"


@contextmanager
def _attempt(schedule: Schedule, a: Place, *results: Place | None) -> Iterator[Place]:
    """Yields the library's `info` for each system. Results are NaN if `a` is not finite, or on a failure."""
    not_finite, infos = schedule.flags()
    schedule.sweep("find_not_finite", a, not_finite)
    schedule.sweep("replace_by_identity", a, not_finite)
    yield infos
    for result in filter(None, results):
        flags = not_finite, infos if schedule.code else None
        schedule.sweep("conclude", result, *flags, schedule.states, value=schedule.code)


def _one_by_one(schedule: Schedule, routine: str, *arguments: object) -> None:
    for position in schedule.positions():
        schedule.call(SOLVER, routine, *(x.of(position) if isinstance(x, Place) else x for x in arguments))


def _keep_lower(schedule: Schedule, a: Place) -> None:
    """Clears the other triangle, which may hold anything."""
    schedule.sweep("copy_upper", a.T, a.T)


def _cholesky(schedule: Schedule, a: Place) -> None:
    head = triangle(a, True), a.rows
    _keep_lower(schedule, a)
    with _attempt(schedule, a, a) as infos:
        if schedule.systems == 1:
            work = schedule.workspace(SOLVER, "potrf", *head, 0, a.leading)
            schedule.call(SOLVER, "potrf", *head, a, a.leading, *work, infos)
        else:
            schedule.call(
                SOLVER, "potrf_batched", *head, schedule.pointers(a), a.leading, infos, schedule.systems
            )
        schedule.sweep("check_diagonal", a.diagonal, infos, value=1)  # Overflow can leave a NaN there.
        _keep_lower(schedule, a)  # The batched routine works in the other triangle.


def _lu(schedule: Schedule, a: Place, pivots: Place) -> None:
    m, n, rows = a.rows, a.cols, schedule.temporary(1, pivots.cols, 4)
    with _attempt(schedule, a, a, pivots) as infos:
        if schedule.systems > 1 and is_batched("lu", a):
            schedule.call(BLAS, "getrf_batched", n, schedule.pointers(a), m, rows, infos, schedule.systems)
        else:
            work, _ = schedule.workspace(SOLVER, "getrf", m, n, 0, m)
            _one_by_one(schedule, "getrf", m, n, a, m, work, rows, infos)
        schedule.sweep("copy_pivots", pivots, rows)


def _qr(schedule: Schedule, a: Place, taus: Place, *results: Place) -> None:
    m, k, (*qs, r) = a.rows, taus.cols, results
    with _attempt(schedule, a, *results) as infos:
        work = schedule.workspace(SOLVER, "geqrf", m, a.cols, 0, m)
        _one_by_one(schedule, "geqrf", m, a.cols, a, m, taus, *work, infos)
        schedule.sweep("copy_upper", r, a)
        for q in qs:
            schedule.sweep("copy", q.corner(m, k), a)
            work = schedule.workspace(SOLVER, "orgqr", m, q.cols, k, 0, m, 0)
            _one_by_one(schedule, "orgqr", m, q.cols, k, q, m, taus, *work, infos)


def _eigh(schedule: Schedule, a: Place, _: Place, values: Place, vectors: Place | None = None) -> None:
    n, schedule.waits = a.rows, _WAITS
    head = int(vectors is not None), LOWER, n
    at_once = min(schedule.systems, _MOST_EIGENPROBLEMS, _MOST_EIGENPROBLEM_BYTES // (a.size * a.itemsize))
    _keep_lower(schedule, a)
    with _attempt(schedule, a, values, vectors) as infos:
        if at_once > 1 and a.step(schedule.batch) == a.size:
            schedule.sweep("copy", values, _syev_batched(schedule, head, a, infos, at_once))
        else:
            room = schedule.workspace(SOLVER, "syevd", *head, 0, n, 0)
            _one_by_one(schedule, "syevd", *head, a, n, values, *room, infos)
        if vectors:
            schedule.sweep("copy", vectors, a)


def _syev_batched(schedule: Schedule, head: tuple[int, ...], a: Place, infos: Place, at_once: int) -> Place:
    """Returns the eigenvalues. Each call takes the next `at_once` systems, and all share one workspace."""
    n, floats, libraries = a.rows, _DATA_TYPES[a.itemsize], schedule.libraries
    values, options = schedule.temporary(1, n), (libraries.solver_parameters(), *head, floats)
    counts = {first: min(at_once, schedule.systems - first) for first in range(0, schedule.systems, at_once)}
    needs = [
        libraries.ask(SOLVER, "xsyev_batched_buffer_size", *options, 0, n, floats, 0, floats, count)
        for count in set(counts.values())
    ]
    on_device, on_host = map(max, zip(*needs, strict=True))
    work = schedule.bytes(on_device), on_device, np.empty(on_host, np.uint8), on_host
    for first, count in counts.items():
        position = tuple(map(int, np.unravel_index(first, schedule.batch)))
        operands = a.of(position), n, floats, values.of(position), floats, *work, infos.of(position)
        schedule.call_generic(SOLVER, "xsyev_batched", *options, *operands, count)
    return values


def _gesvd(schedule: Schedule, a: Place, u: Place | None, values: Place, infos: Place) -> Place:
    """Returns the transpose of V, which is computed only if U is."""
    m, n, schedule.waits = a.rows, a.cols, _WAITS
    jobs = b"NN" if u is None else b"SS" if u.cols == n else b"AS"
    vt = schedule.temporary(n, n) if u else schedule.temporary(1, 1)
    work = *schedule.workspace(SOLVER, "gesvd", m, n), schedule.bytes(n * a.itemsize)
    _one_by_one(schedule, "gesvd", *jobs, m, n, a, m, values, u or 0, m, vt, n, *work, infos)
    return vt


def _svd(schedule: Schedule, a: Place, _: Place, u: Place, values: Place, v: Place) -> None:
    with _attempt(schedule, a, u, values, v) as infos:
        schedule.sweep("copy", v, _gesvd(schedule, a, u, values, infos).T)


def _svdvals(schedule: Schedule, a: Place, _: Place, values: Place) -> None:
    with _attempt(schedule, a, values) as infos:
        _gesvd(schedule, a, None, values, infos)


def _least_squares(schedule: Schedule, a: Place, *operands: Place) -> None:
    """x = V S⁺ Uᵀ b. cuSOLVER's own least squares needs a matrix of full rank."""
    _, c, _, x, values, b, cutoff = operands
    u, c = schedule.temporary(a.rows, a.cols), c.corner(a.cols, c.cols)
    with _attempt(schedule, a, x, values) as infos:
        vt = _gesvd(schedule, a, u, values, infos)
        multiply(schedule, c, u.T, b)
        schedule.sweep("divide_rows", c, values, cutoff)
        multiply(schedule, x, vt.T, c)


def is_batched(kernel: str, a: Place) -> bool:
    """Whether one call serves many systems. Otherwise there is one for each system."""
    if kernel == "lu":
        return a.rows == a.cols <= _LARGEST_BATCHED_LU
    return kernel in ("cholesky", "eigh", "eigvalsh")


FACTORIZATIONS: dict[str, Callable[..., None]] = {
    "cholesky": _cholesky,
    "lu": _lu,
    **dict.fromkeys(("qr", "qr_complete", "qr_r"), _qr),
    **dict.fromkeys(("eigh", "eigvalsh"), _eigh),
    **dict.fromkeys(("svd", "svd_full"), _svd),
    "svdvals": _svdvals,
    "least_squares": _least_squares,
}
