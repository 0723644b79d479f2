"""Generated code, the interpreter and NumPy agree on random functions, however their operands lie."""

import json
import math
import platform

import numpy as np
import pytest

import tenure as tn
from tenure import cpu
from tenure.compiler.host import generated
from tenure.compiler.host.llvm.targets import TARGETS
from tests.compiler.engines.arrays import Scattered, assert_same_bits
from tests.compiler.engines.programs import draw, random_program
from tests.compiler.kernels.instruction_sets import engines_fuse_alike

pytest.importorskip("llvmlite")

SMALL = (1, 2, 2, 3, 3, 3, 4, 4, 5)
WITH_CALLS = (*SMALL, 6, 8, 8, 10, 10)  # An 8 by 8 SVD and a 10 by 10 product stay calls of kernels.
BATCHES = [(n + more,) for n in (2, 4, 8, 16, 32, 64, 128) for more in (-1, 0, 1)]
BATCHES += [(), (3, 5), (2, 64), (3, 33), (35, 2), (2, 3, 17), (2, 1, 70)]
STORED = ("f2", "f4", "i1", "i2", "i4", "i8", "u1", "u8")
HARMS = ("nan", "inf", "huge", "tiny", "zero", "negated")


def seeds(quick, long):
    """Each quick test is one seed, so that a failure can be run again alone."""
    starts = range(quick, long, 50)
    return [
        *(pytest.param([seed], id=str(seed)) for seed in range(quick)),
        *(pytest.param(range(x, x + 50), id=f"from{x}", marks=pytest.mark.fuzz) for x in starts),
    ]


class Case:
    """A function and a batch for it. `whole` has the inputs in plain arrays, with one batch axis."""

    def __init__(self, seed, sizes):
        rng = self.rng = np.random.default_rng(seed)
        self.program, self.batch = random_program(rng, sizes), BATCHES[rng.integers(len(BATCHES))]
        self.dtype, self.count = np.dtype(rng.choice(["f4", "f8"])), math.prod(self.batch)
        print(f"seed {seed}: {self.dtype} {self.batch} {self.program.shapes}\n{self.program.source}")
        self.given, self.whole = [], []
        self.harms = {harm: np.zeros(self.batch, bool) for harm in HARMS}
        varying = rng.choice(list(self.program.shapes))
        for name, core in self.program.shapes.items():
            batch = self.batch
            if name != varying and rng.random() < 0.35:
                batch = tuple(n if rng.random() < 0.25 else 1 for n in batch)
            values = self._values(name, batch, core)
            self.given.append(values)
            whole = np.broadcast_to(values, self.batch + core).reshape(self.count, *core)
            self.whole.append(whole.astype(bool if name == "mask" else self.dtype, order="C"))
        self.engines = {
            engine: tn.compile(self.program.signature, dtype=self.dtype, engine=engine)(self.program.function)
            for engine in ("generated", "interpreted")
        }

    def _values(self, name, batch, core):
        rng, values = self.rng, np.asarray(draw(self.rng, name, batch + core))
        if name == "mask":
            return values
        if rng.random() < 0.25:
            stored = np.dtype(rng.choice(STORED))
            return np.asarray(abs(values) if stored.kind == "u" else values).astype(stored)
        values, limits = values.astype(self.dtype), np.finfo(self.dtype)
        numbers = {"nan": np.nan, "inf": rng.choice([-1, 1]) * np.inf, "huge": limits.max / 4}
        share, harmed = rng.choice([0, 0, 0.05, 0.3]), rng.random(batch)
        for index in np.argwhere(harmed < share):
            system, harm = values[(*index, ...)], rng.choice(HARMS)
            if harm in numbers:
                system[tuple(map(rng.integers, core))] = numbers[harm]
            else:
                system *= {"tiny": limits.tiny, "zero": 0, "negated": -1}[harm]
            here = np.zeros(batch, bool)
            here[tuple(index)] = True
            self.harms[harm] |= here
        return values

    def without(self, *harms):
        return ~np.any([self.harms[harm] for harm in harms], axis=0).ravel()

    def run_plainly(self, engine):
        """The results, and last `info`."""
        info = np.full(self.count, -7, np.int32)
        return [*self.engines[engine](*self.whole, info=info), info]

    def assert_close(self, actual, expected):
        tolerance = 1e-3 if self.dtype == np.float32 else 1e-10
        scale = 1 + np.max(np.abs(expected), where=np.isfinite(expected), initial=0)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale)


def check_against_numpy(case, results):
    for index in case.rng.permutation(np.flatnonzero(case.without(*HARMS)))[:6]:
        expected = case.program.function(
            *(x[index].astype(bool if x.dtype == bool else float) for x in case.whole)
        )
        for ours, theirs in zip(results, map(np.asarray, (*expected, 0)), strict=True):
            assert (ours.shape[1:], ours.dtype.kind) == (theirs.shape, theirs.dtype.kind)
            case.assert_close(ours[index].astype(float), theirs.astype(float))


def check_engines_agree(case, results, interpreted):
    for ours, theirs in zip(results, interpreted, strict=True):
        if case.program.is_exact and engines_fuse_alike():
            # A sum that underflows to -0 keeps that sign where the zero term after it is folded away.
            np.testing.assert_array_equal(ours, theirs)
            assert_same_bits(ours[case.without("tiny")], theirs[case.without("tiny")])
        # Huge and tiny numbers make a function ill conditioned, and then last bits decide.
        for index in np.flatnonzero(case.without("huge", "tiny")):
            case.assert_close(ours[index].astype(float), theirs[index].astype(float))


def check_layout_changes_no_bit(case, engine, expected):
    """Runs with shared, narrow and strided inputs, into strided outputs that may lie on the inputs."""
    rng, axes, plain = case.rng, len(case.batch), case.rng.random() < 0.3
    expected = [x.reshape(case.batch + x.shape[1:]) for x in expected]
    inputs = [Scattered(rng, x, axes, plain=plain) for x in case.given]
    free, outputs = list(inputs) if rng.random() < 0.6 else [], []
    for result in expected[:-1]:
        fits = [x for x in free if (x.array.shape, x.array.dtype) == (result.shape, result.dtype)]
        outputs.append(fits[-1] if fits else Scattered(rng, np.full_like(result, 77), axes, plain=plain))
        free = [x for x in free if x is not outputs[-1]]
    info = Scattered(rng, np.full_like(expected[-1], -7), axes)
    for name, x in zip([*case.program.shapes, *["out"] * len(outputs)], inputs + outputs, strict=True):
        print(
            engine,
            name,
            x.array.dtype,
            x.array.shape,
            x.array.strides,
            "in place" * (x in inputs and x in outputs),
        )
    arrays, out = [x.array for x in inputs], tuple(x.array for x in outputs)
    if rng.random() < 0.7:
        case.engines[engine](*arrays, out=out, info=info.array)
        assert_same_bits(info.array, expected[-1])
    elif expected[-1].any():
        with pytest.raises(tn.LinAlgError) as caught:
            case.engines[engine](*arrays, out=out)
        assert np.ravel(caught.value.indices).tolist() == np.argwhere(expected[-1]).ravel().tolist()
    else:
        case.engines[engine](*arrays, out=out)
    for ours, theirs in zip(out, expected, strict=False):
        assert_same_bits(ours, theirs)
    for x, values in zip(inputs, case.given, strict=True):
        if x not in outputs:
            assert_same_bits(x.array, values)
    assert all(x.gaps_are_untouched() for x in (*outputs, info))


def check_neighbours_change_no_bit(case, engine, expected):
    for count in (1, case.rng.integers(2, 70)):
        chosen, info = case.rng.integers(case.count, size=count), np.full(count, -7, np.int32)
        results = case.engines[engine](*(x[chosen] for x in case.whole), info=info)
        for ours, theirs in zip([*results, info], expected, strict=True):
            assert_same_bits(ours, theirs[chosen])


def check(case):
    results = {engine: case.run_plainly(engine) for engine in case.engines}
    check_engines_agree(case, *results.values())
    for engine, expected in results.items():
        check_against_numpy(case, expected)
        check_neighbours_change_no_bit(case, engine, expected)
        check_layout_changes_no_bit(case, engine, expected)


@pytest.mark.parametrize("chosen", seeds(90, 3000))
def test_random_functions(monkeypatch, chosen):
    for seed in chosen:
        monkeypatch.setattr(cpu, "ISA", cpu.SUPPORTED_ISAS[seed % len(cpu.SUPPORTED_ISAS)])
        check(Case(seed, WITH_CALLS))


class CallsKernelsError(Exception):
    """This CPU's kernels cannot serve a wider tile."""


@pytest.mark.skipif(cpu.ISA != "avx2", reason="needs AVX2 as the widest instruction set")
@pytest.mark.parametrize("chosen", seeds(6, 200))
def test_the_tiles_of_avx512_on_avx2(monkeypatch, chosen):
    """LLVM splits each vector of 64 bytes in two, so all but its choice of instructions is tested."""
    generate = generated._generate

    def with_wider_scratch(program, target):
        line, _, image = generate(program, target).partition(b"\n")
        lanes, scratch, cost, calls_kernels, *rest = json.loads(line)
        if calls_kernels:
            raise CallsKernelsError
        return json.dumps([lanes, 2 * scratch, cost, False, *rest]).encode() + b"\n" + image

    monkeypatch.setitem(TARGETS, "avx2", TARGETS["avx2"]._replace(vector_bytes=64, registers=32))
    monkeypatch.setattr(generated, "_generate", with_wider_scratch)
    checked = 0
    for seed in (10_000 + 5 * first + i for first in chosen for i in range(5)):
        try:
            check(Case(seed, SMALL))
            checked += 1
        except CallsKernelsError:
            continue
    assert checked


@pytest.mark.parametrize("name", ["avx512", "neon"])
@pytest.mark.parametrize("chosen", seeds(8, 100))
def test_other_targets_compile_and_link(monkeypatch, name, chosen):
    """The code is loaded, and never run."""
    monkeypatch.setitem(TARGETS, cpu.ISA if platform.machine() == "x86_64" else "neon", TARGETS[name])
    for seed in chosen:
        case = Case(20_000 + seed, WITH_CALLS)
        inputs = [Scattered(case.rng, x, len(case.batch)).array for x in case.given]
        assert case.engines["generated"].explain(*inputs).engine == "generated"
