"""Transient maps on a GPU. They pass the CPU's contract, with its tolerances."""

import dataclasses

import numpy as np
import pytest

import tenure as tn
from tenure.cuda.modules import Kernel
from tenure.fstat import TransientSearch, transient_map
from tests.cuda import fake
from tests.cuda.marks import needs_driver, needs_fake
from tests.fstat.contract import *  # noqa: F403
from tests.fstat.contract import both_windows
from tests.fstat.oracle import START, T, check_result, simulate

pytestmark = needs_driver


@pytest.fixture
def device():
    return "cuda:0"


@both_windows
@pytest.mark.parametrize(("cells", "threads"), [(1, 1), (333, 100), (1000, 1 << 16)])
def test_maps_of_many_bands(gpu, monkeypatch, window, cells, threads):
    monkeypatch.setattr("tenure.cuda.maps._BAND_CELLS", cells)
    monkeypatch.setattr("tenure.cuda.maps._BUSY_THREADS", threads)
    atoms = simulate(70, gaps=[(20, 45)], signal=(50, 60, 2))
    for out in (None, tn.empty((69, 31), "float32", gpu)):
        result = transient_map(atoms, window, tau_band=30 * T, bayes=True, out=out, device=gpu)
        if out is not None:
            assert result.F is out
            result = dataclasses.replace(result, F=np.array(out.numpy()))
        check_result(result, atoms)


@both_windows
@pytest.mark.parametrize("grid", [{"dt0": 15, "tau_band": 2 * T}, {"dtau": 15, "t0_band": 2 * T}])
def test_sides_longer_than_a_block_or_a_band(gpu, window, grid):
    atoms = simulate(40)
    result = transient_map(atoms, window, bayes=True, device=gpu, **grid)
    assert max(result.F.shape) > 4096
    on_cpu = transient_map(atoms, window, bayes=True, **grid)
    np.testing.assert_allclose(result.F, on_cpu.F, rtol=2e-7, atol=2e-7)
    np.testing.assert_allclose(result.t0_posterior, on_cpu.t0_posterior, rtol=1e-5)
    np.testing.assert_allclose(result.tau_posterior, on_cpu.tau_posterior, rtol=1e-5)


@needs_fake
def test_1500_bins_of_an_exponential_window_busy_every_multiprocessor(second_gpu, monkeypatch):
    """The second fake has an H100's 132. Watching so large a map is slow, so only its launch is seen."""
    launches, launch = [], Kernel.launch
    monkeypatch.setattr(Kernel, "launch", lambda *call: launches.append(call[1:]) or launch(*call))
    atoms = simulate(1500)
    result = transient_map(atoms, "exp", device=second_gpu)
    (blocks, threads, _, _, stint, *_), (rows, columns) = launches[0], result.F.shape
    assert blocks >= 132 and (blocks - 1) * threads < -(-rows // stint) * columns
    np.testing.assert_allclose(result.F, transient_map(atoms, "exp").F, rtol=2e-7, atol=2e-7)


@pytest.mark.parametrize("stint", [1, 4, 10])
def test_columns_cut_into_stints_within_bands(gpu, monkeypatch, stint):
    monkeypatch.setattr("tenure.cuda.maps._BAND_CELLS", 333)
    monkeypatch.setattr("tenure.cuda.maps._stint", lambda grid, height, multiprocessors: stint)
    atoms = simulate(70, gaps=[(20, 45)], signal=(50, 60, 2))
    check_result(transient_map(atoms, "exp", tau_band=30 * T, bayes=True, device=gpu), atoms)


@both_windows
def test_a_year_without_its_map_fits_in_50_megabytes(gpu, window):
    with TransientSearch(simulate(17_520), window, bayes=True, keep_map=False, device=gpu):
        assert gpu.stats().peak < 50e6


def test_out_on_another_device_is_refused(gpu, second_gpu):
    out = tn.empty((9, 9), "float32", second_gpu)
    for device in ("cpu", gpu):
        with pytest.raises(tn.DeviceError, match="out lies on cuda:1"):
            transient_map(simulate(10), out=out, device=device)


def test_a_search_reopens_a_closed_gpu(gpu):
    atoms = simulate(20)
    with TransientSearch(atoms, "exp", device=gpu) as search:
        gpu.close()
        check_result(search(atoms), atoms)


@needs_fake
def test_a_search_outlives_the_failure_of_any_launch(gpu):
    atoms, function = simulate(12), "cuLaunchKernel"
    with TransientSearch(atoms, "exp", bayes=True, device=gpu) as search:
        search(atoms)
        before = fake.calls(function)
        search(atoms)
        for nth in range(1, fake.calls(function) - before + 1):
            fake.fail(function, nth)
            with pytest.raises(tn.DeviceError):
                search(atoms)
            check_result(search(atoms), atoms)


def test_pyfstat_chooses_the_gpu_by_name(gpu, either_gpu):
    pytest.importorskip("pyfstat")
    from tests.fstat import peer

    host = peer.import_pyfstat().tcw_fstat_map_funcs
    tn.fstat.register_with_pyfstat(device="cuda")
    with pytest.raises(tn.DeviceError, match="no GPU has 'Abacus'"):
        host.init_transient_fstat_map_features("tenure", "Abacus")
    chosen = tn.device("cuda", name=either_gpu.name)
    features, context = host.init_transient_fstat_map_features("tenure", chosen.name.replace(" ", "-"))
    atoms, grid = simulate(30), {"t0": START, "t0_band": 20 * T, "tau": 2 * T, "tau_band": 9 * T}
    windows = peer.window_range("exp", **grid)
    found, _ = host.call_compute_transient_fstat_map("tenure", features, peer.lal_atoms(atoms), windows, True)
    assert context is None
    assert {each for each in (gpu, either_gpu) if each.stats().in_use} == {chosen}
    expected = transient_map(atoms, "exp", bayes=True, **grid)
    np.testing.assert_allclose(found.F_mn, expected.F, rtol=2e-7)
    assert found.lnBtSG == pytest.approx(expected.ln_bayes, abs=1e-5)
