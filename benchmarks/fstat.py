"""Transient F-statistic maps beside lalpulsar's, alone and inside PyFstat, on one thread.

python -m benchmarks.fstat [maps] [exp] [pyfstat] [pyfstat-exp] [file] [year]

The parts named exp take lalpulsar tens of seconds for one map, so it runs only once in each.
"""

import itertools
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.harness import ONE_THREAD, WARM_MALLOC, best_times, machine, print_table, restart_with

if __name__ == "__main__":
    restart_with(ONE_THREAD | WARM_MALLOC | {"TQDM_DISABLE": "1"})

import lalpulsar
import numpy as np

import tenure as tn
from tests.fstat import peer
from tests.fstat.oracle import START, T, simulate

BINS, YEAR, DAY = 1500, 17_520, 86_400
HEADER = ("case", "lalpulsar", "Tenure", "ratio")


def once(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def row(case, theirs, ours):
    def in_units(seconds):
        scale, unit = next(pair for pair in ((1, "s"), (1e3, "ms"), (1e6, "µs")) if seconds * pair[0] >= 1)
        return f"{seconds * scale:.3g} {unit}"

    return case, in_units(theirs), in_units(ours), f"{theirs / ours:.{2 if theirs < 2 * ours else 0}f}"


def lal_map(atoms, windows, bayes):
    result = lalpulsar.ComputeTransientFstatMap(atoms, windows, False)
    if bayes:
        lalpulsar.ComputeTransientBstat(windows, result)
        lalpulsar.FindModeOfPDF1D(lalpulsar.ComputeTransientPosterior_t0(windows, result))
        lalpulsar.FindModeOfPDF1D(lalpulsar.ComputeTransientPosterior_tau(windows, result))
    return result


def compare_maps(case, window, bins, *, bayes=False, slow=False, **changes):
    """Both start from lalpulsar's atoms and return a new map. Tenure plans its arena in every call."""
    atoms = peer.lal_atoms(simulate(bins))
    grid = {"t0": START, "t0_band": (bins - 2) * T, "tau": 2 * T, "tau_band": (bins - 2) * T} | changes
    theirs = partial(lal_map, atoms, peer.window_range(window, **grid), bayes)
    ours = partial(tn.fstat.transient_map, atoms, window, bayes=bayes, **grid)
    if slow:
        return row(case, once(theirs), best_times({"ours": ours})["ours"])
    return row(case, *best_times({"theirs": theirs, "ours": ours}, seconds=0.5).values())


def maps():
    yield compare_maps("rect, full grid, 1,500 bins", "rect", BINS)
    yield compare_maps("the same with Bayes factor and posteriors", "rect", BINS, bayes=True)
    yield compare_maps("rect, steps of 1.5 bins", "rect", BINS, dt0=2700, dtau=2700, t0_band=1490 * T)
    yield compare_maps("rect, one day of starts, 17,520 bins", "rect", YEAR, t0_band=DAY)


def exp():
    yield compare_maps("exp, one day of starts, 1,500 bins", "exp", BINS, t0_band=DAY)
    yield compare_maps("exp, full grid, 1,500 bins", "exp", BINS, slow=True)


def grid_searches(window, *, slow=False, **options):
    """All of `run()`, which computes each template's atoms too, divided by the number of templates."""
    times = []
    with tempfile.TemporaryDirectory() as folder:
        sfts = peer.write_sfts(folder, BINS, first=500, length=500, h0=1e-24)
        tn.fstat.register_with_pyfstat()
        for version, templates in (("lal", 1 if slow else 5), ("tenure", 20)):
            frequencies = [30.0, 30 + (templates - 0.5) * 1e-7, 1e-7] if templates > 1 else [30.0]
            search = peer.grid_search(sfts, folder, version, BINS, frequencies, window, **options)
            run = partial(search.run, return_data=True)
            best = min(once(run) for _ in range(1 if templates == 1 else 3))
            times.append(best / len(search.input_data))
    return row(", ".join([f"grid search per template, {window}", *options]), *times)


def mcmc():
    """The same seeded chain with each, taking turns. Then the map call alone, which is all that differs."""
    best = {}
    with tempfile.TemporaryDirectory() as folder:
        sfts = peer.write_sfts(folder, BINS, first=500, length=500, h0=1e-24)
        for turn, version in itertools.product(range(8), ("lal", "tenure")):
            search = peer.mcmc_search(sfts, Path(folder, str(turn)), version, BINS, steps=5, walkers=20)
            np.random.seed(0)
            options = dict.fromkeys(("plot_walkers", "save_pickle", "export_samples", "save_loudest"), False)
            best[version] = min(best.get(version, np.inf), once(partial(search.run, **options)))
    yield row("MCMC search of 200 steps, rect", *best.values())

    backends, atoms = (
        peer.import_pyfstat().tcw_fstat_map_funcs.fstatmap_versions,
        peer.lal_atoms(simulate(BINS)),
    )
    windows = peer.window_range("rect", t0=START + 500 * T, t0_band=0, tau=500 * T, tau_band=0)
    calls = {version: partial(backends[version], atoms, windows, False) for version in best}
    yield row("the map call of one such step", *best_times(calls).values())


def map_file():
    """The same map, written by PyFstat's method and by the one that overrides it."""
    tn.fstat.register_with_pyfstat()
    host = peer.import_pyfstat().tcw_fstat_map_funcs
    windows = peer.window_range("rect", t0=START, t0_band=499 * T, tau=2 * T, tau_band=499 * T)
    result = host.fstatmap_versions["tenure"](peer.lal_atoms(simulate(BINS)), windows)
    with tempfile.TemporaryDirectory() as folder:
        writers = {"theirs": host.pyTransientFstatMap, "ours": type(result)}
        calls = {
            name: partial(kind.write_F_mn_to_file, result, Path(folder, name), windows)
            for name, kind in writers.items()
        }
        yield row("writing a map of 500 by 500 for PyFstat", *best_times(calls).values())


def pyfstat():
    yield grid_searches("rect")
    yield grid_searches("rect", BtSG=True)
    yield grid_searches("rect", BSGL=True)
    yield from mcmc()


def pyfstat_exp():
    yield grid_searches("exp", slow=True)


def year():
    atoms = simulate(YEAR)
    for window in ("rect", "exp"):
        with tn.device("cpu:1") as pool:
            search = tn.fstat.TransientSearch(atoms, window, bayes=True, keep_map=False, device=pool)
            yield window, f"{once(partial(search, atoms)):.2f} s", f"{pool.stats().peak / 1e6:.1f} MB"


PARTS = {"maps": maps, "exp": exp, "pyfstat": pyfstat, "pyfstat-exp": pyfstat_exp, "file": map_file}


def main(parts):
    if unknown := set(parts) - {*PARTS, "year"}:
        sys.exit(f"unknown parts {sorted(unknown)}\n\n{__doc__}")
    print(f"{machine()}, lalpulsar {lalpulsar.__version__}")
    print_table(HEADER, (line for name in parts if name in PARTS for line in PARTS[name]()))
    if "year" in parts:
        print_table(("a year, with Bayes factor, without the map", "time", "arena"), year())


if __name__ == "__main__":
    main(sys.argv[1:] or [*PARTS, "year"])
