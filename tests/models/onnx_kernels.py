"""One-node models for the operators whose shapes ONNX's own rules do not give.

A case reads `Operator<attributes>(inputs) -> number of outputs`. An input such as `f[2,3]` is all ones, and
`f[2,3]=0` all zeros. `i32[2]:=4,5` is stored in the model, and `_` is omitted.
"""

import re

import numpy as np

from tests.models.onnx_models import onnx

TYPES = {"f": "float32", "h": "float16", "b": "bool", "u8": "uint8", "i8": "int8", "i16": "int16"}
TYPES |= {"i32": "int32", "i64": "int64"}
U8, I8 = "f[]; u8[]", "f[]; i8[]"  # A scale and a zero point.


def build(case, domain, opset=17):
    """The model, and the inputs to run it on."""
    call, arguments, count = re.fullmatch(r"(.*)\((.*)\)(?: -> (\d))?", " ".join(case.split())).groups()
    names, feeds, stored = [], {}, []
    for index, argument in enumerate(arguments.replace(" ", "").split(";")):
        names.append("" if argument == "_" else f"x{index}")
        if argument != "_":
            kind, shape, is_stored, values = re.fullmatch(r"(\w+)\[(.*)\](:?)=?(.*)", argument).groups()
            shape = [int(length) for length in shape.split(",") if length]
            array = np.resize(np.array((values or "1").split(","), float), shape).astype(TYPES[kind])
            if is_stored:
                stored.append(onnx.numpy_helper.from_array(array, names[-1]))
            else:
                feeds[names[-1]] = array
    node = onnx.parser.parse_node(f"y = {call}()")
    node.domain, node.input[:], node.output[:] = domain, names, [f"y{k}" for k in range(int(count or 1))]
    inputs = [
        onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in feeds.items()
    ]
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
    if node.op_type == "MultiHeadAttention":  # ONNX Runtime cannot tell the type of its scores.
        outputs[-1].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    opsets = {"": opset, "com.microsoft": 1, "ai.onnx.ml": 3}
    graph = onnx.helper.make_graph([node], "case", inputs, outputs, stored)
    imports = [onnx.helper.make_opsetid(*item) for item in opsets.items()]
    return onnx.helper.make_model(graph, ir_version=10, opset_imports=imports), feeds


def attention(b, s, t, p, n):
    """`b` sequences of `s` new tokens after `p` earlier ones, with `n` heads of 16 numbers."""
    h, total = 16 * n, p + s
    x, past = f"f[{b},{s},{h}]", f"f[{b},{n},{p},16]"
    for extra, inputs in {
        "": ") -> 1",
        ", unidirectional=1": f"; _; f[2,{b},{n},{p},16]) -> 2",
        ", scale=1.0": ") -> 2",
    }.items():
        yield f"Attention<num_heads={n}{extra}>(f[{b},{s},{t}]; f[{t},{3 * h}]; f[{3 * h}]{inputs}"
    yield f"Attention<num_heads={n}, qkv_hidden_sizes=[{h},{h},{2 * h}]>({x}; f[{h},{4 * h}]; f[{4 * h}])"
    for mask in (f"i32[{b},{total}]", f"i32[{b}]"):
        yield f"Attention<num_heads={n}>({x}; f[{h},{3 * h}]; f[{3 * h}]; {mask}; f[2,{b},{n},{p},16]) -> 2"
    quantised = f"QAttention<num_heads={n}>(u8[{b},{s},{t}]; u8[{t},{3 * h}]; f[{3 * h}]; f[]; f[]"
    yield from (
        f"{quantised})",
        f"{quantised}) -> 2",
        f"{quantised}; _; u8[]; u8[]; f[2,{b},{n},{p},16]) -> 2",
    )

    multi = f"MultiHeadAttention<num_heads={n}>"
    for outputs in (1, 3, 4):
        yield f"{multi}({x}; f[{b},{t},{h}]; f[{b},{t},{h}]) -> {outputs}"
        yield f"{multi}({x}; f[{b},{t},{h}]; f[{b},{t},{2 * h}]) -> {outputs}"
    yield f"{multi}({x}; f[{b},{n},{t},16]; f[{b},{n},{t},16])"
    for outputs in (3, 4):
        yield f"{multi}({x}; {x}; {x}; _; _; _; {past}; {past}) -> {outputs}"
        yield f"{multi}({x}; f[{b},{t},{h}]; f[{b},{t},{h}]; _; _; _; {past}; {past}) -> {outputs}"
    one, room = f"f[{b},1,{h}]", f"f[{b},{n},{p + t},16]"
    for beams in ("", f"; i32[{b},1,{p + t}]=0"):
        shared = f"{multi}({one}; {one}; {one}; _; _; _; {room}; {room}; i32[1]"
        yield from (f"{shared}={p}{beams}) -> 3", f"{shared}:={p}{beams}) -> 4")
    masked = f"DecoderMaskedMultiHeadAttention<num_heads={n}"
    yield f"""{masked}, past_present_share_buffer=1>(
        {one}; {one}; {one}; _; _; {room}; {room}; i32[1]={p}) -> 3"""
    yield f"{masked}>({one}; {room}; {room})"

    grouped, wide = f"GroupQueryAttention<num_heads={2 * n}, kv_num_heads={n}", f"f[1,{s},{2 * h}]"
    for operands in (f"{wide}; f[1,{s},{h}]; f[1,{s},{h}]", f"f[1,{s},{4 * h}]; _; _"):
        yield f"{grouped}>({operands}; _; _; i32[1]={s - 1}; i32[]:={s}) -> 3"
        for length, reached in ((p, total), (0, s), (total + t, total)):
            cache = f"f[1,{n},{length},16]"
            inputs = f"({operands}; {cache}; {cache}; i32[1]={reached - 1}; i32[]:={reached})"
            yield from (f"{grouped}>{inputs} -> 3", f"{grouped}, qk_output=1>{inputs} -> 4")
        for bits in (4, 8):
            cache = f"{'u8' if bits == 4 else 'i8'}[1,{n},{p},{2 * bits}]"
            yield f"""{grouped}, kv_cache_bit_width={bits}, k_quant_type="PER_TENSOR",
                v_quant_type="PER_TENSOR">({operands}; {cache}; {cache}; i32[1]={total - 1};
                i32[]:={total}; _; _; _; _; _; f[1]; f[1]) -> 3"""
        cache = f"f[1,{n},8,16]"
        yield f"""{grouped}, sliding_window_cache=1, local_window_size=8>(
            {operands}; {cache}; {cache}; i32[1]=19; i32[]:=20) -> 3"""

    tables = "f[32,8]; f[32,8]"
    for shape in (x, f"f[{b},{n},{s},16]"):
        yield f"RotaryEmbedding({shape}; i64[{b},{s}]; {tables})"
        yield f"MRotaryEmbedding<mrope_section=[2,3,3], num_heads={n}>({shape}; i64[3,{b},{s}]; {tables})"
    for queries, keys in ((n, n), (2 * n, n), (n, 2 * n)):
        yield f"""LinearAttention<q_num_heads={queries}, kv_num_heads={keys}, update_rule="linear">(
            f[{b},{s},{queries * t}]; f[{b},{s},{keys * t}]; f[{b},{s},{keys * p}]) -> 2"""
    yield f"LinearAttentionGate({x}; f[{h}]; f[{h}]; {x}) -> 2"
    yield f"""GatedDeltaNet(f[{s},{n},16]; f[{s},{n},16]; f[{s},{2 * n},32]; i32[3]=0,1,{s}; f[{s},{2 * n}]=0;
        f[{s},{2 * n}]; f[2,{2 * n},32,16]) -> 2"""
    for state in ("", f"; f[{n}]; f[{b},{n},{2 * (t - 1)}]"):
        yield f"CausalConvWithState<dilation=2>(f[{b},{n},{s}]; f[{n},1,{t}]{state}) -> 2"
    yield f"CausalConvWithState<channels_last=1>(f[{b},{s},{n}]; f[{n},1,{t}]) -> 2"
    yield f"VarlenCausalConvWithState(f[{s},{n}]; f[{n},1,{t}]; i32[3]=0,1,{s}; _; f[2,{n},{t - 1}]) -> 2"


def layers(b, s, t, p, n):
    """Normalisation, activations, embeddings and experts."""
    x, row = f"f[{b},{s},{t}]", f"f[{t}]"
    for name in ("Gelu", "FastGelu", "QuickGelu", "ScaledSiLU", "SampleOp", "Trilu"):
        yield f"{name}({x})"
    yield from (f"BiasGelu({x}; {row})", f"FastGelu({x}; {row})", f"GatedRMSNorm({x}; {row}; {x})")
    yield from (f"GatedAdd({x}; {x}; f[{b},{s},1])", f"BranchwiseRMSNorm({x}; {row})")
    yield from (
        f"HyperConnectionPreMix({x}; f[{b},{s}])",
        f"HyperConnectionPostMix({x}; f[{b},{t}]; f[{b},{s}])",
    )
    yield f"HyperConnectionPreMix<num_branches={s}>(f[{b},{s * t}]; f[{b},{s}])"
    yield f"EngramGate(f[{b},{s},{n},{t}]; f[{b},{s},{n},{t}]; {x}{f'; f[{n},{t}]' * 3}) -> 2"
    for name in ("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"):
        for outputs in (1, 4):
            yield from (f"{name}({x}; {skip}; {row}) -> {outputs}" for skip in (x, f"f[{s},{t}]"))
        yield f"{name}(h[{s},{t}]; h[{s},{t}]; h[{t}]) -> 4"
    ids, table = f"i32[{b},{s}]", f"[9,{t}]"
    for outputs in (2, 3):
        yield f"EmbedLayerNormalization({ids}; {ids}{f'; f{table}' * 3}; {row}; {row}; {ids}) -> {outputs}"
    yield f"EmbedLayerNormalization({ids}; _; f{table}; f{table}; _; {row}; {row}) -> 2"
    yield f"""QEmbedLayerNormalization({ids}; {ids}{f"; u8{table}" * 3}; u8[{t}]; u8[{t}]; {ids}
        {"; f[]" * 5}{"; u8[]" * 5}) -> 2"""
    for bits in (2, 4, 8):
        for indices in (f"i64[{b},{s}]", "i64[]"):
            yield f"""GatherBlockQuantized<bits={bits}, block_size=16>(
                u8[9,{2 * bits * t}]; {indices}; f[9,{t}])"""
    yield f"GatherBlockQuantized<block_size=16>(u8[9,{8 * t}]; i32[{s}]; h[9,{t}])"
    hashing = f"<max_ngram_size=3, n_head_per_ngram={n}, pad_id=0>"
    yield f"NGramHashMapping{hashing}(i64[{b},{s}]; i64[3]; i64[{2 * n}]=7) -> 2"
    yield f"VarlenNGramHashMapping{hashing}(i64[{s}]; i64[3]; i64[{2 * n}]=7; i32[3]=0,1,{s}) -> 2"
    yield f"NGramRepeatBlock<ngram_size=2>(i64[{b},{s}]; f[{b},{t}])"
    routes = f"f[{b},{s},32]; f[{b * s},{n}]"
    yield f'MoE<k=1, activation_type="relu">({routes}; f[{n},64,32]; _; f[{n},32,64])'
    yield f"""QMoE<k=1, activation_type="swiglu", swiglu_fusion=1, expert_weight_bits=4>(
        {routes}; u8[{n},128,16]; f[{n},128]; _; u8[{n},32,32]; f[{n},32])"""
    yield f"MoEGroupRouter<top_k=1, n_group=1, topk_group=1, group_topk=1>({x}; {row})"
    for direction, d in (("forward", 1), ("bidirectional", 2)):
        options = f'<hidden_size={n}, direction="{direction}">'
        yield f"""DynamicQuantizeLSTM{options}(f[{s},{b},{t}]; u8[{d},{t},{4 * n}]; u8[{d},{n},{4 * n}]
            {"; _" * 5}{f"; f[{d}]; u8[{d}]" * 2}) -> 3"""


def products(b, s, t, p, n):
    a = f"[{b},{s},{t}]"
    for left, right in (
        (a, f"[{t},{p}]"),
        (f"[{s},{t}]", f"[{b},{t},{p}]"),
        (a, f"[{t}]"),
        (f"[{t}]", f"[{t},{p}]"),
    ):
        yield from (f"FusedMatMul(f{left}; f{right})", f"TransposeMatMul(f{left}; f{right})")
        yield f"DynamicQuantizeMatMul(f{left}; u8{right}; {U8})"
        yield f"MatMulIntegerToFloat(u8{left}; u8{right}; f[]; f[])"
        yield f"MatMulInteger16(i16{left}; i16{right})"
    for name in ("FusedMatMul", "TransposeMatMul"):
        yield f"{name}<transA=1, transB=1>(f[{b},{t},{s}]; f[{p},{t}])"
    yield f"FusedMatMul<transBatchA=1, transBatchB=1>(f[{s},{b},{t}]; f[{t},{b},{p}])"
    yield f'FusedGemm<activation="Relu", transA=1, transB=1>(f[{t},{s}]; f[{p},{t}]; f[{p}])'
    yield from (f"QGemm<transB=1>(u8[{s},{t}]; {U8}; u8[{p},{t}]; {U8}{more})" for more in ("", f"; _; {U8}"))
    for left in (f"[{b},{s},32]", "[32]"):
        for kind in "fh":
            yield f"MatMulNBits<K=32, N={p}, bits=4, block_size=16>({kind}{left}; u8[{p},2,8]; {kind}[{p},2])"
        yield f"MatMulBnb4<K=32, N={p}, block_size=16, quant_type=1>(f{left}; u8[{16 * p}]; f[{2 * p}])"
    yield from (f'CDist<metric="euclidean">(f[{s},{t}]; f[{p},{t}])', f"Inverse(f[{b},1,1])")


def images(b, s, t, p, n):
    height, width = s + 6, t + 7
    first, last = f"[{b},{n},{height},{width}]", f"[{b},{height},{width},{n}]"
    windows = ("pads=[1,0,2,1]", 'auto_pad="SAME_UPPER"', 'auto_pad="SAME_LOWER"', 'auto_pad="VALID"')
    for window in (f"strides=[2,3], {padding}" for padding in windows):
        kernel = f"[{p},{n},3,2]"
        yield f'FusedConv<{window}, activation="Relu">(f{first}; f{kernel})'
        yield f"MaxpoolWithMask<{window}, kernel_shape=[3,2]>(f{first}; i32{first})"
        for flag, shape in enumerate((first, last)):
            yield f"QLinearConv<{window}, channels_last={flag}>(u8{shape}; {U8}; u8{kernel}; {U8}; {U8})"
        for pool in (f"{window}, kernel_shape=[3,2], ceil_mode={ceil}" for ceil in (0, 1)):
            yield f"NhwcMaxPool<{pool}>(u8{last})"
            for flag, shape in enumerate((first, last)):
                yield f"QLinearAveragePool<{pool}, channels_last={flag}>(u8{shape}; {U8}; {U8})"
    yield f"FusedConv<dilations=[2,3], group={n}>(f{first}; f[{2 * n},1,3,2])"
    yield f"NhwcMaxPool<kernel_shape=[3,2], dilations=[2,3]>(i8{last})"
    for flag, shape in enumerate((first, last)):
        yield f"QLinearGlobalAveragePool<channels_last={flag}>(u8{shape}; {U8}; {U8})"
    for options in ("strides=[2,3]", "strides=[2,3], output_padding=[1,2], dilations=[2,1]", f"group={n}"):
        yield f"ConvTransposeWithDynamicPads<{options}>(f{first}; f[{n},{p},3,2]; i64[4]:=1,0,2,1)"
    yield f"CropAndResize(f{first}; f[{p},4]; i32[{p}]=0; i32[2]:={s},{t})"
    yield f"GridSample(f{first}; f[{b},{p},{s},2])"


def elements(b, s, t, p, n):
    x = f"[{b},{s},{t}]"
    for left, right in ((x, x), (f"[{s},1]", f"[{b},1,{t}]"), ("[]", x), ("[]", "[]")):
        for name in ("QLinearAdd", "QLinearMul"):
            yield f"{name}(u8{left}; {U8}; u8{right}; {U8}; {U8})"
        yield f"QLinearWhere(b[{p},1,1,1]; u8{left}; {U8}; u8{right}; {U8}; {U8})"
    for name in ("QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax<opset=13>"):
        yield f"{name}(i8{x}; {I8}; {I8})"
    yield f"QLinearConcat<axis=-2>({U8}; u8{x}; {U8}; u8[{b},{p},{t}]; {U8})"
    yield from (f"QuantizeLinear(f{x}; f[]{zero})" for zero in ("", "; i8[]", "; i16[]"))
    yield from (f"DequantizeLinear({kind}{x}; f[])" for kind in ("u8", "i16", "i32"))
    yield from (f"ExpandDims(f{x}; i32[]:=-1)", f"GatherND(f{x}; i64[{p},2])", f"MurmurHash3(i32{x})")
    yield from (f"Pad(f{x}; i64[6]:=0,1,2,3,-1,{p})", f"Range(i64[]:=1; i64[]:={9 * p}; i64[]:={s})")
    yield from ("Range(f[]:=0.2; f[]:=18.2; f[]:=2)", f"Range(i32[]:=-1; i32[]:={p})")
    yield from (f"UnfoldTensor<dim={axis}, size=2, step={n}>(f{x})" for axis in (1, -1))


CONTRIBUTED = (attention, layers, products, images, elements)  # The operators of the domain com.microsoft.


def withdrawn(b, s, t, p, n):
    """The experimental operators that ONNX had until opset 9, and that ONNX Runtime has kept."""
    x = f"f[{b},{n},{s + 4},{t + 4}]"
    for name in (
        "Affine",
        "Scale",
        "ParametricSoftplus<alpha=1.0, beta=1.0>",
        "ScaledTanh<alpha=1.0, beta=1.0>",
    ):
        yield f"{name}({x})"
    yield f"ImageScaler<bias={[1.0] * n}>({x})"


def unofficial(b, s, t, p, n):
    """The operators that ONNX Runtime adds to the standard domain, and shapes that only it accepts."""
    x = f"f[{b},{n},{s + 4},{t + 4}]"
    yield from (f"MemcpyFromHost({x})", f"MemcpyToHost({x})")
    for axis, scale in ((-1, f"[{t + 4}]"), (2, f"[{s + 4},{t + 4}]")):
        yield from (
            f"SimplifiedLayerNormalization<axis={axis}>({x}; f{scale}) -> {count}" for count in (1, 2)
        )
        yield f"LayerNormalization<axis={axis}>({x}; f{scale}) -> 3"
    yield f"MeanVarianceNormalization({x})"
    yield from (f"PRelu(f[{b},{n},1,1]; f{slope})" for slope in (f"[{t}]", f"[{p},1,1,1,{s}]", "[]"))
    for signal in (f"f[{b},{40 + t}]", f"f[{b},{40 + t},1]"):
        for options in ("", "<onesided=0>", "<onesided=1>"):
            yield from (f"STFT{options}({signal}; i64[]:={s}; {frame})" for frame in ("f[9]", "_; i64[]:=8"))
    yield f"STFT<onesided=0>(f[{b},{40 + t},2]; i64[]:={s}; _; i64[]:=8)"
    for options in ("", "<onesided=1>", "<inverse=1>"):
        yield from (f"DFT{options}(f[{b},{t},1]{length})" for length in ("", "; i64[]:=8"))


def classical(b, s, t, p, n):
    """The operators of the domain ai.onnx.ml that give numbers."""
    tree = """nodes_treeids=[0], nodes_nodeids=[0], nodes_featureids=[0], nodes_modes=["LEAF"],
        nodes_values=[0.0], nodes_truenodeids=[0], nodes_falsenodeids=[0]"""
    for shape in (f"[{b},{t}]", f"[{t}]"):
        for x in (f"f{shape}", f"i64{shape}"):
            yield from (f"Scaler<scale=[2.0], offset=[1.0]>({x})", f'Normalizer<norm="L2">({x})')
            yield f"OneHotEncoder<cats_int64s={list(range(p))}>({x})"
            yield from (f"ArrayFeatureExtractor({x}; i64{picks})" for picks in (f"[{p}]", "[]", "[2,3]"))
            yield f"FeatureVectorizer<inputdimensions=[{t},{p}]>({x}; {x})"
        x = f"f{shape}"
        yield from (f"Binarizer({x})", f"Imputer<imputed_value_floats=[0.0]>({x})")
        yield f"LabelEncoder<keys_floats=[1.0], values_int64s=[2]>({x})"
        yield f"LinearRegressor<targets={p}, coefficients={[1.0] * (p * t)}>({x})"
        yield f"LinearRegressor<coefficients={[1.0] * t}>({x})"
        yield f"SVMRegressor<coefficients={[1.0] * t}, rho=[0.0], kernel_params=[0.0,0.0,0.0]>({x})"
        table = f"f[{b},{t}]"  # Trees take no single vector.
        yield f"""TreeEnsembleRegressor<{tree}, n_targets={p}, target_treeids=[0], target_nodeids=[0],
            target_ids=[0], target_weights=[1.0]>({table})"""
        for rows, classes in ((1, 2), (2, 2), (4, 4)):
            labels = list(range(classes))
            yield f"""LinearClassifier<coefficients={[1.0] * (rows * t)}, intercepts={[0.0] * rows},
                classlabels_ints={labels}>({x}) -> 2"""
            yield f"""TreeEnsembleClassifier<{tree}, classlabels_int64s={labels}, class_treeids={[0] * rows},
                class_nodeids={[0] * rows}, class_ids={labels[:rows]},
                class_weights={[1.0] * rows}>({table}) -> 2"""
        for classes in (2, 4):
            pairs = [1.0] * (classes * (classes - 1) // 2)
            yield f"""SVMClassifier<classlabels_ints={list(range(classes))}, kernel_params=[1.0,0.0,0.0],
                coefficients={[1.0] * (classes * t)}, rho=[0.0]>({x}) -> 2"""
            for odds in ("", f", prob_a={pairs}, prob_b={pairs}"):
                yield f"""SVMClassifier<classlabels_ints={list(range(classes))}, kernel_params=[1.0,0.0,0.0],
                    vectors_per_class={[1] * classes}, support_vectors={[1.0] * (classes * t)}, rho={pairs},
                    coefficients={[1.0] * (classes * (classes - 1))}{odds}>({x}) -> 2"""


# These have no kernel that runs on a CPU from plain inputs. The shapes are those that their schemas describe.
ON_A_GPU = {
    "BiasAdd(f[2,3,320]; f[320]; f[2,3,320])": [(2, 3, 320)],
    "BiasSplitGelu(f[2,3,10]; f[10])": [(2, 3, 5)],
    "GemmFastGelu(f[2,3,5]; f[5,7]; f[7])": [(2, 3, 7)],
    "GemmFloat8<dtype=1>(f[3,5]; f[5,7])": [(3, 7)],
    "GroupNorm<groups=2, activation=0>(f[2,3,5,8]; f[8]; f[8])": [(2, 3, 5, 8)],
    "SkipGroupNorm<groups=2, activation=0>(f[2,3,5,8]; f[8]; f[8]; f[2,8]) -> 2": [(2, 3, 5, 8)] * 2,
    "GatedRelativePositionBias<num_heads=4>(f[2,3,32]; f[32]; f[1,4,3,3]; f[8,2]; f[2]; f[1,4,1,1])": [
        (2, 4, 3, 3)
    ],
    """LongformerAttention<num_heads=2, window=2>(
        f[2,4,8]; f[8,24]; f[24]; f[2,4]; f[8,24]; f[24]; i32[2,4])""": [(2, 4, 8)],
    "PackedAttention<num_heads=2>(f[5,6]; f[6,24]; f[24]; i32[2,3]; i32[3])": [(5, 8)],
    "PackedMultiHeadAttention<num_heads=2>(f[5,8]; f[5,8]; f[5,16]; _; i32[2,3]; i32[3])": [(5, 16)],
    "PackedMultiHeadAttention<num_heads=2>(f[5,2,3,4]; _; _; _; i32[2,3]; i32[3])": [(5, 8)],
    "RestorePadding(f[5,8]; i32[2,3])": [(2, 3, 8)],
    """PagedAttention<num_heads=4, kv_num_heads=2>(
        h[5,64]; h[5,32]; h[5,32]; h[3,256,2,16]; h[3,256,2,16]; i32[3]; i32[2]; i32[2,1])""": [(5, 64)],
    """SparseAttention<num_heads=4, kv_num_heads=2, sparse_block_size=16>(f[2,3,64]; f[2,3,32]; f[2,3,32];
        f[2,2,32,16]; f[2,2,32,16]; i32[1,3]; i32[1,3]; i32[]; i32[2]) -> 3""": [
        (2, 3, 64),
        *[(2, 2, 32, 16)] * 2,
    ],
}
