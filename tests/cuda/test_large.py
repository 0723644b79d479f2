"""Large systems, against NumPy and SciPy. On the fake driver, stand-ins take the libraries' calls."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import scipy.linalg

import tenure as tn
from tenure.compiler.passes.dead_code import remove_dead_code
from tenure.cuda import large
from tenure.cuda.large import steps
from tests.compiler.engines import regions
from tests.compiler.engines.programs import draw, random_program
from tests.cuda import fake, foreign
from tests.cuda.marks import needs_driver, needs_fake

pytestmark = needs_driver

la = tn.linalg
N = 34
ROUTINES = (
    *("gemm", "gemmStridedBatched", "gemmBatched", "trsm", "trsmBatched", "potrf", "potrfBatched"),
    *("getrf", "getrfBatched", "geqrf", "orgqr", "syevd", "syevBatched", "gesvd"),
)
both_floats = pytest.mark.parametrize("dtype", ["f4", "f8"])
both_batches = pytest.mark.parametrize("batch", [(), (3,)])


def normal(*shape, dtype="f8", seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def definite(*batch, dtype="f8"):
    root = normal(*batch, N, N)
    return (root @ root.mT / N + np.eye(N)).astype(dtype)


def close(result, wanted):
    found = result.numpy() if isinstance(result, tn.Tensor) else result
    error = 2000 * np.finfo(found.dtype).eps
    assert found.shape == np.shape(wanted)
    np.testing.assert_allclose(found, wanted, rtol=error, atol=error)


def on(gpu, *arrays):
    return [tn.asarray(array, device=gpu) for array in arrays]


@contextmanager
def calling(**expected):
    """The block calls just these routines, that many times each."""
    before = [fake.is_loaded() and fake.calls(name) for name in ROUTINES]
    yield
    if fake.is_loaded():
        counts = {name: fake.calls(name) - old for name, old in zip(ROUTINES, before, strict=True)}
        assert {name: count for name, count in counts.items() if count} == expected


@both_floats
def test_one_product_is_one_gemm_and_a_batch_is_one_call(gpu, dtype):
    a, b = normal(2, 3, 40, N, dtype=dtype), normal(2, 3, N, 37, dtype=dtype)
    ta, tb = on(gpu, a, b)
    for routine, left, right in (
        ("gemm", np.s_[0, 0], np.s_[1, 1]),
        ("gemm", np.s_[0, 0], np.s_[1, 1, :, 3]),
        ("gemmStridedBatched", ..., ...),
        ("gemmStridedBatched", np.s_[0, :, 2:], np.s_[0, 0, :, :-1]),
        ("gemmBatched", np.s_[:, :1], np.s_[:1]),
        ("gemmBatched", np.s_[0, ::-1], 1),
    ):
        with calling(**{routine: 1}):
            close(ta[left] @ tb[right], a[left] @ b[right])


@needs_fake
def test_a_lone_product_launches_nothing_else(gpu):
    gpu.cache_limit = None  # Without a cache each result is freed, which waits.
    a, b = on(gpu, normal(N, N), normal(N, N, seed=1))
    before = fake.calls("cuLaunchKernel"), fake.calls("cuMemsetD8Async"), fake.calls("cuCtxSynchronize")
    for _ in range(3):
        a = a @ b
    assert (
        fake.calls("cuLaunchKernel"),
        fake.calls("cuMemsetD8Async"),
        fake.calls("cuCtxSynchronize"),
    ) == before


def test_products_of_any_layout_and_type(gpu):
    views = [
        lambda x: x[:, :N, :N],
        lambda x: x[:, 1 : N + 1, 3 : N + 3].mT,
        lambda x: x[:, : 2 * N : 2, :N],
        lambda x: x[:, :N, N - 1 :: -1],
    ]
    arrays = [normal(2, 2 * N, 2 * N, seed=seed) for seed in range(3)]
    a, b, c = on(gpu, *arrays)
    for left, right, out in np.random.default_rng(0).choice(views, (12, 3)):
        la.matmul(left(a), right(b), out=out(c))
        out(arrays[2])[...] = left(arrays[0]) @ right(arrays[1])
        close(c, arrays[2])
    integers = (5 * normal(N, N)).astype("i2")
    close(la.matmul(*on(gpu, integers, arrays[0][0, :N])), integers @ arrays[0][0, :N])
    square = normal(N, N)
    (same,) = on(gpu, square)
    close(la.matmul(same, same, out=same), square @ square)


def test_gemm_takes_coefficients_for_each_system_and_ignores_c_where_beta_is_zero(gpu):
    a, b, c = (normal(3, N, N, seed=seed) for seed in range(3))
    c[1] = np.nan
    beta = np.array([2.0, 0, -1])
    ta, tb, tc, tbeta = on(gpu, a, b, c, beta)
    for alpha in 0.5, 3:
        c = alpha * a @ b + beta[:, None, None] * np.nan_to_num(c)
        close(la.gemm(ta, tb, tc, alpha=alpha, beta=tbeta, out=tc), c)


@both_floats
@both_batches
def test_cholesky_lu_and_solves(gpu, batch, dtype):
    a, general, b = (
        definite(*batch, dtype=dtype),
        normal(*batch, N, N, dtype=dtype),
        normal(*batch, N, 5, dtype=dtype),
    )
    general = (general + 8 * np.eye(N, dtype=dtype))[..., ::-1, :].copy()
    ta, tg, tb = on(gpu, a, general, b)
    suffix = "Batched" * bool(batch)
    with calling(**{f"potrf{suffix}": 1}):
        close(factor := la.cholesky(ta), np.linalg.cholesky(a))
    close(la.cholesky(ta, upper=True), np.linalg.cholesky(a).mT)
    for lower in factor, factor.mT.clone().mT:
        for out in None, tb.mT.clone().mT:
            with calling(**{f"trsm{suffix}": 2}):
                close(la.cholesky_solve(lower, tb, out=out), np.linalg.solve(a, b))
    with calling(**{f"getrf{suffix}": 1, f"trsm{suffix}": 2}):
        close(la.solve(tg, tb), np.linalg.solve(general, b))
    close(la.inv(tg), np.linalg.inv(general))
    lu, pivots = la.lu_factor(tg)
    last = (-1,) * len(batch)
    wanted = scipy.linalg.lu_factor(general[last])
    close(lu[last], wanted[0])
    assert pivots[last].tolist() == wanted[1].tolist()


@both_batches
@pytest.mark.parametrize(("shape", "dtype"), [((40, N), "f4"), ((N, 37), "f8")])
def test_qr_svd_and_least_squares(gpu, batch, shape, dtype):
    a, b = normal(*batch, *shape, dtype=dtype), normal(*batch, shape[0], 2, dtype=dtype)
    ta, tb = on(gpu, a, b)
    systems = int(np.prod(batch))
    for mode in "reduced", "complete":
        with calling(geqrf=systems, orgqr=systems):
            for result, wanted in zip(la.qr(ta, mode=mode), np.linalg.qr(a, mode), strict=True):
                close(result, wanted)
    close(la.qr(ta, mode="r"), np.linalg.qr(a, "r"))
    for full in False, True:
        with calling(gesvd=systems):
            u, s, vh = (x.numpy() for x in la.svd(ta, full_matrices=full))
        close(u[..., :N] * s[..., None, :] @ vh[..., :N, :], a)
        close(u.mT @ u, np.broadcast_to(np.eye(u.shape[-1]), (u.mT @ u).shape))
    close(la.svdvals(ta), np.linalg.svdvals(a))
    a[..., 1] = a[..., 0]
    a[..., 1, :] = a[..., 0, :]
    close(la.least_squares(*on(gpu, a), tb, 1e-4), np.linalg.pinv(a.astype("f8"), 1e-4) @ b)


@both_floats
@both_batches
def test_eigh_reads_the_lower_triangle(gpu, batch, dtype):
    a = definite(*batch, dtype=dtype)
    (lower,) = on(gpu, np.tril(a))
    with calling(**{"syevBatched" if batch else "syevd": 2}):
        values, vectors = (x.numpy() for x in la.eigh(lower))
        close(la.eigvalsh(lower), np.linalg.eigvalsh(a))
    close(vectors * values[..., None, :] @ vectors.mT, a)


@both_batches
def test_the_triangle_that_is_not_read_may_hold_anything(gpu, batch):
    a, b = definite(*batch), normal(*batch, N, 2)
    lower = a.copy()
    lower[..., 2, 9], lower[..., 0, -1] = np.nan, np.inf
    ta, tb = on(gpu, lower, b)
    close(la.cholesky(ta), np.linalg.cholesky(a))
    close(la.cholesky(ta.mT, upper=True), np.linalg.cholesky(a).mT)
    close(la.eigvalsh(ta), np.linalg.eigvalsh(a))
    close(abs(la.eigh(ta)[1].numpy()), abs(np.linalg.eigh(a)[1]))
    close(la.solve_triangular(ta, tb, lower=True), np.linalg.solve(np.tril(a), b))


def update(x, P, z, H, R, gain):
    S = H @ P @ H.T + R
    K = np.linalg.solve(S, H @ P).T
    small = np.linalg.cholesky(S[:3, :3])
    return (
        x + gain * K @ (z - H @ x),
        P - K @ H @ P,
        np.linalg.slogdet(S)[1] + np.tanh(small).sum(),
        P.max(0) > 2,
    )


def test_a_whole_function_with_shared_work_numbers_and_small_steps(gpu):
    arrays = normal(2, 3, N), definite(2, 1), normal(N), normal(N, N) / 6, definite()
    compiled, tensors = tn.compile("(n),(n,n),(m),(m,n),(m,m),()")(update), on(gpu, *arrays)
    assert "cuBLAS" in compiled.explain(*tensors, 0.5).instruction_set
    for gain in 0.5, 2:
        *floats, mask = compiled(*tensors, gain)
        for i, j in np.ndindex(2, 3):
            wanted = update(arrays[0][i, j], arrays[1][i, 0], *arrays[2:], gain)
            for result, value in zip(floats, wanted, strict=False):
                close(result[i, j], value)
            assert mask[i, j].tolist() == wanted[-1].tolist()


def test_shared_work_runs_once_and_a_scan_turn_by_turn(gpu):
    def filter(a, x, zs):
        factor = np.linalg.cholesky(a)
        return tn.scan(lambda x, z: (factor @ x / 2 + z, x), x, zs, reverse=True)

    arrays = definite(), normal(3, N), normal(3, 5, N)
    with calling(potrf=1, gemmStridedBatched=5):
        results = tn.compile("(n,n),(n),(t,n)")(filter)(*on(gpu, *arrays))
    for result, wanted in zip(results, filter(arrays[0], arrays[1][2], arrays[2][2]), strict=True):
        close(result[2], wanted)


def test_long_vectors_need_no_library(gpu):
    def summary(x, at):
        return x.sum(), np.linalg.norm(x * 1e200), (x - x.min()).max(), x[at]

    x, at = normal(2, 5003), np.array([[4, 5002], [-1, 0]])
    results = tn.compile("(n),(k)")(summary)(*on(gpu, x, at))
    for result, wanted in zip(
        results, (x[1].sum(), np.linalg.norm(x[1]) * 1e200, np.ptp(x[1]), x[1, at[1]]), strict=True
    ):
        close(result[1], wanted)
    assert not gpu._libraries._handles


def test_loops_branches_and_failures_that_depend_on_the_data(gpu):
    @tn.compile("(n,n),()", max_iterations=6)
    def shifted(a, shift):
        _, a = tn.while_loop(lambda c: c[1][0, 0] < 4, lambda c: (c[0], c[1] @ (2 * np.eye(N))), (shift, a))
        return tn.cond(shift > 0, lambda: np.linalg.cholesky(a - shift * np.eye(N)), lambda: a)

    a = np.eye(N) * np.array([1.0, 3, 5, 1e-9, 5, 5])[:, None, None]
    a[5, 1, 1] = -1  # Not definite, but its branch does not factorise it.
    tensors, info = on(gpu, a, np.array([3.0, 2, 0, 0, 9, 0])), tn.empty(6, "i4", gpu)
    result = shifted(*tensors, info=info).numpy()
    assert info.tolist() == [0, 0, 0, 3, 2, 0]
    close(result[:, 1, 1], [1, 2, 5, np.nan, np.nan, -1])
    with pytest.raises(tn.LinAlgError) as caught:
        shifted(*tensors)
    assert caught.value.indices == [3, 4]


@pytest.mark.parametrize(
    ("function", "status"),
    [(la.cholesky, 2), (la.inv, 1), (la.eigvalsh, 0), (la.svdvals, 0)],
    ids=lambda x: getattr(x, "__name__", ""),
)
def test_failures_stay_with_their_systems(gpu, function, status):
    a = definite(5)
    a[1, 3], a[1, :, 3], a[2, 7, 2], a[3, 9, 9] = 0, 0, np.nan, np.inf
    (tensor,), info = on(gpu, a), tn.full(10, 9, "i4", gpu)
    result = function(tensor, info=info[::2]).numpy()
    assert info.tolist() == [0, 9, status, 9, 0, 9, 0, 9, 0, 9]
    assert np.isnan(result[1 if status else 2 : 4]).all()
    close(result[::4], getattr(np.linalg, function.__name__)(a[::4]))
    if status:
        with pytest.raises(tn.LinAlgError) as caught:
            function(tensor)
        assert caught.value.indices == [1]


def seeds(quick, long):
    return [pytest.param(seed, marks=[pytest.mark.fuzz] * (seed >= quick)) for seed in range(long)]


@pytest.fixture
def all_large(monkeypatch):
    """Every program takes the path of large ones, and every matrix goes to the libraries."""
    monkeypatch.setattr(large, "suits", lambda graph, arguments: True)
    monkeypatch.setattr(steps, "_SMALL_SIZE", 0)


def test_more_eigenproblems_than_one_call_takes(gpu, all_large):
    a = normal(33_001, 2, 2)
    a[-2] = np.nan
    with calling(syevBatched=33):
        values = la.eigvalsh(*on(gpu, a))
    close(values, np.linalg.eigvalsh(a))


@pytest.mark.parametrize("seed", seeds(2, 60))
def test_random_functions_give_numpys_results(gpu, all_large, seed):
    rng = np.random.default_rng(seed)
    program = random_program(rng, (1, 2, 3, 4, 5))
    is_shared = [False, *(rng.random(len(program.shapes) - 1) < 0.3)]
    arrays = [
        np.asarray(draw(rng, name, (3,) * (not shared) + core))
        for (name, core), shared in zip(program.shapes.items(), is_shared, strict=True)
    ]
    results = tn.compile(program.signature, dtype="f8")(program.function)(*on(gpu, *arrays))
    for system in range(3):
        wanted = program.function(
            *(x if shared else x[system] for x, shared in zip(arrays, is_shared, strict=True))
        )
        for result, value in zip(results, wanted, strict=True):
            np.testing.assert_allclose(
                result[system].numpy(), value, rtol=1e-8, atol=1e-8, err_msg=program.source
            )


@pytest.mark.parametrize("seed", seeds(2, 60))
def test_random_loops_and_branches_give_the_evaluators_results(gpu, all_large, seed):
    rng, graph = np.random.default_rng(seed), remove_dead_code(regions.random_graph(seed))
    inputs = [
        rng.normal(size=(9,) * (index != seed % 6) + shape) for index, shape in enumerate(regions.SHAPES)
    ]
    info = tn.full(9, -1, "i4", gpu)
    results = regions.compiled(graph, "auto")(*on(gpu, *inputs), info=info)
    expected, statuses = regions.evaluated(graph, inputs, 9)
    assert info.tolist() == statuses.tolist()
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result.numpy(), wanted, rtol=1e-7, atol=1e-9)


def test_a_shared_failure_is_every_systems(gpu):
    function = tn.compile("(n,n),(n)")(lambda a, x: np.linalg.cholesky(a) @ x)
    with pytest.raises(tn.LinAlgError, match="not positive definite") as caught:
        function(*on(gpu, -definite(), normal(3, N)))
    assert caught.value.indices == [0, 1, 2]


@needs_fake
@pytest.mark.parametrize("function", [la.eigvalsh, la.svdvals])
def test_an_iteration_that_does_not_converge(gpu, function):
    info = tn.empty(3, "i4", gpu)
    fake.unconverge(2)
    result = function(*on(gpu, definite(3)), info=info).numpy()
    assert (info.tolist(), np.isnan(result).all(1).tolist()) == ([0, 3, 0], [False, True, False])


def test_many_systems_get_a_thread_each_where_no_routine_is_batched(gpu):
    a = normal(70, N, N)
    with calling():
        close(la.qr(*on(gpu, a), mode="r"), np.linalg.qr(a, "r"))
    assert la.inv(*on(gpu, a[:0])).shape == (0, N, N)


def test_a_bound_step_on_slices_allocates_nothing_and_can_be_captured(gpu):
    a, b = definite(6), normal(3 * N * 4)
    ta, tb = on(gpu, a, b)
    x, info = tb.reshape(3, N, 4)[..., 1:3], tn.empty(3, "i4", gpu)
    solve = tn.compile("(n,n),(n,k)")(
        lambda a, b: la.cholesky_solve(np.linalg.cholesky(a), a.T @ np.linalg.solve(a, b))
    )
    with foreign.stream() as stream:
        step = solve.bind(ta[::-2], x, out=x, info=info, stream=stream)
        waiting = tn.compile("(n,n)")(np.linalg.eigvalsh).bind(
            ta[:3], out=tn.empty((3, N), device=gpu), info=info
        )
        allocations = gpu.stats().allocations
        with foreign.capture(stream) as launch:
            step()
            with pytest.raises(tn.DeviceError, match="is capturing a graph, but cuSOLVER"):
                waiting(stream=stream)
            with pytest.raises(tn.DeviceError, match="before the capture"):
                solve.bind(ta[:3], x, out=x, info=info, stream=stream)
        launch(), step()
        assert gpu.stats().allocations == allocations
    wanted = b.reshape(3, N, 4)
    wanted[..., 1:3] = np.linalg.solve(a[::-2] @ a[::-2], wanted[..., 1:3])
    close(tb, b)


def test_threads_share_the_handles(gpu):
    a = definite(8, 2)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: la.inv(*on(gpu, x)).numpy(), a))
    close(np.stack(results), np.linalg.inv(a))


@needs_fake
def test_a_library_that_fails_is_named_and_the_device_goes_on(gpu):
    (a,) = on(gpu, definite())
    assert tn.compile("(n,n)")(np.linalg.inv).explain(a).plan and fake.ledger(0)["handles"] == 0
    for function, status, error, text in (
        ("cusolverDnCreate", fake.OUT_OF_MEMORY, tn.OutOfMemoryError, "cuSOLVER: create ran out of memory"),
        ("cublasCreate", fake.OUT_OF_MEMORY, tn.OutOfMemoryError, "cuBLAS: create ran out of memory"),
        ("getrf", fake.UNKNOWN, tn.DeviceError, "cuSOLVER: dgetrf failed with .*EXECUTION_FAILED"),
        ("trsm", fake.UNKNOWN, tn.DeviceError, "cuBLAS: dtrsm failed with says the fake library"),
    ):
        fake.fail(function, status=status)
        with pytest.raises(error, match=text):
            la.inv(a)
    close(la.inv(a), np.linalg.inv(definite()))


@pytest.mark.parametrize(("module", "title"), [("cublas", "cuBLAS"), ("cusolverDn", "cuSOLVER")])
def test_a_missing_library_is_named_with_the_cure(gpu, monkeypatch, module, title):
    monkeypatch.setitem(sys.modules, f"nvmath.bindings.{module}", None)
    with pytest.raises(tn.DeviceError, match=rf"need {title}, .*pip install 'tenure\[cuda\]'"):
        la.inv(*on(gpu, definite()))
    close(la.inv(*on(gpu, 2 * np.eye(3))), np.eye(3) / 2)
