import gc
import os

import pytest

import tenure as tn
from tenure.cuda import nvrtc
from tests.cuda import fake


def _compile_at_a_fitting_level(source, options, compile=nvrtc._compile):
    """At the quickest level, NVRTC takes minutes over a kernel of thousands of scalar variables."""
    if source.startswith('#include "cuda/kernels/stage.h"') and "program.h" not in source:
        options = [option.replace("compile=max", "compile=mid") for option in options]
    return compile(source, options)


@pytest.fixture(autouse=True)
def _compile_quickly(request, monkeypatch):
    """The fake driver never runs a cubin's own code, so optimising that would only take time."""
    if fake.is_loaded() and "gpu" in request.fixturenames:
        monkeypatch.setattr(nvrtc, "OPTIONS", (*nvrtc.OPTIONS, "--Ofast-compile=max"))
        monkeypatch.setattr(nvrtc, "_compile", _compile_at_a_fitting_level)


def _fresh(index):
    tn.device(f"cuda:{index}").close()
    gc.collect(1)
    before = fake.is_loaded() and fake.ledger(index)
    device = tn.device(f"cuda:{index}")
    if os.environ.get("TENURE_TEST_CACHE") == "off":  # So that compute-sanitizer sees each free.
        device.cache_limit = 0
    yield device
    if fake.is_loaded():
        fake.fail("", 0)
        fake.stall(False)
    tn.device(str(device)).close()
    if device.stats().in_use:
        gc.collect()
    assert device.stats().in_use == 0
    if fake.is_loaded():
        assert (fake.ledger(index), fake.violations()) == (before, [])


@pytest.fixture
def gpu():
    """cuda:0 with nothing on it. Closing it afterwards must give everything back to the driver."""
    yield from _fresh(0)


@pytest.fixture
def second_gpu():
    if _is_alone():
        pytest.skip("there is only one GPU")
    yield from _fresh(1)


@pytest.fixture
def either_gpu(request):
    """The second if there is one, since it is not the default."""
    return request.getfixturevalue("gpu" if _is_alone() else "second_gpu")


def _is_alone():
    return len([device for device in tn.devices() if device.kind == "cuda"]) < 2
