"""The outputs of ONNX Runtime's attention kernels, whose caches its own shape rules get wrong."""

from collections.abc import Mapping, Sequence

from onnx import NodeProto

from tenure.models.onnx.model import attribute_of, operator_of
from tenure.models.onnx.values import Rule, Value


def _projecting(node: NodeProto, x: Value, weights: Value, bias: Value, past: Value) -> list[Value]:
    """Attention that makes its own queries, keys and values, and keeps the last two in one cache."""
    batch, new, _ = x.lengths
    _, key_width, value_width = attribute_of(node, "qkv_hidden_sizes", [weights.lengths[1] // 3] * 3)
    heads = attribute_of(node, "num_heads")
    length = past.lengths[3] if past.shape else 0
    if not (past.shape and attribute_of(node, "past_present_share_buffer", 0)):
        length += new
    element = bias.element or x.element
    cache = 2, batch, heads, length, key_width // heads
    return [Value.of(element, (batch, new, value_width)), Value.of(element, cache)]


def _attention(node: NodeProto, inputs: Sequence[Value]) -> list[Value]:
    return _projecting(node, inputs[0], inputs[1], inputs[2], past=inputs[4])


def _quantised(node: NodeProto, inputs: Sequence[Value]) -> list[Value]:
    return _projecting(node, inputs[0], inputs[1], inputs[2], past=inputs[8])


def _multi_head(node: NodeProto, inputs: Sequence[Value]) -> list[Value]:
    query, key, value, past, filled = (inputs[k] for k in (0, 1, 2, 6, 8))
    heads = attribute_of(node, "num_heads")
    batch, new = query.lengths[:2]
    # An operand of five axes packs several together, and one of four is in the layout of a cache.
    key_width = value_width = query.lengths[-1] // (heads if len(query.lengths) == 3 else 1)
    if value.shape:
        value_width = value.lengths[-1] // (heads if len(value.lengths) == 3 else 1)
    added = key.lengths[2 if len(key.lengths) == 4 else 1] if key.shape else new
    length = (past.lengths[2] if past.shape else 0) + added
    attended: int | None = length
    if past.shape and filled.shape is not None:  # Then the cache is one buffer of the greatest length.
        length = past.lengths[2]
        attended = None if filled.scalar is None else filled.scalar + added
    shapes = [
        (batch, new, heads * value_width),
        (batch, heads, length, key_width),
        (batch, heads, length, value_width),
        (batch, heads, new, attended),
    ]
    return [Value.of(query.element, shape) for shape in shapes]


def _grouped_query(node: NodeProto, inputs: Sequence[Value]) -> list[Value]:
    """The new cache is as long as the old one, or as the whole sequence if that is longer."""
    query, key, past_key, past_value, total = inputs[0], inputs[1], inputs[3], inputs[4], inputs[6].scalar
    heads, cached_heads = attribute_of(node, "num_heads"), attribute_of(node, "kv_num_heads")
    batch, new, packed_width = query.lengths
    width = packed_width // (heads if key.shape else heads + 2 * cached_heads)

    def present(past: Value) -> Value:
        if past.shape is None:
            return Value.of(query.element, (batch, cached_heads, total, width))
        if attribute_of(node, "sliding_window_cache", 0):
            return Value(past.type)
        length = None if total is None else max(past.lengths[2], total)
        return Value.of(past.element, (batch, cached_heads, length, past.lengths[3]))

    output, scores = (batch, new, heads * width), (batch, heads, new, total)
    return [
        Value.of(query.element, output),
        present(past_key),
        present(past_value),
        Value.of(query.element, scores),
    ]


def old_caches(node: NodeProto, values: Mapping[str, Value]) -> dict[str, Value]:
    """For each new cache whose length may depend on data, the old one, which is never longer."""
    if operator_of(node) != "com.microsoft.GroupQueryAttention":
        return {}
    pairs = zip(node.output[1:3], node.input[3:5], strict=False)
    return {present: Value(values[past].type) for present, past in pairs if past}


RULES: dict[str, Rule] = {
    "com.microsoft.Attention": _attention,
    "com.microsoft.GroupQueryAttention": _grouped_query,
    "com.microsoft.MultiHeadAttention": _multi_head,
    "com.microsoft.QAttention": _quantised,
}
