"""Sharing memory with NumPy, PyTorch, JAX and the buffer protocol."""

import array
import ctypes
import mmap
import pickle

import numpy as np
import pytest

import tenure as tn
from tests.memory import capsules
from tests.memory.values import DTYPES, assert_same, sample


class Legacy:
    """A producer from before DLPack 1."""

    def __init__(self, source):
        self.__dlpack_device__ = source.__dlpack_device__
        self.__dlpack__ = lambda stream=None: source.__dlpack__()


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def jax():
    return pytest.importorskip("jax")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("producer", [lambda x: x, Legacy])
def test_numpy_both_ways(dtype, producer):
    values = sample((4, 6), dtype)
    for view in values, values.T, values[::-1, 1::2], values[1, 2, ...], values[:0]:
        for tensor in tn.from_dlpack(producer(view)), tn.asarray(producer(view)):
            assert not tensor._readonly
            for back in np.from_dlpack(producer(tensor)), np.asarray(tensor), tensor.numpy():
                np.testing.assert_array_equal(back, view, strict=True)
                assert not view.size or (back.ctypes.data, back.strides) == (view.ctypes.data, view.strides)


@pytest.mark.parametrize("dtype", DTYPES)
def test_pytorch_both_ways(torch, host, dtype):
    tensor = tn.asarray(sample((4, 6), dtype), device=host)
    view = tensor.mT[1::2]
    for theirs in torch.from_dlpack(view), torch.from_dlpack(view.__dlpack__()):
        assert (theirs.data_ptr(), theirs.tolist()) == (view._pin().address, view.tolist())
    tensor.close()
    for ours in tn.asarray(theirs), tn.from_dlpack(torch.utils.dlpack.to_dlpack(theirs)):
        assert ours._pin().address == theirs.data_ptr()
        assert_same(ours, sample((4, 6), dtype).T[1::2])
    ours[0, 0] = 0
    assert theirs[0, 0].item() == 0


def test_what_cannot_cross_to_or_from_pytorch(torch):
    with pytest.raises(BufferError, match="negative strides"):
        torch.from_dlpack(tn.zeros(3)[::-1])
    with pytest.raises(BufferError, match="multiples of 16 bytes"):
        torch.from_dlpack(tn.Buffer(40).allocate().view(2, "complex128", offset=8).allocate())
    assert torch.from_dlpack(tn.zeros((1, 3))[::-1]).stride() == (3, 1)
    for theirs, message in [
        (torch.zeros(2, dtype=torch.bfloat16), "bfloat16"),
        (torch.zeros(2, requires_grad=True), "detach"),
        (torch.zeros(2, dtype=torch.complex64).conj().imag, "resolve_neg"),
    ]:
        with pytest.raises(tn.InputError, match=message):
            tn.asarray(theirs)
    assert tn.asarray(torch.zeros(0, 3)).numpy().shape == (0, 3)


@pytest.mark.parametrize("dtype", DTYPES)
def test_jax_both_ways(jax, dtype):
    tensor = tn.asarray(sample((3, 1, 5), dtype), copy=True)
    with jax.enable_x64():
        theirs = jax.dlpack.from_dlpack(tensor)
    assert theirs.unsafe_buffer_pointer() == tensor._pin().address
    tensor.close()
    ours = tn.asarray(theirs)
    assert ours._pin().address == theirs.unsafe_buffer_pointer()
    assert_same(ours, sample((3, 1, 5), dtype))
    with pytest.raises(tn.InputError, match="read-only"):
        ours[...] = 0


def test_read_only_data_stays_so():
    frozen = np.broadcast_to(sample(3), (2, 3))
    for tensor in tn.asarray(frozen)[1:], tn.from_dlpack(frozen).mT, tn.asarray(b"abc").reshape((3, 1)):
        for write in tensor.copy_from, lambda value, tensor=tensor: tensor.__setitem__(..., value):
            with pytest.raises(tn.InputError, match="read-only"):
                write(tensor)
        assert not np.from_dlpack(tensor).flags.writeable
        with pytest.raises(ValueError, match="WRITEABLE"):
            tensor.numpy().flags.writeable = True
        with pytest.raises(BufferError, match="read-only"):
            tensor.__dlpack__()
        assert not tn.from_dlpack(tensor.__dlpack__(copy=True))._readonly


def test_the_buffer_protocol_in():
    for source in bytearray(4), array.array("d", [0, 0]), (ctypes.c_int16 * 3)(), mmap.mmap(-1, 8):
        tensor = tn.asarray(source, copy=False)
        tensor[1] = 7
        assert source[1] == 7
    assert tn.asarray(ctypes.create_string_buffer(b"a")).tolist() == [97, 0]
    with pytest.raises(BufferError):
        source.close()
    tensor.close()
    source.close()
    with pytest.raises(tn.InputError, match="closed"):
        tn.asarray(source)


def test_a_memoryview_outlives_its_buffer_and_may_be_released_under_a_tensor(host):
    buffer = tn.Buffer(2, "int16", host).allocate()
    with buffer.memoryview() as view:
        view[:] = b"\1\0\2\0"
        assert buffer.numpy().tolist() == np.from_dlpack(buffer).tolist() == [1, 2]
        buffer.deallocate()
        tensor = tn.asarray(view)
    assert (tensor.tolist(), host.stats().in_use) == ([1, 0, 2, 0], 64)


def test_misaligned_elements_are_shared_with_numpy_but_not_through_dlpack():
    packed = np.zeros(3, "u1,f8")["f1"]
    for tensor in tn.asarray(packed), tn.asarray(tn.Buffer(20).view(2, "float64", 3).allocate()):
        tensor[...] = 2
        with pytest.raises(BufferError, match="not aligned"):
            np.from_dlpack(tensor)
        assert np.from_dlpack(tensor, copy=True)[1] == 2
    assert packed.tolist() == [2, 2, 2]


def test_asarray_copies_only_when_it_must_or_is_told_to(host):
    values = sample(4)
    tensor = tn.asarray(values, "int32", "cpu", copy=False)
    assert tn.asarray(tensor) is tensor and np.shares_memory(tensor, values)
    assert not np.shares_memory(tn.asarray(values, copy=True), values)
    assert not np.shares_memory(np.array(tensor), values)
    for source, options in [
        (values, {"dtype": "float32"}),
        (values, {"device": host}),
        (values.astype(">i4"), {}),
        (values.astype(np.longdouble), {"dtype": "float64"}),
        (values.tolist(), {}),
        (range(4), {}),
    ]:
        copied = tn.asarray(source, **options)
        assert (copied.tolist(), copied._pin().address % 64) == ([0, 1, 2, 3], 0)
        with pytest.raises(tn.InputError, match="copy=False"):
            tn.asarray(source, **options, copy=False)


def test_pickle_protocol_5_carries_the_elements_out_of_band():
    tensor, buffers = tn.full((100, 100), 2), []
    data = pickle.dumps(tensor, 5, buffer_callback=buffers.append)
    assert len(data) < 200 and len(buffers) == 1
    assert np.shares_memory(pickle.loads(data, buffers=buffers), tensor)
    tensor.close()
    received = pickle.loads(data, buffers=[bytes(buffers[0])])
    received += 1
    assert_same(received, np.full((100, 100), 3.0))


def test_what_a_capsule_says():
    view = tn.zeros((4, 6), "int16")[1:, ::2]
    for copy, flags, strides in (None, 0, [6, 2]), (True, 2, [3, 1]):
        capsule = view.__dlpack__(max_version=(1, 3), dl_device=(1, 0), copy=copy)
        said = capsules.read(capsule)
        assert (said.major, said.flags, said.device_type, said.byte_offset) == (1, flags, 1, 0)
        assert (said.code, said.bits, said.lanes, said.shape[:2], said.strides[:2]) == (
            0,
            16,
            1,
            [3, 3],
            strides,
        )
        assert (said.data == view._pin().address) == (not copy)
    assert '"dltensor"' in repr(view.__dlpack__(max_version=(0, 8)))
    for options in {"stream": 5}, {"max_version": 1}, {"dl_device": (2, 0)}:
        with pytest.raises(tn.InputError):
            view.__dlpack__(**options)


@pytest.fixture
def foreign():
    """Bytes 2 to 7 of eight, as two rows, with an offset and no strides."""
    managed = capsules.Versioned(major=1, device_type=1, rank=2, code=1, bits=8, lanes=1, byte_offset=2)
    managed.bytes, managed.deleted = np.arange(8, dtype="uint8"), []
    managed.data, managed.shape = managed.bytes.ctypes.data, (ctypes.c_int64 * 2)(2, 3)
    managed.deleter = capsules.Deleter(managed.deleted.append)
    return managed


def test_a_foreign_capsule_is_used_once(foreign):
    capsule = capsules.wrap(foreign)
    view = tn.from_dlpack(capsule)[1]
    assert (view.tolist(), foreign.deleted) == ([5, 6, 7], [])
    with pytest.raises(tn.InputError, match="already used"):
        tn.from_dlpack(capsule)
    del view
    assert foreign.deleted == [ctypes.addressof(foreign)]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("major", 2),
        ("rank", -1),
        ("rank", 65),
        ("code", 9),
        ("bits", 4),
        ("lanes", 2),
        ("data", None),
        ("shape", None),
    ],
)
def test_a_malformed_capsule_is_refused_and_left_to_its_producer(foreign, field, value):
    setattr(foreign, field, value)
    with pytest.raises(tn.InputError):
        tn.from_dlpack(capsules.wrap(foreign))
    assert foreign.deleted == []


def test_a_capsule_from_an_unknown_device(foreign):
    foreign.device_type = 8
    with pytest.raises(tn.DeviceError, match="type 8"):
        tn.from_dlpack(capsules.wrap(foreign))
    assert len(foreign.deleted) == 1
