import types

import numpy as np
import pytest

import tenure as tn
from tenure.cuda import device as device_module
from tenure.cuda import strided
from tests.cuda import fake, foreign
from tests.cuda.marks import needs_driver, needs_fake

pytestmark = needs_driver

DTYPES = ("uint8", "float16", "int32", "float64", "complex64", "complex128")


def random_view(rng, shape):
    """The size of some storage, and a function from its elements to a view of that shape."""
    order, steps = rng.permutation(len(shape)), rng.choice([1, 1, 1, 2, -1, -3], len(shape))
    whole = tuple(int(shape[axis] * abs(steps[axis])) for axis in order)
    key = tuple(slice(None, None, int(steps[axis])) for axis in order)
    size = int(np.prod(whole))
    return size, lambda flat: flat.reshape(whole)[key].transpose(np.argsort(order))


def on_gpu(storage, host, view):
    """The tensor that is to `storage` what the view is to `host`."""
    address = storage._pin().address + view.ctypes.data - host.ctypes.data
    interface = {
        "shape": view.shape,
        "typestr": view.dtype.str,
        "data": (address, False),
        "strides": view.strides,
    }
    return tn.asarray(types.SimpleNamespace(__cuda_array_interface__=interface))


@pytest.mark.parametrize("dtype", DTYPES)
def test_any_strides_at_any_address_copy_and_fill_as_in_numpy(gpu, dtype):
    rng, itemsize = np.random.default_rng(0), np.dtype(dtype).itemsize
    for _ in range(25):
        shape = tuple(rng.choice([1, 2, 3, 8], rng.integers(1, 5)).tolist())
        ends = []
        for size, make in random_view(rng, shape), random_view(rng, shape):
            start = int(rng.choice([0, 0, 1, 2, 4, 8]))
            host = rng.integers(0, 100, start + size * itemsize, np.uint8)
            storage, view = tn.asarray(host, device=gpu), make(host[start:].view(dtype))
            ends.append((storage, host, view, on_gpu(storage, host, view)))
        (storage, host, view, tensor), (_, _, other_view, other) = ends
        for value, same in (other, other_view), (other[:1], other_view[:1]), (7, 7), (0, 0):
            tensor[...], view[...] = value, same
            assert storage.numpy().tobytes() == host.tobytes()


def test_threads_take_many_units_each(gpu, monkeypatch):
    monkeypatch.setattr(strided, "_MOST_BLOCKS", 2)
    array = np.arange(3000.0).reshape(50, 60)
    assert np.array_equal(tn.asarray(array, device=gpu).mT.clone().numpy(), array.T)


def test_many_axes(gpu):
    array = np.arange(1024, dtype="int16").reshape((2,) * 10 + (1,) * 10)
    assert np.array_equal(tn.asarray(array, device=gpu).T.clone().numpy(), array.T)


def test_copies_between_gpus_wait_for_both_and_go_in_pieces(gpu, second_gpu, monkeypatch):
    monkeypatch.setattr(device_module, "_PIECE", 40)
    array = np.arange(48.0).reshape(6, 8)
    source, target = tn.asarray(array, device=gpu), tn.full((4, 6), -1.0, device=second_gpu)
    source[0] = array[0] = 9
    target[1:] = source[:, 1:7:2].mT
    source[...] = 0
    assert target.tolist() == [[-1] * 6, *array[:, 1:7:2].T.tolist()]
    assert target.to(gpu).device is gpu and target.to(gpu).tolist() == target.tolist()


def test_an_upload_is_done_with_the_hosts_memory_on_return(gpu):
    array = np.ones(4)
    tensor = tn.asarray(array, device=gpu)
    array[:] = 2
    assert tensor.tolist() == [1] * 4


@needs_fake
def test_zeros_need_no_kernel(gpu):
    assert tn.zeros(3, device=gpu).tolist() == [0] * 3 and fake.ledger(0)["modules"] == 0


def test_an_export_is_ordered_on_the_consumers_stream(gpu):
    with foreign.stream() as stream:
        tensor = tn.full(3, 2.0, device=gpu)
        assert tensor.__dlpack_device__() == (2, 0)
        tensor.__dlpack__(stream=stream)
        assert foreign.read(tensor, stream) == [2.0] * 3


@needs_fake
def test_the_fake_shows_a_missing_order(gpu):
    with foreign.stream() as stream:
        tensor = tn.full(3, 2.0, device=gpu)
        tensor.__dlpack__(stream=-1)
        assert np.isnan(foreign.read(tensor, stream)).all()


def test_an_import_waits_for_the_producers_stream_and_is_finished_with_on_release(either_gpu):
    with foreign.stream(either_gpu.index) as stream:
        address = int(foreign.call("cuMemAlloc", 4))
        foreign.call("cuMemsetD8Async", address, 5, 4, stream)
        interface = {
            "shape": (4,),
            "typestr": "|u1",
            "data": (address, False),
            "stream": stream,
            "version": 3,
        }
        with tn.asarray(types.SimpleNamespace(__cuda_array_interface__=interface)) as borrowed:
            assert borrowed.device is either_gpu
            copy = borrowed.clone()
        foreign.call("cuMemFree", address)
        assert copy.tolist() == [5] * 4


def test_an_interface_with_a_host_address_is_refused(gpu):
    array = np.ones(3)
    with pytest.raises(tn.DeviceError, match="no GPU has the address"):
        tn.asarray(types.SimpleNamespace(__cuda_array_interface__=array.__array_interface__))


def test_a_number_that_is_no_stream_is_refused(gpu):
    with pytest.raises(tn.InputError, match="7 is not a CUDA stream"):
        tn.zeros(1, device=gpu).__dlpack__(stream=7)
