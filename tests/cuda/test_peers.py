"""Sharing with the real PyTorch, CuPy and JAX.

They cannot run on the fake driver. There the tests that need no stream run on the host, as a rehearsal.
"""

import types
from contextlib import nullcontext

import numpy as np
import pytest

import tenure as tn
from tests.cuda import fake
from tests.cuda.marks import needs_driver

pytestmark = needs_driver

needs_gpu = pytest.mark.skipif(fake.is_loaded(), reason="other libraries cannot run on the fake driver")
LONG = 1 << 22  # Work on this many elements lasts long enough to show a missing wait.


@tn.compile("(n),()")
def scale(x, factor):
    return x * factor


@pytest.fixture
def device(gpu):
    return tn.device("cpu") if fake.is_loaded() else gpu


def load(name, device):
    """The library's array functions, with a way to make a stream current, and to read an array."""
    on_gpu = device.kind == "cuda"
    if name == "cupy" and not on_gpu:
        pytest.skip("CuPy needs a GPU")
    # PyTorch's build for CUDA cannot be loaded beside the stand-in for cuBLAS.
    module = pytest.importorskip(name, exc_type=ModuleNotFoundError if on_gpu else ImportError)
    if name == "jax":
        return types.SimpleNamespace(xp=module.numpy, stream=nullcontext, read=np.asarray)
    if name == "cupy":
        return types.SimpleNamespace(
            xp=module, stream=lambda: module.cuda.Stream(non_blocking=True), read=module.asnumpy
        )
    if on_gpu and not module.cuda.is_available():
        pytest.skip("this build of PyTorch has no CUDA")
    stream = (lambda: module.cuda.stream(module.cuda.Stream())) if on_gpu else nullcontext
    return types.SimpleNamespace(xp=module, stream=stream, read=lambda x: x.cpu().numpy())


@pytest.fixture(params=["torch", "cupy", "jax"])
def peer(request, device):
    return load(request.param, device)


@pytest.fixture(params=["torch", "cupy"])
def writer(request, device):
    """A library whose arrays can change."""
    return load(request.param, device)


@pytest.mark.parametrize("dtype", ["bool", "int32", "float16", "float32", "complex64"])
def test_values_cross_both_ways(device, peer, dtype):
    array = np.arange(24).reshape(4, 6).astype(dtype)
    theirs = peer.xp.from_dlpack(tn.asarray(array, device=device, copy=True))
    np.testing.assert_array_equal(peer.read(theirs), array, strict=True)
    ours = tn.asarray(theirs[1:, ::2])
    assert ours.device is device
    np.testing.assert_array_equal(ours.numpy(), array[1:, ::2], strict=True)


def test_their_arrays_go_straight_into_a_call_and_their_work_is_waited_for(device, peer):
    with peer.stream():
        theirs = peer.xp.from_dlpack(tn.full((LONG, 2), 1, "float32", device))
        for _ in range(3):
            theirs = peer.xp.from_dlpack(tn.asarray(scale(theirs + 1, 2.0)))
        assert np.unique(peer.read(theirs)).tolist() == [22]


def test_memory_is_shared_on_another_stream(device, writer):
    tensor = tn.full((LONG, 2), 2.0, device=device)
    with writer.stream():
        theirs = writer.xp.from_dlpack(tensor)
        theirs += 1
        ours = tn.from_dlpack(theirs[::2])
        assert (ours * 2).numpy().min() == 6
        ours[...] = 5
    assert ours._pin().address == tensor._pin().address and tensor[:2].tolist() == [[5, 5], [3, 3]]


def test_an_export_outlives_its_tensor(device, peer):
    with tn.full(LONG, 3, "float32", device) as tensor:
        theirs = peer.xp.from_dlpack(tensor)
    assert tn.zeros(LONG, "float32", device)[0].item() == 0 and peer.read(theirs).min() == 3


def test_what_would_crash_pytorch_is_refused(device):
    torch = load("torch", device).xp
    misaligned = tn.Buffer(72, device=device).allocate().view(4, "complex128", offset=8).allocate()
    for tensor in tn.asarray(misaligned), tn.zeros(4, device=device)[::-1]:
        with pytest.raises(BufferError):
            torch.from_dlpack(tensor)


@needs_gpu
def test_the_interface_is_safe_on_a_stream_that_it_does_not_name(gpu, writer):
    tensor = tn.full((LONG, 2), 1.0, device=gpu)
    for _ in range(10):
        tensor += 1
    offer = types.SimpleNamespace(__cuda_array_interface__=tensor.__cuda_array_interface__)
    with writer.stream():
        theirs = (
            writer.xp.as_tensor(offer, device="cuda:0")
            if hasattr(writer.xp, "as_tensor")
            else writer.xp.asarray(offer)
        )
        assert float(theirs.min()) == 11
    ours = tn.asarray(types.SimpleNamespace(__cuda_array_interface__=theirs.__cuda_array_interface__))
    assert ours._pin().address == tensor._pin().address


@needs_gpu
def test_pytorch_captures_a_step(gpu):
    torch = load("torch", gpu).xp
    theirs = torch.ones(1000, 4, device="cuda:0")
    step, graph = scale.bind(theirs, 2.0, out=theirs), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        theirs += 1
        step(stream=torch.cuda.current_stream())
    graph.replay(), graph.replay()
    assert theirs.unique().tolist() == [10]


@needs_gpu
def test_cupy_captures_a_step(gpu):
    cupy = load("cupy", gpu).xp
    tensor = tn.full((1000, 4), 1.0, device=gpu)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        step = scale.bind(tensor, 2.0, out=tensor, stream=stream)
        stream.begin_capture()
        step()
        graph = stream.end_capture()
        graph.launch(stream), graph.launch(stream)
        stream.synchronize()
    assert np.unique(tensor.numpy()).tolist() == [4]
