"""What makes the host wait for the GPU, and what a repeated call may skip."""

import types

import numpy as np
import pytest

import tenure as tn
from tests.cuda import fake, foreign
from tests.cuda.marks import needs_driver, needs_fake

pytestmark = needs_driver

WAITS = ("cuCtxSynchronize", "cuStreamSynchronize", "cuStreamQuery")


@tn.compile("(n),()")
def scale(x, factor):
    return x * factor


def waits():
    return [fake.calls(name) for name in WAITS]


@needs_fake
def test_a_loop_of_operators_and_calls_never_waits(gpu):
    def loop(a, b):
        for _ in range(20):
            a = scale(a @ b + b, 0.25)
            a += b
        return a

    a, b = np.random.default_rng(0).random((2, 7, 3, 3))
    tensors = tn.asarray(a, device=gpu), tn.asarray(b, device=gpu)
    before, allocations = waits(), gpu.stats().system_allocations
    result = loop(*tensors)
    assert waits() == before and gpu.stats().system_allocations - allocations < 6
    np.testing.assert_allclose(result.numpy(), loop(a, b))


@needs_fake
def test_neither_a_failure_check_nor_a_foreign_array_waits_for_other_streams(gpu):
    with foreign.context(0):
        address = int(foreign.call("cuMemAlloc", 32))
        interface = {"shape": (2, 2), "typestr": "<f8", "data": (address, False)}
        theirs = types.SimpleNamespace(__cuda_array_interface__=interface)
        tn.asarray(theirs)[...] = 4 * np.eye(2)
        before = fake.calls("cuCtxSynchronize")
        assert tn.linalg.cholesky(theirs).tolist() == [[2, 0], [0, 2]]
        scale(theirs, 2.0, out=theirs)
        assert fake.calls("cuCtxSynchronize") == before and not fake.ledger(0)["pending"]
        foreign.call("cuMemFree", address)


@needs_fake
def test_steps_on_a_users_stream_alternate_with_operators_without_a_wait(gpu):
    x = tn.full((5, 3), 1.0, device=gpu)
    with foreign.stream() as stream:
        step, before = scale.bind(x, 2.0, out=x, stream=stream), waits()
        for _ in range(4):
            step()
            x += 1
        assert waits() == before
    assert set(x.numpy().flat) == {31}


@pytest.mark.parametrize("way", ["DLPack", "the interface", "an alias"])
def test_a_block_is_not_reused_under_a_consumers_work(gpu, way):
    with foreign.stream() as stream:
        tensor = tn.zeros(64, "uint8", gpu)
        address, shared = tensor._pin().address, tn.from_dlpack(tensor) if way == "an alias" else tensor
        export = (
            shared.__cuda_array_interface__ if way == "the interface" else shared.__dlpack__(stream=stream)
        )
        foreign.call("cuMemsetD8Async", address, 7, 64, stream)
        del tensor, shared, export
        reused = tn.zeros(64, "uint8", gpu)
        assert reused._pin().address == address and not reused.numpy().any()
        gpu.synchronize()
        assert not reused.numpy().any()


def test_a_block_is_not_reused_under_a_step_on_another_stream(gpu):
    with foreign.stream() as first, foreign.stream() as second:
        x, one = tn.full((5, 3), 1.0, device=gpu), tn.full((5, 3), 1.0, device=gpu)
        gpu.synchronize()
        scale.bind(one, 2.0, out=x, stream=first)()
        x.close()
        y = tn.empty((5, 3), device=gpu)
        scale.bind(one, 3.0, out=y, stream=second)()
        gpu.synchronize()
        assert set(y.numpy().flat) == {3}


def test_a_repeated_call_sees_all_that_has_changed(gpu):
    offset = 1.0
    shifted = tn.compile("(n),()")(lambda x, factor: x * factor + offset)
    array = np.arange(12.0).reshape(3, 4)
    x, out = tn.asarray(array, device=gpu), tn.empty((3, 4), device=gpu)
    for factor in 2.0, 3.0, 4, 5, 2**70, 10**400, True, False, np.float64(6), np.float64(7):
        with np.errstate(invalid="ignore"):
            wanted = array * (np.inf if factor > 1e308 else float(factor)) + 1
        np.testing.assert_array_equal(shifted(x, factor, out=out).numpy(), wanted)
    offset = 2.0
    assert shifted(x, 2.0, out=out).tolist() == (array * 2 + 2).tolist()

    readonly = tn.asarray(types.SimpleNamespace(__cuda_array_interface__={
        "shape": (3, 4), "typestr": "<f8", "data": (out._pin().address, True)}))  # fmt: skip
    with pytest.raises(tn.InputError, match="read-only"):
        shifted(x, 2.0, out=readonly)
    out.close()
    with pytest.raises(tn.FreedError):
        shifted(x, 2.0, out=out)


def test_a_repeated_call_sees_a_new_overlap(gpu):
    array = np.arange(40.0).reshape(20, 2)
    x = tn.asarray(array, device=gpu)
    for start in 10, 10, 0, 1, 1, 10:
        scale(x[:10], 2.0, out=x[start : start + 10])
        array[start : start + 10] = array[:10] * 2
        assert x.tolist() == array.tolist()


def test_a_repeated_operator_sees_its_exponent_and_the_type_of_its_number(gpu):
    array = np.float32([0.5, 3])
    x = tn.asarray(array, device=gpu)
    for number in 2.0, 0.5, 3.0, 2.0, -1.0, np.float64(2), np.float32(2):
        np.testing.assert_allclose((x**number).numpy(), array**number, rtol=1e-6, strict=True)


@needs_fake
def test_a_large_stack_is_reserved_by_bind(gpu):
    """The fake driver reports a launch that has to grow the stacks. CUDA's sine of a huge angle needs one."""
    sine = tn.compile("()")(lambda a: np.sin(a))
    a = tn.zeros(2, device=gpu)
    with foreign.context(0):
        limit = foreign.driver.bindings().CUlimit.CU_LIMIT_STACK_SIZE
        foreign.call("cuCtxSetLimit", limit, 0)
        step = sine.bind(a, out=a)
        assert foreign.call("cuCtxGetLimit", limit) > 0
    assert not step().numpy().any()
