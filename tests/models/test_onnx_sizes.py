"""The sizes of outputs, against ONNX Runtime's kernels, ONNX's examples and the file's word."""

import math
import warnings
from contextlib import suppress
from random import Random

import numpy as np
import pytest

import tenure as tn
from tests.models import onnx_kernels as cases
from tests.models.onnx_models import onnx, onnxruntime, parse, session

pytestmark = pytest.mark.xdist_group("onnx")

FAMILIES = [
    *((family, "com.microsoft", 17) for family in cases.CONTRIBUTED),
    (cases.withdrawn, "", 9),
    (cases.unofficial, "", 17),
    (cases.classical, "ai.onnx.ml", 17),
]

ATTENDING = """
step (float[1, new, 128] q, float[1, new, 64] k, float[1, new, 64] v, int32[1] last, %s,
      float[1, 2, past, 32] past_k, float[1, 2, past, 32] past_v)
  => (float[1, new, 128] y, float[1, 2, total, 32] present_k, float[1, 2, total, 32] present_v)
  <int64 one = {1}> {
    %s
    y, present_k, present_v = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(
        q, k, v, past_k, past_v, last, length)
}"""
FROM_THE_MASK = ("int64[1, total] mask", "s = Shape(mask) n = Gather(s, one) length = Cast<to = 6>(n)")


@pytest.fixture
def read(tmp_path):
    def blocks(model, **options):
        onnx.save(parse(model) if isinstance(model, str) else model, tmp_path / "model.onnx")
        return {block.id: block for block in tn.read_blocks(tmp_path / "model.onnx", **options)}

    return blocks


def output_sizes(model, read):
    blocks = read(model)
    return [blocks[output.name].size if output.name in blocks else None for output in model.graph.output]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.fuzz) for seed in range(1, 12))])
@pytest.mark.parametrize(("family", "domain", "opset"), FAMILIES, ids=[row[0].__name__ for row in FAMILIES])
def test_each_size_is_the_kernels_own(family, domain, opset, seed, read):
    for case in family(*Random(seed).sample(range(2, 8), 5)):
        model, feeds = cases.build(case, domain, opset)
        sizes = [array.nbytes for array in session(model).run(None, feeds)]
        if feeds:  # Otherwise the result is a constant, and has no block until something at run time uses it.
            assert output_sizes(model, read) == sizes, case
        else:
            model.graph.input.append(onnx.helper.make_tensor_value_info("go", onnx.TensorProto.BOOL, []))
            model.graph.node.append(onnx.helper.make_node("Where", ["go", "y0", "y0"], ["z"]))
            assert read(model)["z"].size == sizes[0], case
        if ":=" in case:
            # Now data decides what the model's own numbers did. That may be refused, but never guessed.
            with suppress(tn.InputError):
                assert output_sizes(cases.build(case.replace(":=", "="), domain, opset)[0], read) == sizes, (
                    case
                )


@pytest.mark.parametrize("case", cases.ON_A_GPU, ids=lambda case: case[:16])
def test_operators_without_a_cpu_kernel_have_the_shapes_of_their_schemas(case, read):
    model, feeds = cases.build(case, "com.microsoft")
    sizes = [math.prod(shape) * feeds["x0"].itemsize for shape in cases.ON_A_GPU[case]]
    assert output_sizes(model, read) == sizes


def test_every_operator_of_onnx_runtime_that_has_a_rule_has_a_case():
    from tenure.models.onnx import fused, kernels
    from tenure.models.onnx.model import operator_of

    models = [cases.build(case, domain) for family, domain, _ in FAMILIES for case in family(2, 3, 4, 5, 6)]
    run = {operator_of(model.graph.node[0]) for model, _ in models}
    unrun = {operator_of(cases.build(case, "com.microsoft")[0].graph.node[0]) for case in cases.ON_A_GPU}
    assert fused.OPERATORS | set(kernels.RULES) <= run | unrun
    known = onnxruntime.capi._pybind_state.get_all_opkernel_def()
    on_a_cpu = {f"{k.domain}.{k.op_name}" for k in known if k.provider == "CPUExecutionProvider"}
    assert unrun & on_a_cpu <= {"com.microsoft.SparseAttention"}  # Its caches must be bound to one buffer.


def test_an_operator_that_was_not_checked_gets_no_size(read):
    with pytest.raises(tn.InputError, match=r"no rule for com\.microsoft\.Unique"):
        read("g (float[4] x) => (float[] y) { y, at, counts = com.microsoft.Unique(x) }")


def test_the_examples_of_the_onnx_package_have_their_sizes(read):
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        examples = [example for example in collect_testcases(None) if "expanded" not in example.name]
    sized = 0
    for example in examples:
        model, (inputs, outputs) = example.model, example.data_sets[0]
        if not all(
            isinstance(a, np.ndarray | np.generic) and a.dtype.kind in "biuf" for a in [*inputs, *outputs]
        ):
            continue
        for info in model.graph.output:
            info.ClearField("type")
        for info, array in list(zip(model.graph.input, inputs, strict=True))[1:]:
            if array.ndim <= 1:
                model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), info.name))
        with suppress(tn.InputError):
            for size, array in zip(output_sizes(model, read), outputs, strict=True):
                assert size in (None, array.nbytes), example.name
            sized += 1
    assert sized > 900


@pytest.mark.parametrize(("past", "new", "total"), [(16, 1, 17), (0, 128, 128), (64, 1, 17)])
@pytest.mark.parametrize("length", [FROM_THE_MASK, ("int32 length", "")], ids=["mask", "data"])
def test_a_new_cache_holds_the_whole_sequence_and_the_old_cache(length, past, new, total, read):
    blocks = read(ATTENDING % length, dims={"past": past, "new": new, "total": total})
    assert blocks["present_k"].size == blocks["present_v"].size == 2 * max(past, total) * 32 * 4


def test_a_cache_whose_length_is_data_needs_a_limit(read):
    with pytest.raises(tn.InputError, match=r"'present_k'.* data-dependent shape.*--dim total=N"):
        read(ATTENDING % ("int32 length", ""), dims={"past": 16, "new": 1})


@pytest.mark.parametrize(
    ("declared", "sizes"),
    [
        ("float[8,3] a", (96, 96, 96)),
        ("float[8,open] a", (96, 96, 96)),
        ("float[n,3] a", (60, 60, 60)),
        ("float[24] b", (24, 96, 96)),
        ("double[2,3] b", (24, 48, 48)),
        ("float[1,3] a", (24, 24, 24)),
    ],
)
def test_no_size_is_below_what_the_file_declares(declared, sizes, read):
    model = f"g (float[2,3] x, float[n] z) => (float[] y) <{declared}> {{ a = Neg(x) b = Sin(a) y = Cos(b) }}"
    blocks = read(model, dims={"n": 5})
    assert tuple(blocks[name].size for name in "aby") == sizes


def test_a_stale_declaration_that_contradicts_a_later_node_only_enlarges_its_own_block(read):
    blocks = read("g (float[2,3] x) => (float[] y) <float[8,3] a> { a = Neg(x) y = Add(a, x) }")
    assert (blocks["a"].size, blocks["y"].size) == (96, 24)


def test_a_stale_declaration_does_not_hide_a_broadcast(read):
    model = "g (float[4,3] x, float[1,3] row) => (float[] y) <float[4,3] a> { a = Neg(row) y = Add(a, x) }"
    blocks = read(model, in_place=True)
    assert (blocks["a"].size, blocks["y"].alias_of) == (48, None)
