"""Warps load and store through shared memory, and rare systems go to a second kernel."""

from contextlib import nullcontext

import numpy as np
import pytest

import tenure as tn
from tenure.cuda import scalar, source
from tenure.cuda.scalar import printer
from tenure.cuda.workspace import Needs, Workspace
from tests.cuda import fake, functions
from tests.cuda.marks import is_watched, needs_driver, needs_fake, needs_watching
from tests.cuda.test_programs import check

pytestmark = needs_driver

STAGED = "registers and shared memory"


def place_of(function, *tensors):
    return function.explain(*tensors).instruction_set.partition("scratch in ")[2]


def check_traffic(function, gpu, *arrays, skip=0, ignoring=None):
    """A warp moves at most 1.25 times its operands' bytes, even if they start `skip` elements late.

    Where nothing counts the bytes, as on a GPU, this still checks the results.
    """
    expected = function(*arrays)
    expected = expected if isinstance(expected, tuple) else (expected,)

    def late(x):
        return tn.asarray(np.append(x.ravel()[:skip], x), device=gpu)[skip:].reshape(x.shape)

    inputs, outputs = list(map(late, arrays)), tuple(late(np.zeros_like(x)) for x in expected)
    with fake.counting(gpu, ignoring) if is_watched else nullcontext() as traffic:
        function(*inputs, out=outputs if len(outputs) > 1 else outputs[0])
    for result, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(result.numpy(), wanted, rtol=1e-4, atol=1e-4)
    systems = len(arrays[0])
    read = sum(x.nbytes * (1 if len(x) == systems else systems // 32) for x in arrays)
    if is_watched:
        assert read <= traffic.fetched <= 1.25 * read
        assert 1 <= traffic.stored / sum(x.nbytes for x in expected) <= 1.25
    return place_of(function, *inputs)


@pytest.mark.parametrize(
    ("size", "dtype"), [(1, "f4"), (3, "f4"), (7, "f8"), (9, "f2"), (81, "f4"), (201, "f4")]
)
def test_a_warp_fetches_little_more_than_it_needs(gpu, size, dtype):
    a = np.random.default_rng(size).random((64, size)).astype(dtype)
    flip = tn.compile("(n)")(lambda x: x[::-1] * 2 if dtype != "f2" else x.astype("f4").sum())
    assert [check_traffic(flip, gpu, a, skip=skip) for skip in (0, 1)] == [STAGED] * 2


@pytest.mark.parametrize(("size", "place"), [(5, "registers"), (65, "registers"), (701, "an arena")])
def test_so_does_a_program_with_no_scalar_form(gpu, monkeypatch, size, place):
    monkeypatch.setattr(scalar, "_MOST_STATEMENTS", 0)
    a = np.random.default_rng(size).random((64, size), "f4")
    gpu._workspaces.append(
        space := Workspace(gpu, Needs(1 << 20, 0))
    )  # The arena's traffic is another matter.
    function = tn.compile("(n)")(lambda x: x - x.max())
    assert check_traffic(function, gpu, a, skip=1, ignoring=space.cells) == place


@pytest.mark.parametrize(("steps", "reverse"), [(5, False), (101, False), (101, True)])
def test_so_does_a_scan_over_short_rows(gpu, steps, reverse):
    @tn.compile("(t,3)")
    def smooth(zs):
        return tn.scan(lambda x, z: (x / 2 + z,) * 2, np.zeros(3, "f4"), zs, reverse=reverse)[1]

    assert check_traffic(smooth, gpu, np.random.default_rng(0).random((64, steps, 3), "f4"), skip=1) == STAGED


@pytest.mark.parametrize(("steps", "start"), [(3, lambda zs: zs[0]), (47, lambda zs: zs.mean(0))])
def test_a_series_is_fetched_once_if_it_also_starts_its_scan(gpu, steps, start):
    def smooth(zs):
        return np.concatenate([zs[:1], tn.scan(lambda x, z: (x / 2 + z,) * 2, start(zs), zs[1:])[1]])

    series = np.random.default_rng(0).random((64, steps, 3), "f4")
    assert check_traffic(tn.compile("(t,3)")(smooth), gpu, series, skip=1) == STAGED


def kalman_inputs(systems, n, m):
    rng = np.random.default_rng(0)
    x, z, F, H = (
        rng.standard_normal(shape, "f4") / 3 for shape in ((systems, n), (systems, m), (n, n), (m, n))
    )
    return x, functions.inputs(systems, n, "f4")[0], z, F, np.eye(n, dtype="f4"), H, np.eye(m, dtype="f4")


@pytest.mark.parametrize(("n", "m"), [(9, 3), pytest.param(12, 4, marks=pytest.mark.fuzz)])
def test_the_kalman_step_moves_nothing_but_its_operands(gpu, n, m):
    kalman = tn.compile("(n),(n,n),(m),(n,n),(n,n),(m,n),(m,m)")(functions.kalman)
    assert check_traffic(kalman, gpu, *kalman_inputs(64, n, m)) == STAGED


@needs_watching
def test_threads_that_load_by_themselves_would_fail_that_count(gpu, monkeypatch):
    monkeypatch.setattr(scalar, "_MOST_STATEMENTS", 0)
    monkeypatch.setattr(source.Variant, "in_warps", False)
    with fake.counting(gpu) as traffic:
        tn.compile("(n)")(lambda x: x.sum())(x := tn.zeros((64, 9), "f4", gpu))
    assert traffic.fetched == 8 * x.nbytes


@pytest.mark.parametrize("is_scalar", [True, False])
def test_slices_of_wider_rows_in_a_batch_of_two_axes(gpu, monkeypatch, is_scalar):
    """What lies between the slices is not written."""
    monkeypatch.setattr(scalar, "_MOST_STATEMENTS", 1000 * is_scalar)
    function = tn.compile("(n),(k)")(lambda a, b: (a + b.sum(), 2 * b))
    whole = np.random.default_rng(0).random((6, 13, 80))
    on_gpu = tn.asarray(whole, device=gpu)
    for x in whole, on_gpu:
        a, b = x[::-1, 1:, 1:71], x[::-1, 1:, 73:76]
        function(a, b, out=(a, b))
    np.testing.assert_allclose(on_gpu.numpy(), whole, rtol=1e-14)


@pytest.mark.parametrize("systems", [1, 33, 200])
def test_rare_systems_in_place_get_the_cpus_answers(gpu, systems):
    """A huge angle, an infinity that meets a folded zero, and a failure, each beside usual systems."""
    shift = np.eye(3, k=1)

    @tn.compile("(3),(2,2),()")
    def step(x, a, angle):
        return shift @ x + np.sin(angle), np.linalg.cholesky(a), 2 * angle

    rng = np.random.default_rng(0)
    x, a, angle = rng.random((systems, 3)), functions.inputs(systems, 2, "f8")[0], rng.random(systems)
    angle[::7], x[3::5, 0], a[32::33] = 1e200, np.inf, -1
    arrays = x, a, angle, np.empty(systems, "i4")
    *tensors, info = (tn.asarray(array, device=gpu) for array in arrays)
    bound = step.bind(*tensors, out=tuple(tensors), info=info)
    for _ in range(2):
        bound()
        step(x, a, angle, out=(x, a, angle), info=arrays[3])
        for tensor, array in zip((*tensors, info), arrays, strict=True):
            np.testing.assert_allclose(tensor.numpy(), array, rtol=1e-12)
    assert place_of(step, *tensors) == STAGED


@needs_fake
def test_only_a_program_that_can_have_rare_systems_has_a_second_kernel(gpu):
    x, launches = tn.zeros(5, device=gpu), []
    for function in np.square, np.sin:
        before = fake.calls("cuLaunchKernel")
        tn.compile("()")(lambda x, function=function: function(x))(x)
        launches.append(fake.calls("cuLaunchKernel") - before)
    assert launches == [1, 2]


def test_carries_that_wait_in_shared_memory(gpu, monkeypatch):
    """With six registers, even the carries of a shift register and of an inner loop are spilled."""
    monkeypatch.setattr(printer, "_REGISTER_BYTES", 6 * 8)

    @tn.compile("(3,3),(t,3)")
    def recur(a, zs):
        square = a @ a

        def turn(carry, z):
            new, old = carry
            x = tn.while_loop(lambda x: abs(x).sum() > 1, lambda x: x[::-1] / 2, square @ new + old * z)
            return (x, new), x.sum()

        (new, old), sums = tn.scan(turn, (a[0], a[1]), zs)
        return new, old, sums, np.linalg.eigvalsh(square + square.T)

    rng = np.random.default_rng(0)
    tensors = check(recur, gpu, rng.random((35, 3, 3)), rng.random((35, 9, 3)), tolerance=1e4)
    assert place_of(recur, *tensors) == STAGED


def test_a_stage_larger_than_the_gpus_shared_memory_falls_back_to_an_arena(gpu):
    function = tn.compile("(n)")(lambda x: x[::-1] + 1)
    assert place_of(function, tn.empty((2, 100), device=gpu)) == STAGED
    assert place_of(function, tn.empty((2, 1000), device=gpu)) == "an arena"
