"""What a back end can rely on, shown on the model device."""

import os
import types

import numpy as np
import pytest

import tenure as tn
from tenure.memory import registry
from tests.memory import capsules, deferred


def test_an_exported_block_is_reused_only_after_the_work_on_it(model):
    first, second = tn.full(100, 1, device=model), tn.full(100, 2, device=model)
    first.__dlpack__(), second[5:].__dlpack__()
    del first, second
    assert (model.waits, len(model.pending)) == (0, 2)
    reused = [tn.empty(100, device=model) for _ in range(2)]
    assert (model.waits, model.pending, model.stats().system_allocations, len(reused)) == (1, [], 2, 2)
    del reused
    assert tn.empty(100, device=model).size and model.waits == 1


def test_any_other_block_is_reused_at_once_and_its_work_stays_in_order(model):
    for value in range(5):
        tensor = None
        tensor = tn.full(100, value, device=model)
    assert (model.waits, len(model.pending), model.stats().system_allocations) == (0, 5, 1)
    assert set(tensor.tolist()) == {4}


def test_a_free_without_the_gil_is_queued(model):
    model.cache_limit = 0
    capsules.delete(capsules.consume(tn.full(100, 1, device=model)))
    assert (model.waits, len(model.blocks)) == (0, 1)
    model.synchronize()
    assert (model.waits, model.blocks) == (1, {})


def test_the_cache_is_emptied_when_the_driver_runs_out(model, monkeypatch):
    monkeypatch.setattr(deferred, "CAPACITY", 4096)
    tn.zeros(3072, "uint8", model)
    held = tn.empty(2048, "uint8", model)
    assert list(model.blocks.values()) == [held.nbytes]
    with pytest.raises(tn.OutOfMemoryError):
        tn.empty(2049, "uint8", model)


@pytest.mark.parametrize("hook", ["_allocate", "_synchronize", "_free"])
def test_a_hook_that_raises_leaves_the_pool_in_order(model, monkeypatch, hook):
    def fail(*arguments):
        model.blocks.pop(arguments[0] if arguments else None, None)
        raise tn.DeviceError("lost")

    model.limit = 1024
    tn.empty(512, "uint8", model)
    with monkeypatch.context() as patch:
        patch.setattr(model, hook, fail)
        with pytest.raises(tn.DeviceError, match="lost"):
            tn.empty(1024, "uint8", model)
    assert model.stats().in_use == model.stats().cached == 0
    assert tn.full(1024, 1, "uint8", model)[-1].item() == 1


def test_the_driver_is_released_after_the_last_export(model):
    tensor = tn.zeros(4, device=model)
    export, other = tensor.__dlpack__(), tn.zeros(400, device=model)
    model.close()
    assert (len(model.blocks), model.releases, other._freed) == (1, 0, True)
    del export
    tn.device(str(model))
    model.close()
    assert (model.blocks, model.releases) == ({}, 1)


def test_borrowed_memory_goes_back_only_after_the_work_on_it(model):
    owner, pending = tn.empty(4, device=model), []
    tn.from_address(
        owner._pin().address, 4, "float64", deleter=lambda _: pending.append(len(model.pending)), device=model
    )[...] = 1
    assert pending == [0]


def test_copies_between_two_devices_of_a_kind(model):
    with tn.device("deferred:0") as other:
        source, target = tn.asarray([[1, 2], [3, 4]], device=model), tn.zeros((2, 2), "int64", other)
        target[::-1] = source.mT
        assert target.tolist() == [[2, 4], [1, 3]]


def test_the_host_gets_only_explicit_copies(model):
    tensor = tn.full(2, 3, device=model)
    assert not tensor.numpy().flags.writeable
    for implicit in np.asarray, np.negative, lambda _: tn.Buffer(1, device=model).allocate().memoryview():
        with pytest.raises(tn.DeviceError, match=r"to\('cpu'\)"):
            implicit(tensor)
    assert np.from_dlpack(tensor, device="cpu").tolist() == [3, 3]
    with pytest.raises(BufferError):
        np.from_dlpack(tensor, device="cpu", copy=False)


def test_operators_reach_the_device(model):
    model._compute = lambda ufunc, method, inputs, options: (ufunc, method, len(inputs), list(options))
    tensor = tn.empty(2, device=model)
    assert 1 - tensor == (np.subtract, "__call__", 2, [])
    tensor *= 2
    assert tensor == (np.multiply, "__call__", 2, ["out"])


def test_dlpack_streams(model):
    tensor = tn.zeros(2, device=model)
    assert tensor.__dlpack_device__() == (deferred.DLPACK_TYPE, 1)
    model._join = lambda: model.orders.append("join")
    for stream in None, 1, -1, 2, 0x7F00:
        tensor.__dlpack__(stream=stream)
    assert model.orders == ["join", "join", "join", (1, 2), "join", (1, 0x7F00)]
    with pytest.raises(tn.InputError, match="stream"):
        tensor.__dlpack__(stream=0)

    asked = []
    producer = types.SimpleNamespace(
        __dlpack_device__=tensor.__dlpack_device__,
        __dlpack__=lambda **options: asked.append(options) or tensor.__dlpack__(**options),
    )
    assert tn.asarray(producer).device is model
    assert asked == [{"max_version": (1, 0), "stream": 1}]


@pytest.fixture
def as_cuda(monkeypatch):
    """The model under the name "cuda", whatever this machine has."""
    monkeypatch.setitem(registry.KINDS, "cuda", registry.Kind(deferred.__name__, (2,)))
    monkeypatch.setattr(deferred.DeferredDevice, "kind", "cuda")
    monkeypatch.setattr(deferred, "locate", lambda address: 1, raising=False)
    for name in "cuda:0", "cuda:1":
        monkeypatch.delitem(registry.open_devices, name, raising=False)
    with tn.device("cuda:0"), tn.device("cuda:1") as device:
        yield device


def test_cuda_array_interface(as_cuda):
    assert not hasattr(tn.zeros(1), "__cuda_array_interface__")
    tensor = tn.asarray([[1, 2], [3, 4]], "int16", as_cuda)
    view = tensor.mT
    interface = view.__cuda_array_interface__
    assert interface == {
        "version": 3,
        "shape": (2, 2),
        "typestr": "<i2",
        "strides": (2, 4),
        "stream": 1,
        "data": (tensor._pin().address, False),
    }
    assert tensor[:0].__cuda_array_interface__["data"] == (0, False)

    def offer(**changes):
        return types.SimpleNamespace(__cuda_array_interface__=interface | changes, source=view)

    tensor.close()
    as_cuda.trim()
    with tn.asarray(offer(stream=7)) as borrowed:
        assert (borrowed.tolist(), borrowed.device, as_cuda.orders) == ([[1, 3], [2, 4]], as_cuda, [(7, 1)])
    for changes in {"stream": 0}, {"mask": view}, {"strides": (2,)}, {"typestr": "|O"}, {"data": None}:
        with pytest.raises(tn.InputError):
            tn.asarray(offer(**changes))
    view = None
    assert as_cuda.stats().in_use == 0


@pytest.mark.parametrize("protocol", ["__cuda_array_interface__", "__dlpack__"])
def test_every_export_has_the_same_guards(as_cuda, protocol):
    base = tn.Buffer(64, device=as_cuda).allocate()
    for size, dtype, offset in (2, "complex128", 8), (2, "complex64", 4), (2, "float32", 2):
        tensor = tn.asarray(base.view(size, dtype, offset).allocate())
        with pytest.raises(BufferError, match=f"{protocol}: the elements are not aligned for {dtype}"):
            getattr(tensor, protocol)()
    with pytest.raises(BufferError, match="negative strides"):
        eval(
            "getattr(t[::-1], protocol)()", {"__name__": "torch", "t": tn.asarray(base), "protocol": protocol}
        )
    base.close()
    assert as_cuda.stats().in_use == 0


def test_the_interface_is_given_only_once_the_work_is_done(as_cuda):
    """PyTorch ignores its stream."""
    tensor = tn.full(3, 1.0, device=as_cuda)
    assert as_cuda.pending and tensor.__cuda_array_interface__ and not as_cuda.pending


def test_an_arena_off_the_host_aligns_complex_numbers_whole(model):
    plan = tn.plan([tn.Block("a", 0, 1, 24), tn.Block("b", 0, 1, 24)], alignment=8)
    second = max(plan.offsets, key=plan.offsets.get)
    assert tn.Arena(plan).tensor(second, 1, "complex128").size == 1
    with tn.Arena(plan, model) as arena, pytest.raises(tn.InputError, match=r"offset 24.*alignment=16"):
        arena.tensor(second, 1, "complex128")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_never_calls_the_driver(model):
    tensor = tn.zeros(4, device=model)
    tn.zeros(4, device=model)
    if (child := os.fork()) == 0:
        status = 1
        try:
            for use in (
                tensor.tolist,
                tensor._check,
                model.synchronize,
                lambda: tn.empty(4, device=str(model)),
            ):
                with pytest.raises(tn.DeviceError, match="forked"):
                    use()
            assert "inherited" in repr(tensor)
            tensor.close()
            model.trim()
            model.close()
            status = model.waits + model.releases + (len(model.blocks) != 2)
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert tensor.tolist() == [0] * 4
