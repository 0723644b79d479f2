"""The outputs of the operators of classical machine learning for which ONNX has no complete rule."""

import math
from collections.abc import Sequence

from onnx import NodeProto, TensorProto

from tenure.models.onnx.model import attribute_of
from tenure.models.onnx.values import Rule, Value


def _samples(x: Value) -> int:
    """A vector is the features of one sample."""
    return x.lengths[0] if len(x.lengths) > 1 else 1


def _scaled(node: NodeProto, inputs: Sequence[Value]) -> list[Value]:
    return [Value.of(TensorProto.FLOAT, inputs[0].lengths)]


def _imputed(node: NodeProto, inputs: Sequence[Value]) -> list[Value]:
    return [Value(inputs[0].type)]


def _extracted(node: NodeProto, inputs: Sequence[Value]) -> list[Value]:
    x, indices = inputs[0], inputs[1]
    return [Value.of(x.element, (*(x.lengths[:-1] or (1,)), math.prod(indices.lengths)))]


def _vectorised(node: NodeProto, inputs: Sequence[Value]) -> list[Value]:
    return [Value.of(TensorProto.FLOAT, (_samples(inputs[0]), sum(attribute_of(node, "inputdimensions"))))]


def _regression(node: NodeProto, inputs: Sequence[Value]) -> list[Value]:
    return [Value.of(TensorProto.FLOAT, (_samples(inputs[0]), attribute_of(node, "targets", 1)))]


def _support_vector_classes(node: NodeProto, inputs: Sequence[Value]) -> list[Value]:
    """Without probabilities, there is a score for each pair of classes, but two for a single pair."""
    names = attribute_of(node, "classlabels_strings", ())
    scores = len(names or attribute_of(node, "classlabels_ints"))
    if (
        scores > 2
        and not attribute_of(node, "prob_a", ())
        and any(attribute_of(node, "vectors_per_class", ()))
    ):
        scores = math.comb(scores, 2)
    samples = _samples(inputs[0])
    return [
        Value.of(TensorProto.STRING if names else TensorProto.INT64, (samples,)),
        Value.of(TensorProto.FLOAT, (samples, scores)),
    ]


RULES: dict[str, Rule] = {
    "ai.onnx.ml.ArrayFeatureExtractor": _extracted,
    "ai.onnx.ml.FeatureVectorizer": _vectorised,
    "ai.onnx.ml.Imputer": _imputed,
    "ai.onnx.ml.LinearRegressor": _regression,
    "ai.onnx.ml.Normalizer": _scaled,
    "ai.onnx.ml.SVMClassifier": _support_vector_classes,
    "ai.onnx.ml.SVMRegressor": _regression,
    "ai.onnx.ml.Scaler": _scaled,
}
