"""Bound steps in CUDA graphs."""

import pytest

import tenure as tn
from tests.cuda import foreign
from tests.cuda.marks import needs_driver, needs_fake
from tests.cuda.test_streams import bound, grow, only

pytestmark = needs_driver


@pytest.mark.parametrize("kind", ["bound to it", "given it", "per-thread"])
def test_a_step_is_captured_from_its_first_call_and_replayed(gpu, kind):
    with foreign.stream() as stream:
        stream = 2 if kind == "per-thread" else stream
        x, step = bound(gpu, None if kind == "given it" else stream)
        x[...] = 3  # Work that the stream has not waited for.
        with foreign.capture(stream) as launch:
            step(stream=stream), step(stream=stream)
        assert only(x.numpy()) == 3
        launch(), launch()
        assert only(x.numpy()) == 48
        assert only(step(stream=stream).numpy()) == 96


def test_what_cannot_be_captured_is_refused_and_the_capture_survives(gpu):
    with foreign.stream() as stream:
        x, step = bound(gpu, stream)
        info = tn.empty(40, "i4", gpu)
        refused = {
            "without info=": grow.bind(x, 2.0, out=x, stream=stream),
            "without out=": grow.bind(x, 2.0, info=info, stream=stream),
            "before the capture": lambda: grow.bind(x, 2.0, out=x, info=info, stream=stream),
        }
        gpu.synchronize()
        with foreign.capture(stream) as launch:
            for reason, call in refused.items():
                with pytest.raises(tn.DeviceError, match=f"is capturing a graph, but .*{reason}"):
                    call()
            step()
        launch()
        assert only(x.numpy()) == 2


def test_another_librarys_capture_survives_exports_and_operators(gpu):
    with foreign.stream() as stream:
        x, step = bound(gpu, stream)
        y = tn.zeros(8, "uint8", gpu)
        step(), x + 1
        gpu.synchronize()
        with foreign.capture(stream) as launch:
            assert y.__cuda_array_interface__ and y.__dlpack__(stream=stream)
            foreign.call("cuMemsetD8Async", y._pin().address, 5, 8, stream)
            total = x + 1
        launch()
        assert (y.tolist(), only(total.numpy())) == ([5] * 8, 3)


@needs_fake
@pytest.mark.parametrize(
    "forbidden",
    [
        lambda gpu, stream: foreign.call("cuCtxSynchronize"),
        lambda gpu, stream: foreign.call("cuStreamGetId", stream),
        lambda gpu, stream: foreign.call("cuStreamQuery", 1),
        lambda gpu, stream: foreign.call("cuMemAlloc", 8),
        lambda gpu, stream: gpu._streams._link(1, stream),
    ],
)
def test_the_fake_knows_what_capture_forbids(gpu, forbidden):
    with (
        foreign.stream() as stream,
        pytest.raises(tn.DeviceError, match="CAPTURE_INVALIDATED"),
        foreign.capture(stream),
        pytest.raises(tn.DeviceError, match=r"CAPTURE_(UNSUPPORTED|ISOLATION)"),
    ):
        forbidden(gpu, stream)
