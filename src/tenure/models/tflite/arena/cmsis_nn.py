"""The memory that CMSIS-NN asks for, with the DSP extension of a Cortex-M4 or the Helium of a Cortex-M55."""

from tenure.models.tflite.arena import reference
from tenure.models.tflite.blocks import padded
from tenure.models.tflite.model import Node
from tenure.models.tflite.schema import Type
from tenure.models.tflite.window import Window

_HELIUM_CHANNEL_BLOCK = 124


def scratch(node: Node, helium: bool) -> list[int]:
    source, result = node.reads[0], node.results[0]
    if result.type not in (Type.INT8, Type.INT16):
        return reference.scratch(node)
    if node.understood and node.window:
        window, channels, wide = node.window, source.shape[3], result.type == Type.INT16
        if node.code == "CONV_2D" and wide:
            taps = channels * window.rows.size * window.columns.size
            return [8 * _rounded(taps, 8) if helium else 4 * taps]
        if node.code == "CONV_2D":
            return [_convolution(window, source.shape, node.reads[1].shape[3] < channels, helium)]
        if node.code == "DEPTHWISE_CONV_2D" and not wide:
            return [_depthwise(window, source.shape, result.shape[3], helium)]
        return [4 * channels] if node.code == "AVERAGE_POOL_2D" and not helium else []
    if node.code == "FULLY_CONNECTED":
        # With more than two axes it runs as a convolution, which wants a scale for each channel.
        return [8 * result.shape[-1]] if len(result.shape) > 2 else []
    if node.code == "TRANSPOSE_CONV" and result.type == Type.INT8:
        return _transposed(node, helium)
    return reference.scratch(node)


def kept(node: Node, helium: bool) -> int:
    """The persistent bytes beyond the reference kernel's: for each matrix, the sum of each row of weights."""
    result = node.results[0]
    if result.type != Type.INT8 or not result.shape:
        return 0
    if node.code == "UNIDIRECTIONAL_SEQUENCE_LSTM":
        return 8 * padded(4 * result.shape[-1])
    if helium and node.code in ("FULLY_CONNECTED", "SVDF") and node.reads[1:]:
        return padded(4 * sum(node.reads[1].shape[:1]))
    return 0


def _rounded(count: int, multiple: int) -> int:
    return count + -count % multiple


def _columns(taps: int, helium: bool) -> int:
    """The im2col buffer: four columns of bytes, or two of 16-bit numbers."""
    return 4 * _rounded(taps, 16 if helium else 4)


def _convolution(window: Window, shape: tuple[int, ...], grouped: bool, helium: bool) -> int:
    rows, columns = window
    _, height, width, channels = shape
    if rows.size == columns.size == rows.dilation == columns.dilation == 1 and not grouped:
        return 0
    general = _columns(channels * rows.size * columns.size, helium)
    one_row = height == rows.size == columns.dilation == 1 and columns.stride * channels % 4 == 0
    if not (helium and one_row) or grouped:
        return general
    # A single row is read where it lies, and only the windows at its two ends are copied.
    uneven = (columns.reads(0, columns.outputs(width))[1] + columns.before - width) % 2
    left, right = (-(-padding // columns.stride) for padding in (columns.before, columns.before + uneven))
    if left + right > columns.outputs(width):
        return general
    return channels * (columns.size + max(columns.before, (right if uneven else columns.before) - 1))


def _depthwise(window: Window, shape: tuple[int, ...], outputs: int, helium: bool) -> int:
    rows, columns = window
    batch, _, _, channels = shape
    taps = rows.size * columns.size
    if helium and channels == 1 < outputs:  # It runs as a convolution, on a transposed copy of the weights.
        return _convolution(window, shape, False, helium) + taps * outputs
    if outputs != channels or not batch == rows.dilation == columns.dilation == 1:
        return 0
    if helium:
        return 4 * _HELIUM_CHANNEL_BLOCK * taps
    return 0 if rows.size == columns.size == 3 else 2 * channels * taps


def _transposed(node: Node, helium: bool) -> list[int]:
    shapes = [tensor.shape for tensor in (*node.reads[1:3], node.results[0])]
    if [len(shape) for shape in shapes] != [4, 4, 4]:
        return []
    (outputs, rows, columns, channels), (_, height, width, _), (_, tall, wide, _) = shapes
    down, across = -(-tall // height), -(-wide // width)  # These bound the strides.
    if (
        max(down, across) <= 2 and channels > 16
    ):  # It runs as a convolution, on a reversed copy of the weights.
        return [_columns(channels * rows * columns, helium), node.reads[1].size]
    return [4 * outputs * ((width - 1) * across + max(columns, down)) * max(rows, down)]
