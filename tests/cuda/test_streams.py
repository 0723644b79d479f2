"""Bound steps on the user's streams."""

import types

import numpy as np
import pytest

import tenure as tn
from tenure.cuda import driver
from tenure.cuda.streams import handle_of
from tests.cuda import fake, foreign
from tests.cuda.marks import needs_driver, needs_fake

pytestmark = needs_driver


@tn.compile("(n),()")
def grow(x, factor):
    """Too large for the registers, and able to fail."""
    return x * np.linalg.cholesky((factor * factor).reshape(1, 1))[0, 0]


def bound(gpu, stream):
    x, info = tn.full((40, 400), 1.0, device=gpu), tn.empty(40, "i4", gpu)
    return x, grow.bind(x, 2.0, out=x, info=info, stream=stream)


def only(values):
    (value,) = np.unique(values)
    return value


def test_a_step_is_ordered_with_tenures_own_work_on_either_side(gpu):
    with foreign.stream() as stream:
        x, step = bound(gpu, stream)
        for start in 1.0, 3.0:
            x[...] = start
            assert step() is step() is x
            assert only(x.clone().numpy()) == 4 * start
        step()
    assert only(x.numpy()) == 24  # The stream is gone, and its work is not.


def test_a_new_stream_is_ordered_even_if_it_has_the_handle_of_an_old_one(gpu):
    x, step = bound(gpu, None)
    y, other = bound(gpu, None)
    with foreign.stream() as stream:
        step(stream=stream)
    with foreign.stream() as stream:
        other(stream=stream)
        assert only(foreign.read(y, stream)) == 2
    assert only(x.numpy()) == 2


def test_a_step_comes_after_the_work_that_an_import_waited_for(gpu):
    class Producer:
        def __dlpack_device__(self):
            return x.__dlpack_device__()

        def __dlpack__(self, stream, max_version):
            foreign.call("cuMemsetD8Async", x._pin().address, 0x40, x.nbytes, stream)
            return x.__dlpack__(stream=-1)

    with foreign.stream() as stream:
        x, step = bound(gpu, stream)
        _imported = tn.from_dlpack(Producer())
        step()
        assert only(foreign.read(x, stream)) == 2 * np.frombuffer(b"\x40" * 8)[0]


@pytest.mark.parametrize("export", [lambda x: x.__dlpack__(), lambda x: x.__cuda_array_interface__])
def test_an_export_comes_after_a_step(gpu, export):
    with foreign.stream() as stream:
        x, step = bound(gpu, stream)
        step()
        export(x)
        assert only(foreign.read(x, 1)) == 2


def test_the_interface_waits_for_a_step_on_the_per_thread_stream(gpu):
    with foreign.stream() as unrelated:
        x, step = bound(gpu, 2)
        gpu.synchronize()
        assert step().__cuda_array_interface__ and only(foreign.read(x, unrelated)) == 2


@needs_fake
@pytest.mark.parametrize("kind", ["own", "legacy", "per-thread", "non-blocking"])
def test_a_step_is_one_launch_from_its_first_call(gpu, kind):
    with foreign.stream() as stream:
        x, step = bound(gpu, {"own": None, "legacy": 0, "per-thread": 2, "non-blocking": stream}[kind])
        before = (
            fake.calls(),
            fake.calls("cuLaunchKernel"),
            fake.ledger(0)["pending"],
            gpu.stats().allocations,
        )
        for _ in range(5):
            step()
        after = fake.calls(), fake.calls("cuLaunchKernel"), fake.ledger(0)["pending"], gpu.stats().allocations
        # A step pushes and pops the context. On a user's stream it asks about capture, and on a non-blocking
        # one it also asks for the id and records an event, which is made once.
        calls, pending = {"per-thread": (4 * 5, 5), "non-blocking": (6 * 5 + 3, 10)}.get(kind, (3 * 5, 5))
        assert np.subtract(after, before).tolist() == [calls, 5, pending, 0]
        assert only(x.numpy()) == 32


@needs_fake
def test_steps_on_two_streams_share_no_arena_and_do_not_wait_for_each_other(gpu):
    with foreign.stream() as first, foreign.stream() as second:
        (x, step), in_use = bound(gpu, first), gpu.stats().in_use
        y, other = bound(gpu, None)
        assert gpu.stats().in_use == 2 * in_use
        step(), other(stream=second)
        assert (only(foreign.read(y, second)), only(foreign.read(x, 1))) == (2, 1)


def test_a_step_without_out_or_info(gpu):
    x, factors = tn.full((40, 400), 1.0, device=gpu), tn.full(40, 3.0, device=gpu)
    with foreign.stream() as stream:
        step = grow.bind(x, factors, stream=stream)
        assert only(step().numpy()) == 3
        factors[5] = 0
        with pytest.raises(tn.LinAlgError) as caught:
            step()
        assert caught.value.indices == [5]


def test_a_step_keeps_no_memory_from_being_freed(gpu):
    x, step = bound(gpu, None)
    step()
    x.close()
    with pytest.raises(tn.FreedError):
        step()
    gpu.close()
    assert gpu.stats().in_use == 0


def test_a_stream_of_another_gpu_is_refused(gpu, second_gpu):
    with foreign.stream(1) as stream:
        with pytest.raises(tn.DeviceError, match="does not belong to cuda:0"):
            bound(gpu, stream)
        with pytest.raises(tn.DeviceError, match="does not belong to cuda:0"):
            bound(gpu, None)[1](stream=stream)


def test_each_librarys_streams_are_understood():
    handle, like = 0x7F0000001000, types.SimpleNamespace
    streams = [handle, like(cuda_stream=handle), like(ptr=handle), driver.bindings().CUstream(handle)]
    streams += [like(__cuda_stream__=(0, handle)), like(__cuda_stream__=lambda: (0, handle))]
    assert {handle_of(stream) for stream in streams} == {handle}


@pytest.mark.parametrize("stream", [-1, 3, 1 << 64, True, 1.0, "default", object()])
def test_what_is_no_stream_is_refused(gpu, stream):
    with pytest.raises(tn.InputError, match="is not a CUDA stream"):
        bound(gpu, stream)
