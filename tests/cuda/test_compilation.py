"""The first layer: NVRTC compiles every kernel, which needs no driver."""

import re
import struct

import numpy as np
import pytest

import tenure as tn
from tenure.compiler import tracing
from tenure.compiler.ir.layout import Layout
from tenure.compiler.lowering.emitter import lower
from tenure.compiler.lowering.kernels import KERNELS
from tenure.compiler.lowering.program import Argument, leaves
from tenure.compiler.passes import optimize
from tenure.cuda import nvrtc, scalar, source, strided
from tests.cuda import functions

pytest.importorskip("cuda.bindings")

SMALL = ((3, 3), (3, 2))


def lowered(function, shapes, dtype, shared=()):
    dtype = np.dtype(dtype)
    graph = tracing.trace(function, shapes, (False,) * len(shapes), dtype, {}, ()).graph
    inputs = [
        Argument(dtype, Layout.row_major(shape), i in shared, packed=i not in shared)
        for i, shape in enumerate(shapes)
    ]
    outputs = [Argument(view.dtype, Layout.row_major(view.shape), packed=True) for view in graph.outputs]
    graph = optimize(graph)
    return graph, lower(graph, inputs + outputs, tiled=True, cell_bytes=dtype.itemsize)


def program_of(function, shapes, dtype):
    return lowered(function, shapes, dtype)[1]


def scalar_source_of(function, shapes, dtype, shared=(), rank=1):
    """For an H100, whose blocks can have 227 KiB of shared memory."""
    graph, program = lowered(function, shapes, dtype, shared)
    variant = source.Variant(rank, 0, (16,) * (len(program.arguments) - 1))
    return scalar.listing_of(graph, program, 227 << 10).text(variant)


def source_of(program, lanes=0, alignment=16):
    return source.generate(program, source.Variant(1, lanes, (alignment,) * (len(program.arguments) - 1)))


def stack_bytes(text, target):
    """The local memory of each thread, as ptxas reports it."""
    cubin, log = nvrtc.compile(text, target, ["--ptxas-options=--verbose"])
    assert cubin.startswith(b"\x7fELF") and f"'{target}'" in log and "warning" not in log, log
    return max(map(int, re.findall(r"(\d+) bytes stack frame", log)))


def test_the_groups_hold_every_operation():
    programs = [program_of(group, SMALL, "f8") for group in functions.GROUPS]
    assert {step.kernel for program in programs for step in leaves(program.body)} >= KERNELS.keys()


@pytest.mark.parametrize(("dtype", "target"), [("f4", "sm_90"), ("f8", "sm_80")])
@pytest.mark.parametrize("group", functions.GROUPS)
def test_small_programs_keep_their_scratch_in_registers(group, dtype, target):
    program = program_of(group, SMALL, dtype)
    assert source.fits_registers(program)
    # CUDA's own sine keeps the digits of a huge angle in 40 bytes.
    assert stack_bytes(source_of(program), target) <= (40 if group is functions.elementwise else 0)


@pytest.mark.parametrize(("dtype", "target", "rank"), [("f4", "sm_90", 1), ("f8", "sm_75", 2)])
@pytest.mark.parametrize("group", [functions.elementwise, functions.solvers, functions.control])
def test_kernels_from_the_scalar_graph_need_no_local_memory(group, dtype, target, rank):
    assert stack_bytes(scalar_source_of(group, SMALL, dtype, rank=rank), target) == 0


@pytest.mark.parametrize("n", [12, pytest.param(8, marks=pytest.mark.fuzz)])
@pytest.mark.parametrize("dtype", ["f4", pytest.param("f8", marks=pytest.mark.fuzz)])
@pytest.mark.parametrize("shared", [range(3, 7), pytest.param((), marks=pytest.mark.fuzz)])
def test_the_kalman_step_keeps_its_scratch_out_of_global_memory(n, dtype, shared):
    """Such a kernel has no arena, and local memory is global memory too."""
    shapes = ((n,), (n, n), (4,), (n, n), (n, n), (4, n), (4, 4))
    assert stack_bytes(scalar_source_of(functions.kalman, shapes, dtype, shared), "sm_90") == 0


def test_known_zeros_cost_nothing():
    def multiply_adds(a):
        return scalar_source_of(lambda x: a @ x, ((6,),), "f4").count("fma")

    assert (multiply_adds(np.full((6, 6), 0.5)), multiply_adds(np.eye(6) / 2)) == (36, 6)


def machine_code(text, *options):
    cubin = nvrtc.compile(text, "sm_90", options).cubin
    (table,), (count, names) = struct.unpack_from("Q", cubin, 40), struct.unpack_from("2H", cubin, 60)
    sections = [struct.unpack_from("I20x2Q", cubin, table + 64 * index) for index in range(count)]
    (code,) = (
        cubin[start : start + size]
        for name, start, size in sections
        if cubin.startswith(b".text.", sections[names][1] + name)
    )
    return code


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_sums_and_products_are_fused_only_within_a_step(dtype):
    def is_contracted(text):
        return machine_code(text) != machine_code(text, "--fmad=false")

    def formulas(a, b):
        return a * a - b * b, a * b + 1, (a[::-1] * b).sum(), a.prod() - b.prod()

    shapes = (3,), (3,)
    assert not is_contracted(scalar_source_of(formulas, shapes, dtype))
    assert not is_contracted(source_of(program_of(formulas, shapes, dtype)))
    assert is_contracted(source_of(program_of(lambda a, b: a @ b, shapes, dtype)))


@pytest.mark.parametrize(
    ("shape", "alignment", "width"),
    [((8,), 16, 4), ((8,), 8, 2), ((8,), 4, 1), ((3,), 16, 2), ((), 16, 1), ((8,), source.BY_VALUE, 1)],
)
def test_loads_are_as_wide_as_their_alignment_allows(shape, alignment, width):
    assert f"load<{width}>" in source_of(
        program_of(np.negative, (shape,), "f4"), lanes=1, alignment=alignment
    )


@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
def test_a_large_program_compiles_for_an_arena(target):
    program = program_of(lambda a: np.tanh(a @ a).sum(0), ((33, 33),), "f8")
    assert stack_bytes(source_of(program, lanes=32), target) == 0


def test_large_or_long_programs_go_to_an_arena():
    def long(a):
        for _ in range(200):
            a = a @ a
        return a

    assert not source.fits_registers(program_of(np.linalg.inv, ((32, 32),), "f4"))
    assert not source.fits_registers(program_of(long, ((4, 4),), "f4"))


def test_a_captured_value_is_not_part_of_the_source():
    first, second = (source_of(program_of(lambda x, k=k: x * k, ((3,),), "f8")) for k in (0.3, 0.7))
    assert first == second
    first, second = (scalar_source_of(lambda x, k=k: x * k, ((3,),), "f8") for k in (0.3, 0.7))
    assert first == second


@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
def test_the_copy_kernel_compiles(target):
    assert stack_bytes(strided.SOURCE, target) == 0


def test_a_gpu_gets_the_newest_target_that_it_can_run():
    assert [nvrtc.architecture(capability) for capability in (80, 85, 90)] == ["sm_80", "sm_80", "sm_90"]
    with pytest.raises(tn.DeviceError, match=r"capability 6\.1; use a newer GPU"):
        nvrtc.architecture(61)
    with pytest.raises(tn.DeviceError, match="upgrade nvidia-cuda-nvrtc"):
        nvrtc.architecture(990)


def test_an_older_nvrtc_that_another_library_loaded(monkeypatch):
    monkeypatch.setattr(nvrtc, "_compile", lambda source, options: options)
    assert "--no-cache" in nvrtc.compile("", "sm_80")
    monkeypatch.setattr(nvrtc, "version", lambda: (12, 8))
    assert "--no-cache" not in nvrtc.compile("", "sm_80")
    monkeypatch.setattr(nvrtc, "version", lambda: (11, 8))
    with pytest.raises(tn.DeviceError, match=r"loaded NVRTC 11\.8, which is too old"):
        nvrtc.compile("", "sm_80")


def test_compiling_after_the_main_thread_has_ended(python):
    script = """
        import atexit
        from tenure.cuda import nvrtc
        atexit.register(lambda: print(nvrtc.compile("", "sm_80").cubin[1:4].decode()))
    """
    assert python(script) == "ELF"


def test_a_failed_compilation_gives_the_log():
    with pytest.raises(tn.DeviceError, match=r'(?s)NVRTC_ERROR_COMPILATION.*"missing" is undefined'):
        nvrtc.compile("__global__ void f() { missing(); }", "sm_80")
