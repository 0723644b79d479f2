"""The blocks of ONNX models, proved by running the models in their arenas."""

import sys

import numpy as np
import pytest

import tenure as tn
from tests import fuzzing
from tests.models.onnx_models import LIGHT, execute, onnx, parse, session, tangle

pytestmark = pytest.mark.xdist_group("onnx")  # Its tests share one child process.

NINE = [
    *("bvlc_alexnet", "densenet121", "inception_v1", "inception_v2", "resnet50"),
    *("shufflenet", "squeezenet", "vgg19", "zfnet512"),
]
BOUNDS = {"densenet121": (8429568, 7225344), "resnet50": (9633792, 7225344), "squeezenet": (6308352, 3928576)}

CONTROL_FLOW = """
g (float[3,4] x, bool go) => (float[3,4] y, float[5,3,4] history, float[4,3] sums)
<int64 five = {5}, bool yes = {1}, float[4] zero = {0, 0, 0, 0}> {
    a = Sin(x)
    b = Cos(x)
    c = Neg(x)
    d = Exp(x)
    e = Softmax(x)
    f = Softmax(e)
    chosen = If(go) <
        then_branch = outer () => (float[3,4] r) {
            r = If(go) <
                then_branch = inner () => (float[3,4] s) { s = Mul(a, f) },
                else_branch = other () => (float[3,4] t) { t = Neg(f) }>
        },
        else_branch = plain () => (float[3,4] u) { u = Identity(b) }>
    y, history = Loop(five, yes, chosen) <
        body = round (int64 i, bool more, float[3,4] v) => (bool again, float[3,4] w, float[3,4] seen) {
            again = Identity(more)
            w = Add(v, c)
            seen = Sin(w)
        }>
    total, sums = Scan(zero, y) <num_scan_inputs = 1, scan_output_axes = [1],
        body = row (float[4] sum, float[4] item) => (float[4] next, float[4] shown) {
            next = Add(sum, item)
            scale = ReduceSum<keepdims = 0>(d)
            shown = Mul(next, scale)
        }>
}"""


@pytest.fixture
def saved(tmp_path):
    def save(model, **options):
        onnx.save(parse(model) if isinstance(model, str) else model, tmp_path / "model.onnx", **options)
        return tmp_path / "model.onnx"

    return save


@pytest.fixture
def read(saved):
    return lambda model, **options: {block.id: block for block in tn.read_blocks(saved(model), **options)}


@pytest.fixture
def sizes(read):
    return lambda model, **options: {name: block.size for name, block in read(model, **options).items()}


@pytest.fixture(scope="session")
def minilm():
    hub = pytest.importorskip("huggingface_hub")
    try:
        return hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except hub.errors.LocalEntryNotFoundError:
        pytest.skip("the Hugging Face hub cannot be reached")


def assert_runs_in_its_arena(path, feeds, **options):
    model = onnx.load(path)
    plan = tn.plan(tn.read_blocks(path, **options))
    for ours, theirs in zip(execute(model, plan, feeds), session(model).run(None, feeds), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)
    return plan


def normal(*shape):
    return np.random.default_rng(len(shape)).standard_normal(shape, np.float32)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("name", NINE)
def test_the_graphs_of_the_onnx_package_plan_to_proved_optimality(name, in_place):
    plan = tn.plan(tn.read_blocks(LIGHT / f"light_{name}.onnx", in_place=in_place))
    assert plan.optimal
    if name in BOUNDS:
        assert plan.size == plan.lower_bound == BOUNDS[name][in_place]


def test_minilm_plans_to_proved_optimality_and_runs(minilm):
    ids = np.random.default_rng(0).integers(30000, size=(1, 128))
    feeds = {"input_ids": ids, "attention_mask": (ids > 3000).astype(np.int64), "token_type_ids": ids % 2}
    dims = {"batch_size": 1, "sequence_length": 128}
    assert tn.plan(tn.read_blocks(minilm, dims=dims)).optimal
    assert assert_runs_in_its_arena(minilm, feeds, dims=dims, in_place=True).optimal


@pytest.mark.parametrize("in_place", [False, True])
def test_a_cnn_runs_in_its_arena(in_place, saved):
    model, generator = onnx.load(LIGHT / "light_squeezenet.onnx"), np.random.default_rng(0)
    graph = model.graph
    # Its weights are all equal, which would hide a wrong activation.
    shapes = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape = shapes[node.input[0]]
        weights = generator.standard_normal(shape) / np.sqrt(shape[1:].prod())
        graph.initializer.append(onnx.numpy_helper.from_array(weights.astype(np.float32), node.output[0]))
        graph.node.remove(node)
    model.ir_version = 4
    (name,) = [info.name for info in graph.input if info.name not in shapes]
    assert_runs_in_its_arena(saved(model), {name: normal(1, 3, 224, 224)}, in_place=in_place)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("go", [False, True])
def test_control_flow_runs_in_its_arena(go, in_place, saved):
    assert_runs_in_its_arena(saved(CONTROL_FLOW), {"x": normal(3, 4), "go": np.array(go)}, in_place=in_place)


@fuzzing.seeds(10, 100)
def test_random_graphs_run_in_place(seed, saved):
    plan = assert_runs_in_its_arena(saved(tangle(seed)), {"x": normal(4, 4), "row": normal(4)}, in_place=True)
    assert any(block.alias_of for block in plan.blocks)


def test_a_captured_tensor_lives_until_the_node_whose_body_reads_it(read):
    blocks = read(CONTROL_FLOW)
    assert {name: blocks[name].upper for name in "abcdef"} == {"a": 7, "b": 7, "c": 8, "d": 9, "e": 6, "f": 7}


def test_optional_and_unused_values(read):
    blocks = read("""g (float[2,4] x, float[1] idle) => (float[2,4] early, float[2,4] y)
        <float[4] scale = {1, 1, 1, 1}, float top = {6}> {
        early = Clip(x, "", top)
        n, "", deviation = LayerNormalization(x, scale)
        y, mask = Dropout(n)
    }""")
    assert {name: (block.lower, block.upper, block.size) for name, block in blocks.items()} == {
        "x": (0, 2, 32),
        "idle": (0, 1, 4),
        "early": (0, 3, 32),
        "n": (1, 3, 32),
        "deviation": (1, 2, 8),
        "y": (2, 3, 32),
        "mask": (2, 3, 8),
    }


def test_constants_stay_out_but_random_numbers_do_not(sizes):
    assert sizes("""g (float[3] x, float[3] default) => (float[3] y, float[3] fixed)
        <float[3] default = {1, 2, 3}> {
        shape = Constant<value_ints = [3]>()
        zeros = ConstantOfShape(shape)
        fixed = Add(zeros, default)
        noise = RandomNormalLike(fixed)
        y = Sum(x, noise, fixed)
    }""") == {"x": 12, "noise": 12, "y": 12}


@pytest.mark.parametrize(
    ("element", "size", "alignment"),
    [
        *[("INT4", 3, 1), ("UINT4", 3, 1), ("FLOAT4E2M1", 3, 1), ("INT8", 5, 1), ("FLOAT8E4M3FN", 5, 1)],
        *[("BOOL", 5, 1), ("BFLOAT16", 10, 2), ("FLOAT", 20, 4), ("INT64", 40, 8), ("DOUBLE", 40, 8)],
    ],
)
def test_each_type_has_its_size_and_alignment(element, size, alignment, read):
    code = onnx.TensorProto.DataType.Value(element)
    block = read(parse(f"g (float[5] x) => (float[5] y) {{ q = Cast<to={code}>(x) y = Cast<to=1>(q) }}", 23))[
        "q"
    ]
    assert (block.size, block.alignment) == (size, alignment)


def test_shapes_that_the_graph_computes(sizes):
    found = sizes(
        """g (float[batch,6] x) => (int64[?] steps, int64[?,?] where, float[?,?] tiled)
        <int64 zero = {0}, int64 one = {1}, int64[1] two = {2}> {
        rows = Shape<end = 1>(x)
        steps = Range(zero, rows, one)
        where = NonZero(steps)
        repeats = Concat<axis = 0>(rows, two)
        tiled = Tile(x, repeats)
    }""",
        dims={"batch": np.int64(5)},
    )
    assert (found["steps"], found["where"], found["tiled"]) == (5 * 8, 4 * 8, 25 * 12 * 4)


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (7, "y = Upsample<scales = [1.0, 1.0, 1.3, 2.3]>(x)"),
        *[(10, "y = Resize(x, shrink)"), (11, "y = Resize(x, none, shrink)")],
        (19, 'y = Resize<axes = [3, 2]>(x, "", two)'),
        (11, "s = Shape(x) y = Resize(x, none, none, s)"),
        (
            12,
            "y, at = MaxPool<kernel_shape = [2, 3], strides = [4, 2], pads = [1, 1, 1, 1], ceil_mode = 1>(x)",
        ),
        (19, "y = AveragePool<kernel_shape = [1, 3], strides = [5, 2], ceil_mode = 1>(x)"),
        (21, 'm = ReduceMax(x) y = Einsum<equation = "abcd,abcd->dca">(m, x)'),
        (21, 'm = ReduceMax(x) y = Einsum<equation = "a...d, a...d -> d...">(m, x)'),
        (21, 'y = ConvTranspose<strides = [2, 2], auto_pad = "SAME_UPPER", output_padding = [1, 0]>(x, x)'),
        (21, "r = Range(start, limit, delta) m = ReduceMax(x) y = Add(r, m)"),
        (21, "y = Slice(x, last, most, last, last)"),
        *[(21, "y = Compress(x, picks)"), (21, "y = Compress<axis = -1>(x, picks)")],
        (11, "s = ReduceMax<axes = [0, 1, 2], keepdims = 0>(x) y = LayerNormalization(x, s, s)"),
        (
            21,
            """q = QuantizeLinear(x, scale, zero)
               s = com.microsoft.QLinearSigmoid(q, scale, zero, scale, zero)
               c = com.microsoft.QLinearConcat<axis = 1>(scale, zero, q, scale, zero, s, scale, zero)
               p = com.microsoft.QLinearGlobalAveragePool(c, scale, zero, scale, zero)
               y = DequantizeLinear(p, scale, zero)""",
        ),
    ],
    ids=lambda value: str(value)[:24],
)
def test_sizes_are_the_kernels_own_where_onnx_has_no_rule_or_a_wrong_one(opset, body, saved):
    weights = """float[4] shrink = {1, 1, 0.7, 0.9}, float[2] two = {0.7, 2}, float[0] none = {},
        int64[1] last = {-1}, int64[1] most = {9223372036854775807},
        bool[4] picks = {1, 0, 1, 1}, float scale = {0.1}, uint8 zero = {128},
        float start = {0.2}, float limit = {18.2}, float delta = {2}"""
    model = parse(f"g (float[1,1,10,10] x) => (float[] y) <{weights}> {{ {body} }}", opset)
    assert_runs_in_its_arena(saved(model), {"x": normal(1, 1, 10, 10)})


@pytest.mark.parametrize(
    ("first", "last"), [("Neg(x)", "Reshape(t400, flat)"), ("Shape(x)", "Reshape(x, t400)")]
)
def test_a_long_chain_of_small_tensors_may_lead_to_a_reshape(first, last, sizes):
    chain = " ".join(f"t{step + 1} = Abs(t{step})" for step in range(400))
    model = f"g (float[2,3] x) => (float[] y) <int64[1] flat = {{-1}}> {{ t0 = {first} {chain} y = {last} }}"
    assert sizes(model)["y"] == 24


def test_a_function_of_another_opset_is_followed_if_its_operators_are_the_same(sizes):
    model = """g (float[1,3,1] x) => (float[] y) { y = local.F(x) }
        <domain: "local", opset_import: ["": %d]> F (a) => (b) { b = %s }"""
    assert sizes(model % (13, "Concat<axis = 0>(a, a)"))["y"] == 24
    with pytest.raises(tn.InputError, match=r"no rule for local\.F"):
        sizes(model % (11, "Squeeze<axes = [0]>(a)"))


def test_a_condition_on_a_shape_picks_its_branch(sizes):
    model = """g (float[n] x) => (float[?] y) <int64 one = {1}> {
        size = Size(x)
        single = Equal(size, one)
        y = If(single) <then_branch = a () => (float[?] p) { p = Concat<axis = 0>(x, x, x) },
                        else_branch = b () => (float[?] q) { q = Neg(x) }>
    }"""
    assert [sizes(model, dims={"n": n})["y"] for n in (1, 2)] == [12, 8]


def test_functions_fused_operators_and_declared_shapes(sizes):
    assert sizes("""g (float[2,3] x) => (float[?,?] y) <float[1,1] twice, float[7,1] odd> {
            twice = local.Twice(x)
            fused = com.microsoft.FastGelu(twice)
            odd = local.Unheard(fused)
            y = Neg(odd)
        }
        <domain: "local", opset_import: ["": 21]>
        Twice (a) => (b) { b = Concat<axis = 0>(a, a) }
    """) == {"x": 24, "twice": 48, "fused": 48, "odd": 28, "y": 28}


def test_external_weights_need_not_exist(saved):
    model = parse("g (float[1,64] x) => (float[?,?] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(normal(64, 32), "w"))
    path = saved(model, save_as_external_data=True, location="weights.bin")
    path.with_name("weights.bin").unlink()
    assert [block.size for block in tn.read_blocks(path)] == [256, 128]


@pytest.mark.parametrize(
    ("body", "aliases"),
    [
        ("a = Sin(x) b = Cos(a) y = Add(x, b)", {"b": "a", "y": "a"}),
        ("a = Identity(x) y = Neg(a)", {"a": "x"}),
        ("a = Sin(x) b = Cos(a) y = MatMul(a, b)", {}),
        ("a = Sin(x) v = Flatten(a) b = Cos(a) y = MatMul(v, b)", {"v": "a"}),
        ("y = Sin(x) v = Identity(y) b = Cos(v)", {"v": "y"}),
        ("a = Sin(x) y = Identity(a) b = Cos(a)", {"y": "a"}),
        ("a = ReduceMax(x) y = Add(a, x)", {}),
        ("a = Sin(x) y = Sum(x, x, a)", {}),
        ("a = Sin(x) y = Transpose(a)", {}),
    ],
)
def test_in_place_spares_inputs_outputs_and_values_still_needed(body, aliases, read):
    model = f"g (float[2,2] x) => (float[2,2] y) {{ {body} }}"
    assert {name: b.alias_of for name, b in read(model, in_place=True).items() if b.alias_of} == aliases
    assert not any(block.alias_of for block in read(model).values())


def test_unknown_dimensions_list_the_flags_to_give(saved, cli):
    path = saved("g (float[batch,?] x, float[batch,length] z) => (float[?,?] y) { y = MatMul(x, z) }")
    done = cli("plan", path, "--dim", "length=2")
    assert done.returncode == 2
    assert "give --dim batch=N --dim x:1=N " in done.stderr
    assert cli("plan", path, "--dim", "length=2", "--dim", "batch=3", "--dim", "x:1=3").returncode == 0
    with pytest.raises(
        tn.InputError, match=r"no dimension 'bach' \(its inputs have 'batch', 'x:1', 'length'\)"
    ):
        tn.read_blocks(path, dims={"bach": 1})
    with pytest.raises(tn.InputError, match="'batch' must be at least 0"):
        tn.read_blocks(path, dims={"batch": -1})
    with pytest.raises(tn.InputError, match=r"MatMul.* not valid on inputs of shape \(3, 4\), \(3, 2\)"):
        tn.read_blocks(path, dims={"batch": 3, "x:1": 4, "length": 2})


def test_a_data_dependent_shape_can_be_given_a_limit(sizes):
    model = "g (float[9] x) => (int64[1,found] y) { [finder] y = NonZero(x) }"
    with pytest.raises(
        tn.InputError, match=r"node 'finder' \(NonZero\), has a data-dependent.*--dim found=N"
    ):
        sizes(model)
    assert sizes(model, dims={"found": 9})["y"] == 72


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("a = NonZero(x) y = Cast<to = 1>(a)", "NonZero node that makes 'a', has a data-dependent shape"),
        ("s = Cast<to = 7>(x) y = ConstantOfShape(s)", "ConstantOfShape.* data-dependent"),
        (
            """y = If(go) <then_branch = a () => (float[?] p) { p = Concat<axis = 0>(x, x) },
                           else_branch = b () => (float[?] q) { q = Neg(x) }>""",
            "If.* data-dependent",
        ),
        (
            """y = Loop(n, "", x) <body = b (int64 i, bool c, float[?] v) => (bool d, float[?] w) {
                   d = Identity(c) w = Concat<axis = 0>(v, v) }>""",
            "Loop.* data-dependent",
        ),
        (
            "y = Loop(n, go) <body = b (int64 i, bool c) => (bool d, float[2] w) { d = Not(c) w = Neg(x) }>",
            "Loop.* data-dependent",
        ),
        ("y = local.Unheard(x)", "no rule for local.Unheard"),
        ("s = SequenceConstruct(x) y = Neg(x)", "'s'.* has sequence type"),
        ("s = Cast<to = 8>(x) y = Neg(x)", "'s'.* holds strings"),
        ("y = Neg(a) a = Neg(x)", "reads 'a' before it is made"),
        ("y = Neg(ghost)", "reads 'ghost' but nothing makes it"),
        ("y = Neg(x) y = Neg(x)", "makes 'y', which exists already"),
    ],
    ids=lambda text: text[:24],
)
def test_nothing_is_guessed(body, cause, saved):
    with pytest.raises(tn.InputError, match=f"model.onnx: .*{cause}"):
        tn.read_blocks(saved(f"g (float[2] x, bool go) => (float[?] y) <int64 n = {{3}}> {{ {body} }}"))


def test_a_shape_in_an_external_file_is_not_read(saved):
    model = parse("g (float[4] x) => (float[?,?] y) { y = Reshape(x, shape) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array([2, 2]), "shape"))
    with pytest.raises(tn.InputError, match="depends on 'shape', which is stored in another file"):
        tn.read_blocks(saved(model, save_as_external_data=True, size_threshold=0))


def test_a_wrong_or_truncated_file_is_named_as_such(tmp_path):
    path, content = tmp_path / "model.onnx", parse("g (float[4] x) => (float[4] y) { y = Neg(x) }", 21)
    del content.opset_import[1:]
    whole = content.SerializeToString()
    causes = {whole[:length]: "truncated" for length in range(1, len(whole))}
    for content, cause in (causes | {b"": "empty", b"\x1c\0\0\0TFL3": "is a TFLite model"}).items():
        path.write_bytes(content)
        with pytest.raises(tn.InputError, match=f"model.onnx: not an ONNX model: .*{cause}"):
            tn.read_blocks(path)
    with path.open("wb") as file:
        file.truncate(1 << 31)
    with pytest.raises(tn.InputError, match="the limit for a model is 2 GiB"):
        tn.read_blocks(path)
    with pytest.raises(tn.InputError, match=r"absent.onnx: cannot read: No such file"):
        tn.read_blocks(tmp_path / "absent.onnx")
    with pytest.raises(tn.InputError, match=r"cannot read: .*embedded null"):
        tn.read_blocks("a\0.onnx")


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(tn.InputError, match=r"pip install 'tenure\[onnx\]'"):
        tn.read_blocks(LIGHT / "light_vgg19.onnx")


@fuzzing.rounds(200, 1000)
def test_any_bytes_give_blocks_or_an_input_error(tmp_path, rounds):
    seeds = [parse(CONTROL_FLOW).SerializeToString(), (LIGHT / "light_bvlc_alexnet.onnx").read_bytes()]
    generator, path, refused = np.random.default_rng(0), tmp_path / "model.onnx", 0
    for round in range(rounds):
        content = np.frombuffer(seeds[round % 2], np.uint8).copy()
        content[generator.integers(len(content))] = generator.choice([0, 1, 2, 7, 8, 97, 127, 255])
        path.write_bytes(content)
        try:
            tn.read_blocks(path, in_place=True)
        except tn.InputError as error:
            assert "\n" not in str(error)
            refused += 1
    assert 0.2 * rounds < refused < 0.98 * rounds
