"""Channel groups: a convolution makes some of its channels at a time, and each group runs through the chain
of channel-wise operators that follows.

A 1x1 convolution to 48x48x16 and a depthwise one of stride 2 need 36,864 bytes between them. In four groups
they need 9,216, and only the small results are joined. Input channels are never split, since that would
round partial sums.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from tenure.models.tflite.codes import CONVOLUTIONS, ELEMENTWISE, PADS, POOLS
from tenure.models.tflite.model import Node, Quantization, Tensor
from tenure.models.tflite.rewrite.draft import CHANNELS, Draft, can_cut, like, resized


@dataclass(frozen=True)
class Groups:
    """A way to split a chain. Each group has the first operator's channels between two of the `cuts`."""

    cuts: tuple[int, ...]

    def apply(self, nodes: Sequence[Node], outputs: Collection[Tensor]) -> Draft:
        draft, parts = Draft(), []
        for first, last in pairwise(self.cuts):
            draft.mark()
            whole = part = nodes[0].reads[0]
            for node in nodes:
                result = node.results[0]
                multiplier = result.shape[CHANNELS] // self.cuts[-1]
                low, high = first * multiplier, last * multiplier
                operands = [
                    part if tensor is whole else tensor and _parameter(node, tensor, low, high)
                    for tensor in node.operands
                ]
                whole = result
                part = like(result, resized(result.shape, CHANNELS, high - low), f"channels {low}:{high}")
                draft.repeat(node, operands, part)
            parts.append(part)
        draft.join(parts, CHANNELS, nodes[-1].results[0])
        return draft


def can_group(nodes: Sequence[Node], outputs: Collection[Tensor]) -> bool:
    """Whether the operators are such a chain. `outputs` are their results that are needed afterwards."""
    head, last = nodes[0], nodes[-1].results
    if not (
        head.understood and head.code in CONVOLUTIONS and tuple(outputs) == last and all(map(can_cut, last))
    ):
        return False
    channels = head.reads[0].shape[CHANNELS]
    reads_all = head.reads[1].shape[CHANNELS] == channels if head.code == "CONV_2D" else channels == 1
    follows = all(_is_channelwise(node, before.results[0]) for before, node in pairwise(nodes))
    return reads_all and follows and all(map(_has_plain_parameters, nodes))


def _is_channelwise(node: Node, source: Tensor) -> bool:
    if not node.understood or {tensor for tensor in node.reads if not tensor.constant} != {source}:
        return False
    result = node.results[0]
    if not (can_cut(result) and result.shape and source.shape):
        return False
    keeps_channels = result.shape[CHANNELS] == source.shape[CHANNELS]
    if node.code in ELEMENTWISE or node.reads[0] is not source:
        return node.code in ELEMENTWISE and keeps_channels
    if node.code == "MEAN":
        return len(source.shape) == 4 and set(node.reads[1].integers() or ()) <= {1, 2}
    return node.code == "DEPTHWISE_CONV_2D" or (node.code in POOLS | PADS and keeps_channels)


def _channel_axis(node: Node, constant: Tensor) -> int | None:
    """The axis along which a constant has a value for each channel of the result, if it does."""
    if node.code in CONVOLUTIONS:
        return 0 if node.code == "CONV_2D" and constant is node.reads[1] else len(constant.shape) - 1
    varies = node.code in ELEMENTWISE and constant.shape[-1:] > (1,)
    return len(constant.shape) - 1 if varies else None


def _has_plain_parameters(node: Node) -> bool:
    channels = node.results[0].shape[CHANNELS]
    for tensor in node.reads:
        if tensor.constant and (axis := _channel_axis(node, tensor)) is not None:
            # Only a convolution's kernel reads more than the first scale.
            counts = (1, channels) if node.code in CONVOLUTIONS else (1,)
            lists = (
                (tensor.quantization.scales, tensor.quantization.zero_points) if tensor.quantization else ()
            )
            known = tensor.data is not None and all(values.size in counts for values in lists)
            if not known or tensor.shape[axis:][:1] != (channels,):
                return False
    return True


def _parameter(node: Node, constant: Tensor, low: int, high: int) -> Tensor:
    axis = _channel_axis(node, constant)
    if axis is None or constant.data is None:
        return constant
    quantization = constant.quantization
    if quantization and quantization.scales.size > 1:
        zero_points = quantization.zero_points
        # A file may give one zero point for all the scales.
        zero_points = zero_points[low:high] if zero_points.size > 1 else zero_points
        quantization = Quantization(quantization.scales[low:high], zero_points, axis)
    data = constant.data[(*[slice(None)] * axis, slice(low, high))]
    name = f"tensor {constant.index}, channels {low}:{high}"
    return Tensor(name, data.shape[:-1], constant.type, quantization, constant=True, data=data)
