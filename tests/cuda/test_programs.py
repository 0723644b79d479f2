"""Compiled functions give the CPU's numbers."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenure as tn
from tenure.cuda import programs, scalar
from tests.cuda import fake, functions
from tests.cuda.marks import needs_driver, needs_fake

pytestmark = needs_driver


def check(function, device, *arrays, tolerance=200):
    """Runs it on both, and returns the GPU's operands."""
    tensors = [tn.asarray(x, device=device) if isinstance(x, np.ndarray) else x for x in arrays]
    results, expected = function(*tensors), function(*arrays)
    if not isinstance(results, tuple):
        results, expected = (results,), (expected,)
    for result, wanted in zip(results, expected, strict=True):
        assert (result.device, result.dtype) == (device, wanted.dtype)
        error = tolerance * np.finfo(wanted.dtype).eps if wanted.dtype.kind == "f" else 0
        np.testing.assert_allclose(result.numpy(), wanted, rtol=error, atol=error)
    return tensors


@pytest.mark.parametrize(
    ("group", "dtype"),
    [*zip(functions.GROUPS, ("f8", "f4", "f8", "f8"), strict=True), (functions.elementwise, "f4")],
)
def test_every_operation(gpu, group, dtype):
    device = tn.devices()[-1] if dtype == "f8" else gpu  # The fake ones are sm_80 and sm_90.
    function = tn.compile(functions.SIGNATURE)(group)
    with device:
        tensors = check(function, device, *functions.inputs(131, 3, dtype))
        assert "registers" in function.explain(*tensors).instruction_set


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_product_is_rounded_before_the_next_operation(gpu, dtype):
    """Fused with the difference, half of these would be the root of a negative number."""
    leg = tn.compile("(),()")(lambda c, a: np.sqrt(c * c - a * a))
    a = np.random.default_rng(0).random(100, dtype)
    check(leg, gpu, a, a, tolerance=0)


def test_products_are_fused_within_an_operation(gpu):
    """A GPU fuses them, so the fake must. Rounded by itself, the second product would cancel the first."""
    a = 1 + 2.0**-30
    rows = tn.asarray([[a, a]] * 2, device=gpu)
    assert np.all(tn.linalg.vecdot(rows, tn.asarray([a, -a], device=gpu)).numpy() != 0)


def test_threads_take_turns_in_an_arena_of_bounded_size(gpu, monkeypatch):
    @tn.compile(functions.SIGNATURE)
    def large(a, b):
        return np.linalg.solve(a, b), np.linalg.eigvalsh(a), np.tanh(a @ a).sum(0)

    a, b = functions.inputs(150, 13, "f8")
    explanation = large.explain(tn.asarray(a[:1], device=gpu), tn.asarray(b[:1], device=gpu))
    assert "arena" in explanation.instruction_set
    monkeypatch.setattr(programs, "_ARENA_BYTES", 70 * explanation.scratch_bytes)
    check(large, gpu, a, b, tolerance=1e4)
    assert gpu._workspaces[0].needs.cells == 64 * explanation.scratch_bytes


def test_a_few_systems_that_are_larger_than_the_arenas_bound(gpu, monkeypatch):
    monkeypatch.setattr(programs, "_ARENA_BYTES", 1000)
    monkeypatch.setattr(scalar, "_MOST_STATEMENTS", 0)
    a, b = functions.inputs(3, 31, "f8")
    check(tn.linalg.matmul, gpu, a, b)
    assert gpu._workspaces[0].needs.cells < 2 * (a[0].nbytes + b[0].nbytes)


def test_every_stored_type_with_numbers_and_broadcasting(gpu):
    dtypes = ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")

    @tn.compile(",".join(["(n)"] * len(dtypes)) + ",(),(),()")
    def mixed(*operands):
        total = np.stack([x * 1.0 for x in operands[:-3]]) * operands[-3] + operands[-2]
        return np.where(operands[-1], total, 0), total[4] > 0, tn.linalg.lu_factor(total[1:3, :2])[1]

    rng = np.random.default_rng(0)
    batches = [(2, 3, 5), (3, 1), (), (2, 1, 5)] * 3
    arrays = [
        rng.integers(-99, 99, (*batch, 6)).astype(dtype) for batch, dtype in zip(batches, dtypes, strict=True)
    ]
    check(mixed, gpu, *arrays, 0.5, np.int16(-3), True)


def test_views_at_any_alignment_in_place_and_with_no_systems(gpu):
    turn = tn.compile("(n,n),(n)")(lambda a, x: a @ x)
    rng = np.random.default_rng(0)
    a, x = rng.standard_normal((9, 4, 4), "f4"), rng.standard_normal((9, 8), "f4")
    ta, tx = tn.asarray(a, device=gpu), tn.asarray(x, device=gpu)
    for columns in slice(0, 4), slice(1, 5):  # One geometry, and so one launch, but two kernels.
        turn(ta[::-1].mT, tx[:, columns], out=tx[:, columns])
        turn(a[::-1].mT, x[:, columns], out=x[:, columns])
        np.testing.assert_allclose(tx.numpy(), x, atol=1e-5)
    assert turn(ta[:0], tx[:0, :4]).shape == (0, 4)


@pytest.mark.parametrize("steps", [7, 300])
def test_scans_stream_their_inputs_and_constants(gpu, steps):
    """With more steps, the constants no longer fit the launch's parameters."""
    gains = np.linspace(0.1, 0.9, steps)

    @tn.compile("(n),(t,k,n),(n,n)")
    def smooth(start, zs, shared):
        inverse = np.linalg.inv(shared)

        def outer(x, inputs):
            rows, gain = inputs
            x, _ = tn.scan(lambda x, z: (x + gain * (z - x), None), x, rows)
            return inverse @ x, x

        return tn.scan(outer, start, (zs, gains), reverse=True)

    rng = np.random.default_rng(0)
    check(smooth, gpu, rng.random((5, 2)), rng.random((5, steps, 3, 2)), np.array([[2.0, 1], [0, 3]]))


def indefinite(shape, *places):
    a = np.broadcast_to(4 * np.eye(2), (*shape, 2, 2)).copy()
    for place in places:
        a[place] = -1
    return a


def test_one_bad_system_harms_no_other(gpu):
    a = indefinite((300,), 7, 299)
    a[100] = np.nan
    tensor, out, info = tn.asarray(a, device=gpu), tn.empty(a.shape, device=gpu), tn.full(600, 9, "i4", gpu)
    with pytest.raises(tn.LinAlgError, match="not positive definite") as caught:
        tn.linalg.cholesky(tensor, out=out)
    assert caught.value.indices == [7, 299]
    np.testing.assert_array_equal(out.numpy(), tn.linalg.cholesky(a, info=(statuses := np.empty(300, "i4"))))
    assert tn.linalg.cholesky(tensor[8:100]).numpy().max() == 2
    tn.linalg.cholesky(tensor, info=info[::2])
    assert (info[::2].tolist(), set(info[1::2].tolist())) == (statuses.tolist(), {9})


def test_a_shared_failure_fails_every_system_of_a_batch_with_two_axes(gpu):
    function = tn.compile("(n,n),()")(lambda a, x: np.linalg.cholesky(a)[0, 0] * x)
    with pytest.raises(tn.LinAlgError) as caught:
        function(tn.asarray(-np.eye(2), device=gpu), tn.zeros((3, 2), device=gpu).mT)
    assert caught.value.indices == list(np.ndindex(2, 3))


def test_threads_each_get_their_own_failures(gpu):
    def failures(place):
        a = tn.asarray(indefinite((40,), place), device=gpu)
        with pytest.raises(tn.LinAlgError) as caught:
            tn.linalg.cholesky(a)
        return caught.value.indices

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(failures, range(40))) == [[place] for place in range(40)]


def test_a_repeated_call_takes_nothing_from_the_pool_and_trim_gives_its_arena_back(gpu):
    a = tn.asarray(indefinite((40,)), device=gpu)
    in_use = gpu.stats().in_use
    tn.linalg.cholesky(a, out=a)
    allocations = gpu.stats().allocations
    tn.linalg.cholesky(a, out=a)
    assert gpu.stats().allocations == allocations and gpu.stats().in_use > in_use
    gpu.trim()
    assert gpu.stats().in_use == in_use


def test_a_failed_allocation_raises_and_leaks_nothing(gpu):
    a = tn.asarray(indefinite((40,)), device=gpu)
    in_use = gpu.stats().in_use
    for nth in 1, 2:
        gpu._fail_allocation(nth)
        with pytest.raises(tn.OutOfMemoryError):
            tn.linalg.cholesky(a)
        assert gpu.stats().in_use == in_use
    assert tn.linalg.cholesky(a).numpy().max() == 2


@needs_fake
def test_explain_compiles_nothing(gpu):
    listing = str(tn.compile("(n)")(lambda x: np.tanh(x) * x).explain(tn.empty((5, 3), device=gpu)))
    assert "sm_80" in listing and "tanh" in listing and fake.ledger(0)["modules"] == 0


def test_operands_on_different_devices(gpu, second_gpu):
    a = tn.zeros((2, 2), device=gpu)
    for other, where in (a.to(second_gpu), "cuda:1"), (a.to("cpu"), "cpu"), (np.eye(2), "the host"):
        with pytest.raises(tn.DeviceError, match=f"is on cuda:0, but .* is on {where}"):
            tn.linalg.matmul(a, other)
        with pytest.raises(tn.DeviceError, match=f"is on cuda:0, but out is on {where}"):
            tn.linalg.matmul(a, a, out=other)


def test_bad_operands(gpu):
    with pytest.raises(tn.InputError, match="complex"):
        tn.linalg.inv(tn.zeros((2, 2), "complex64", gpu))
    with pytest.raises(tn.InputError, match="complex"):
        tn.linalg.gemm(*[tn.zeros((2, 2), device=gpu)] * 3, alpha=np.complex64(1))
    with pytest.raises(tn.InputError, match="misaligned"):
        tn.linalg.vector_norm(
            tn.Buffer(64, device=gpu).allocate().view(4, "f8", offset=4).allocate()._tensor("")
        )
