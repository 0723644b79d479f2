import itertools
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenure as tn
from tenure.cuda import modules, strided
from tests.cuda import fake, foreign
from tests.cuda.marks import needs_driver, needs_fake

pytestmark = needs_driver


def test_choosing_by_index_variable_and_name(gpu, second_gpu, monkeypatch):
    monkeypatch.delenv("CUDA_DEVICE", raising=False)
    assert (tn.device("cuda"), tn.device("cuda:1")) == (gpu, second_gpu)
    monkeypatch.setenv("CUDA_DEVICE", "1")
    assert (tn.device("cuda"), tn.device("cuda:0"), tn.zeros(1, device="cuda").device) == (
        second_gpu,
        gpu,
        second_gpu,
    )
    assert tn.device("cuda", name=gpu.name[1:-1]) is gpu
    assert tn.device("cuda", name=second_gpu.name.replace(" ", "-")).name == second_gpu.name


@pytest.mark.parametrize("value", ["99", "-1", "first", "0,1"])
def test_a_bad_variable_is_named(gpu, monkeypatch, value):
    monkeypatch.setenv("CUDA_DEVICE", value)
    with pytest.raises(tn.DeviceError, match=f"CUDA_DEVICE is '{value}'.*cuda:0"):
        tn.device("cuda")


def test_a_wrong_choice_lists_the_gpus(gpu):
    for spec, name in ("cuda:99", None), ("cuda", "no such card"):
        with pytest.raises(tn.DeviceError) as caught:
            tn.device(spec, name=name)
        assert f"cuda:0 ({gpu.name})" in str(caught.value) and (name or spec) in str(caught.value)


def test_the_command_lists_them(gpu, cli):
    assert f"cuda:0  {gpu.name}" in cli("devices").stdout.splitlines()
    assert pickle.loads(pickle.dumps(gpu)) is gpu


@needs_fake
def test_a_device_takes_nothing_until_it_is_used(gpu):
    before = fake.calls()
    tn.devices(), gpu.stats(), gpu.synchronize(), gpu.trim(), tn.Buffer(8, device=gpu), gpu.close()
    assert fake.calls() == before


def test_the_callers_context_is_left_as_it_was(gpu, second_gpu):
    before = int(foreign.call("cuCtxGetCurrent"))
    with foreign.context(1) as theirs:
        assert tn.full(3, 2.0, device=gpu).to(second_gpu).tolist() == [2.0] * 3
        assert int(second_gpu._context.handle) == theirs
        second_gpu.close()
        assert int(foreign.call("cuCtxGetCurrent")) == theirs
        foreign.call("cuCtxSynchronize")
    assert int(foreign.call("cuCtxGetCurrent")) == before


@needs_fake
def test_an_export_keeps_the_context_after_close(gpu):
    with gpu:
        tensor = tn.full(3, 2.0, device=gpu)
        capsule = tensor.__dlpack__()
    with pytest.raises(tn.FreedError):
        tensor.tolist()
    assert (fake.ledger(0)["retains"], fake.ledger(0)["allocations"]) == (2, 1)  # One is the session's.
    assert tn.from_dlpack(capsule).tolist() == [2.0] * 3


def test_running_out_of_memory_leaves_the_device_usable(gpu):
    kept = tn.full(3, 2.0, device=gpu)
    with pytest.raises(tn.OutOfMemoryError, match=f"cuda:0 cannot supply {1 << 45} bytes"):
        tn.empty(1 << 45, "uint8", gpu)
    assert kept.clone().tolist() == [2.0] * 3


@needs_fake
def test_the_cache_gives_way_when_the_gpu_is_full(gpu):
    tn.empty(fake.CAPACITY * 3 // 4, "uint8", gpu).close()
    assert gpu.stats().cached > fake.CAPACITY // 2
    assert tn.empty(fake.CAPACITY * 3 // 8, "uint8", gpu).size and not gpu.stats().cached > fake.CAPACITY // 2


def job(gpu, second_gpu):
    """Makes every kind of call to the driver that can fail."""
    a = tn.asarray([[[4.0, 0], [0, 1]], [[1, 2], [2, 1]]], device=gpu)
    out = tn.zeros((2, 2, 2), device=gpu)
    with pytest.raises(tn.LinAlgError):
        tn.linalg.cholesky(a, out=out)
    out.__dlpack__(stream=2)
    return out.clone().to(second_gpu)[0].mT.tolist()


@needs_fake
@pytest.mark.parametrize(
    "function",
    [
        *(
            "cuDevicePrimaryCtxRetain",
            "cuMemAlloc",
            "cuModuleLoadData",
            "cuModuleGetFunction",
            "cuFuncGetAttribute",
            "cuLaunchKernel",
        ),
        *(
            "cuMemcpyHtoDAsync",
            "cuMemcpyDtoHAsync",
            "cuMemcpyDtoDAsync",
            "cuMemcpyPeerAsync",
            "cuMemsetD8Async",
        ),
        *("cuStreamQuery", "cuEventCreate", "cuEventRecord", "cuStreamWaitEvent"),
    ],
)
def test_each_call_fails_in_turn(gpu, second_gpu, function):
    """The fixtures check that nothing leaks."""
    for nth in itertools.count(1):
        with tn.device("cuda:0") as first, tn.device("cuda:1") as second:
            before = fake.calls(function)
            fake.fail(function, nth)
            try:
                job(first, second)
            except tn.DeviceError as error:
                assert f"{function} failed with CUDA_ERROR_UNKNOWN" in str(error)
            else:
                assert 0 < fake.calls(function) - before < nth
                fake.fail("", 0)
                break
            assert job(first, second) == [[2, 0], [0, 1]]
            assert int(foreign.call("cuCtxGetCurrent")) == 0


@needs_fake
def test_the_cache_gives_way_to_a_kernels_code_and_stack(gpu):
    tensor = tn.empty(3, device=gpu)
    for value, function in enumerate(("cuModuleLoadData", "cuLaunchKernel"), 1):
        held = [tn.empty(fake.CAPACITY >> shift, "uint8", gpu) for shift in range(1, 11)]
        with pytest.raises(tn.OutOfMemoryError, match=function):
            tensor[...] = value
        held.clear()
        assert gpu.stats().cached > fake.CAPACITY // 2
        tensor[...] = value
        assert tensor.tolist() == [value] * 3


@needs_fake
def test_close_reports_a_failed_kernel_and_still_cleans_up(gpu):
    before = fake.ledger(0)
    tensor = tn.full(3, 2.0, device=gpu)
    gpu.synchronize()
    fake.fail("cuCtxSynchronize", status=fake.ILLEGAL_ADDRESS)
    with pytest.raises(tn.DeviceError, match="CUDA_ERROR_ILLEGAL_ADDRESS"):
        gpu.close()
    assert tensor._freed and fake.ledger(0) == before


@needs_fake
def test_modules_that_nothing_uses_are_unloaded(gpu, monkeypatch):
    image = modules.cubins.cubin(strided.SOURCE, "sm_80")
    monkeypatch.setattr(modules.cubins, "cubin", lambda source, target: image)
    tensor = tn.empty(3, device=gpu)
    kept = gpu._kernel("kept", strided.NAME)
    for index in range(80):
        gpu._kernel(str(index), strided.NAME).submit(strided.filling(tensor, bytes(8)), None)
    assert fake.ledger(0)["modules"] < 70
    kept.submit(strided.filling(tensor, np.float64(5).tobytes()), None)
    assert tensor.tolist() == [5.0] * 3


@needs_fake
@pytest.mark.parametrize("wait", [lambda t: t.device.synchronize(), lambda t: t.tolist()])
def test_ctrl_c_ends_a_wait(gpu, wait, request):
    # A process that a shell started in the background ignores the signal.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    tensor = tn.zeros(3, device=gpu)
    fake.stall(True)
    threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        wait(tensor)
    fake.stall(False)
    assert tensor.tolist() == [0.0] * 3


def test_threads_share_a_device_and_may_have_it_closed_under_them(gpu):
    started = threading.Barrier(5)

    def work(value):
        with pytest.raises(tn.FreedError):
            for turn in itertools.count():
                assert tn.full((3, 2), value, device=gpu).mT.tolist() == [[value] * 3] * 2
                if turn == 20:
                    started.wait(60)

    with ThreadPoolExecutor(4) as pool:
        results = pool.map(work, (1.5, 2.5, 3.5, 4.5))
        started.wait(60)
        time.sleep(0.01)
        gpu.close()
        list(results)


def test_a_forked_child_is_refused_and_the_parent_goes_on(python):
    script = """
        import os, warnings, tenure as tn
        warnings.simplefilter("ignore", DeprecationWarning)
        t = tn.full(3, 2.0, device="cuda:0")
        if os.fork() == 0:
            for use in t.tolist, lambda: t + 1, t.device.synchronize, lambda: tn.device("cuda"):
                try:
                    use()
                except tn.DeviceError as error:
                    print("forked" in str(error))
            t.device.close()
            print(tn.devices())
        else:
            print(os.wait()[1], t.tolist())
    """
    assert python(script).splitlines() == ["True"] * 4 + ["[device('cpu')]", "0 [2.0, 2.0, 2.0]"]


def test_a_fork_before_cuda_starts_is_fine_but_not_after_another_library_starts_it(python):
    script = """
        import os, warnings, tenure as tn, tenure.cuda
        from cuda.bindings import driver
        warnings.simplefilter("ignore", DeprecationWarning)
        for _ in range(2):
            if os.fork() == 0:
                try:
                    print(tn.zeros(1, device="cuda").tolist(), flush=True)
                except tn.DeviceError as error:
                    print("forked" in str(error), flush=True)
                os._exit(0)
            os.wait()
            driver.cuInit(0)
    """
    assert python(script).splitlines() == ["[0.0]", "True"]


def test_the_exit_is_quiet_with_everything_alive(python):
    script = """
        import tenure as tn
        t = tn.full((2, 2), 2.0, device="cuda")
        alive = t.__dlpack__(), t.__cuda_array_interface__, tn.from_dlpack(t), t.mT.clone()
        cycle = [tn.from_dlpack(t)]
        cycle.append(cycle)
    """
    assert python(script) == ""
