"""Real PyFstat searches, on SFTs with an injected signal."""

import functools
import pickle

import numpy as np
import pytest

import tenure as tn
from tenure import cpu
from tenure.fstat import capacity
from tests.fstat.oracle import START, T, direct_map, errors, simulate

pyfstat = pytest.importorskip("pyfstat")
ptemcee = pytest.importorskip("ptemcee")

from tests.fstat import peer  # noqa: E402

BINS, FIRST, LENGTH = 96, 24, 36
FREQUENCIES = [30 - 2e-5, 30 + 2.001e-5, 1e-5]
host = pyfstat.tcw_fstat_map_funcs


@pytest.fixture(scope="module")
def sfts(tmp_path_factory):
    return peer.write_sfts(tmp_path_factory.mktemp("sfts"), BINS, first=FIRST, length=LENGTH, h0=1e-23)


@pytest.fixture(autouse=True)
def registered():
    tn.fstat.register_with_pyfstat()


@pytest.mark.parametrize(
    ("window", "options"),
    [("rect", {}), ("rect", {"BtSG": True}), ("rect", {"BSGL": True}), ("exp", {"BtSG": True}), ("none", {})],
)
def test_a_grid_search_finds_the_signal_where_lal_does(sfts, tmp_path, window, options):
    theirs, ours = (
        peer.grid_search(sfts, tmp_path, version, BINS, FREQUENCIES, window, **options).run(return_data=True)
        for version in ("lal", "tenure")
    )
    best = ours["maxTwoF"].argmax()
    assert best == theirs["maxTwoF"].argmax()
    assert ours["F0"][best] == pytest.approx(30, abs=1e-7)
    for name in ours.dtype.names:
        if name.endswith(("_ML", "_MP")):
            assert ours[name][best] == pytest.approx(theirs[name][best], abs=T if window == "exp" else 1e-3)
        else:
            tolerance = 5e-3 if window == "exp" else 1e-4
            np.testing.assert_allclose(ours[name], theirs[name], tolerance, 5.1e-3, err_msg=name)
    if window == "rect":
        assert ours["t0_ML"][best] == pytest.approx(START + FIRST * T, abs=2 * T)
        assert ours["tau_ML"][best] == pytest.approx(LENGTH * T, abs=3 * T)


def test_a_grid_search_writes_maps_and_atoms(sfts, tmp_path):
    maps = []
    for version in ("lal", "tenure"):
        options = {"outputTransientFstatMap": True, "outputAtoms": True, "tauBand": 50 * T}
        peer.grid_search(sfts, tmp_path / version, version, BINS, [30.0], **options).run()
        (path,) = (tmp_path / version).glob("*_tCW_*.dat")
        maps.append(host.pyTransientFstatMap(from_file=str(path)).F_mn)
    np.testing.assert_allclose(*maps, rtol=1e-3, atol=1e-3)
    (path,) = (tmp_path / "tenure").glob("*atoms*.dat")
    result = tn.fstat.transient_map(tn.fstat.read_atoms(path), tau_band=50 * T)
    np.testing.assert_allclose(result.F, maps[1], rtol=1e-3, atol=1e-3)

    result.save(tmp_path / "ours.dat")
    loaded = host.pyTransientFstatMap(from_file=str(tmp_path / "ours.dat"))
    np.testing.assert_array_equal(loaded.F_mn.astype("float32"), result.F)
    assert (loaded.t0_ML, loaded.tau_ML) == (result.t0_ml, result.tau_ml)


def test_a_map_writes_the_same_file_as_pyfstats_own(tmp_path):
    windows = peer.window_range("rect", t0=START, t0_band=99 * T, tau=T, tau_band=99 * T)
    ours = host.fstatmap_versions["tenure"](peer.lal_atoms(simulate(200)), windows)
    rng = np.random.default_rng(0)
    ours.F_mn[1:40] = rng.choice([-1, 1], (39, 100)) * 10 ** rng.uniform(-44, 37, (39, 100))
    ours.F_mn[0, :10] = 0, -0.0, 2, 0.5, 5e7, 5e-5, 524288.0625, np.inf, np.nan, -np.nan
    header = ["date: today", "two\nlines"]
    ours.write_F_mn_to_file(str(tmp_path / "ours.dat"), windows, header)
    host.pyTransientFstatMap.write_F_mn_to_file(ours, tmp_path / "theirs.dat", windows, header)
    assert (tmp_path / "ours.dat").read_bytes().split(b"\n") == (tmp_path / "theirs.dat").read_bytes().split(
        b"\n"
    )


def test_bsgl_runs_where_one_detector_begins_late_and_ends_early():
    atoms = simulate(300, offset=450, signal=(100, 180, 1))
    atoms[1] = atoms[1][120:250]
    cell = call(peer.lal_atoms(atoms)).get_maxF_idx()
    t0, tau = START + cell[0] * T, (2 + cell[1]) * T
    for detector in atoms:
        F = call(peer.lal_atoms([detector])).F_mn[cell]
        assert errors(F, direct_map([detector], "rect", [t0], [tau])).max() < 2e-7


def test_an_mcmc_search_finds_the_signal_where_lal_does(sfts, tmp_path, monkeypatch):
    found = []
    for version in ("lal", "tenure"):
        search = peer.mcmc_search(sfts, tmp_path, version, BINS, steps=15, walkers=20)
        np.random.seed(1)  # PyFstat places the walkers, and the sampler moves them by a generator of its own.
        seeded = functools.partial(ptemcee.Sampler, random=np.random.RandomState(1))
        monkeypatch.setattr(pyfstat.mcmc_based_searches, "PTSampler", seeded)
        search.run(plot_walkers=False, save_loudest=False)
        assert type(search.search.FstatMap).__module__.startswith("tenure") == (version == "tenure")
        found.append(search.get_max_twoF())
    (theirs, their_twoF), (ours, our_twoF) = found
    assert our_twoF == pytest.approx(their_twoF, rel=0.02)
    for name, injected in (("transient_tstart", START + FIRST * T), ("transient_duration", LENGTH * T)):
        assert ours[name] == pytest.approx(theirs[name], abs=3 * T)
        assert ours[name] == pytest.approx(injected, abs=3 * T)


def call(atoms, window="rect", **changes):
    grid = {"t0": START, "t0_band": 298 * T, "tau": 2 * T, "tau_band": 298 * T} | changes
    return host.fstatmap_versions["tenure"](atoms, peer.window_range(window, **grid), True)


def test_a_large_map_is_made_on_demand_from_its_own_atoms():
    atoms = simulate(300)
    vectors = peer.lal_atoms(atoms)
    first, expected = call(vectors), tn.fstat.transient_map(atoms)
    vectors.data[0].data.view(tn.fstat.ATOM)["fa"] *= 2
    second = call(vectors)
    assert first.get_maxF_idx() == expected.argmax
    assert "F_mn" not in vars(first)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(first)).F_mn, expected.F)
    assert not np.shares_memory(first.F_mn, second.F_mn)
    bayes = first.lnBtSG
    assert first.get_lnBtSG() == pytest.approx(bayes, abs=1e-5)


def test_a_map_too_large_to_read_names_the_options_that_read_it(monkeypatch):
    found = call(peer.lal_atoms(simulate(20)), dt0=100, dtau=100)
    monkeypatch.setattr(capacity, "available_memory", lambda: 1 << 20)
    with pytest.raises(tn.OutOfMemoryError, match=r"5365 by 5365 windows.*BSGL and outputTransientFstatMap"):
        _ = found.F_mn


@pytest.mark.parametrize("window", ["rect", "exp"])
@pytest.mark.parametrize("isa", cpu.SUPPORTED_ISAS)
def test_a_samplers_cells_match_direct_sums(monkeypatch, window, isa):
    monkeypatch.setattr(cpu, "ISA", isa)
    atoms, rng = simulate(60, keep=0.8, gaps=[(20, 35)], offset=700), np.random.default_rng(0)
    vectors = peer.lal_atoms(atoms)
    starts = (START + rng.integers(-9 * T, 66 * T, 25)).tolist()
    durations = np.geomspace(1, 90 * T, 25).astype(int).tolist()
    cells = [
        [call(vectors, window, t0=u, t0_band=0, tau=tau, tau_band=0) for tau in durations] for u in starts
    ]
    F = np.block([[cell.F_mn for cell in row] for row in cells])
    assert errors(F, direct_map(atoms, window, starts, durations)).max() < 2e-7
    last = cells[-1][-1]
    assert (last.maxF, last.t0_ML, last.tau_MP) == (F[-1, -1], starts[-1], durations[-1])
    assert last.lnBtSG == pytest.approx(last.maxF + np.log(70))


def test_a_samplers_bad_atoms_are_named():
    vectors = peer.lal_atoms(simulate(20))
    vectors.data[1].data[19].a2_alpha = -1
    with pytest.raises(tn.InputError, match=r"detector 1: atom 19.*negative"):
        call(vectors, t0_band=0, tau_band=0)
    vectors.data[1].data[19].a2_alpha, vectors.data[1].TAtom = 1, 900
    with pytest.raises(tn.InputError, match="different atom lengths"):
        call(vectors, t0_band=0, tau_band=0)


def test_a_sampler_may_step_off_the_data_but_a_grid_may_not():
    vectors = peer.lal_atoms(simulate(20))
    assert call(vectors, "exp", t0=START + 99 * T, t0_band=0, tau=0, tau_band=0).maxF == 2
    with pytest.raises(tn.InputError, match="misses the data"):
        call(vectors, t0=START + 99 * T)
    with pytest.raises(tn.InputError, match="dt0 is zero"):
        call(vectors, dt0=0)


def test_registering_again_wraps_once_and_leaves_other_versions_alone():
    tn.fstat.register_with_pyfstat()
    assert host.init_transient_fstat_map_features.__wrapped__.__module__ == host.__name__
    assert not hasattr(host.init_transient_fstat_map_features.__wrapped__, "__wrapped__")
    assert host.init_transient_fstat_map_features("lal")[0]["lal"]
    with pytest.raises(ValueError, match="Unknown"):
        host.init_transient_fstat_map_features("tenrue")
    with pytest.raises(tn.DeviceError, match="registered for the CPU"):
        host.init_transient_fstat_map_features("tenure", "H100")
    with pytest.raises(tn.DeviceError, match="no device 'tpu'"):
        tn.fstat.register_with_pyfstat("tpu")
