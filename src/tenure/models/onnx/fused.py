"""The shapes of ONNX Runtime's own fused and quantised operators, by its two sets of rules."""

import sys
import tempfile
from contextlib import chdir, suppress

from onnx import ModelProto, TensorProto, TypeProto

from tenure.models.onnx.values import Value

# Some of ONNX Runtime's rules contradict its kernels, so only those that the tests have checked are used.
_CONTRIBUTED = """
    BiasAdd BiasGelu BiasSplitGelu BranchwiseRMSNorm CausalConvWithState ConvTransposeWithDynamicPads
    DecoderMaskedMultiHeadAttention DequantizeLinear DynamicQuantizeLSTM DynamicQuantizeMatMul
    EmbedLayerNormalization EngramGate ExpandDims FastGelu FusedConv FusedGemm FusedMatMul GatedAdd
    GatedDeltaNet GatedRMSNorm GatedRelativePositionBias GatherND Gelu GemmFastGelu GemmFloat8 GridSample
    GroupNorm HyperConnectionPostMix HyperConnectionPreMix Inverse LinearAttention LinearAttentionGate
    LongformerAttention MRotaryEmbedding MatMulBnb4 MatMulInteger16 MatMulIntegerToFloat MatMulNBits
    MaxpoolWithMask MoE MoEGroupRouter MurmurHash3 NGramHashMapping NGramRepeatBlock NhwcMaxPool
    PackedAttention PackedMultiHeadAttention Pad PagedAttention QEmbedLayerNormalization QGemm QLinearAdd
    QLinearAveragePool QLinearConcat QLinearConv QLinearGlobalAveragePool QLinearLeakyRelu QLinearMul
    QLinearSigmoid QLinearSoftmax QLinearWhere QMoE QuantizeLinear QuickGelu Range RestorePadding
    RotaryEmbedding SampleOp ScaledSiLU SkipGroupNorm SkipLayerNormalization
    SkipSimplifiedLayerNormalization SparseAttention TransposeMatMul Trilu UnfoldTensor
    VarlenCausalConvWithState VarlenNGramHashMapping
"""
_IN_THE_STANDARD_DOMAIN = """
    Affine ImageScaler MemcpyFromHost MemcpyToHost ParametricSoftplus Scale ScaledTanh
    SimplifiedLayerNormalization
"""
OPERATORS = frozenset(
    [*(f"com.microsoft.{name}" for name in _CONTRIBUTED.split()), *_IN_THE_STANDARD_DOMAIN.split()]
)


def output_types(model: ModelProto) -> dict[str, TypeProto]:
    """The type of each output of the model that either set of rules can tell."""
    types: dict[str, TypeProto] = {}
    for rules in (_symbolic, _native):
        with suppress(Exception):  # Both signal a missing rule by a bare Exception.
            types |= {name: kind for name, kind in rules(model).items() if not _is_whole(types.get(name))}
        if all(_is_whole(types.get(info.name)) for info in model.graph.output):
            break
    return types


def _is_whole(kind: TypeProto | None) -> bool:
    return kind is not None and Value(kind).shape is not None


def _symbolic(model: ModelProto) -> dict[str, TypeProto]:
    # The package would spend seconds importing PyTorch, for which this child process has no use.
    sys.modules.setdefault("torch", None)  # type: ignore[arg-type]
    from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

    with tempfile.TemporaryDirectory() as folder, chdir(folder):  # It saves the model there if it fails.
        graph = SymbolicShapeInference.infer_shapes(model).graph
    return {info.name: info.type for info in (*graph.output, *graph.value_info)}


def _native(model: ModelProto) -> dict[str, TypeProto]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    types = {}
    for output in session.get_outputs():
        # An unknown rank looks like a scalar here, so neither is taken.
        if output.shape and all(isinstance(length, int) for length in output.shape):
            element = TensorProto.DataType.Value(output.type.removeprefix("tensor(")[:-1].upper())
            types[output.name] = Value.of(element, output.shape).type
    return types
