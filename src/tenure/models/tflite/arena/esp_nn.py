"""The scratch that ESP-NN asks for on an ESP32-S3. Its kernels copy a whole input to pad or to widen it."""

import math

from tenure.models.tflite.arena import reference
from tenure.models.tflite.model import Node
from tenure.models.tflite.schema import Type
from tenure.models.tflite.window import Slide, Window

_LARGEST_PADDED_COPY = 40 << 10
_LARGEST_WIDENED_COPY = 48 << 10


def scratch(node: Node) -> list[int]:
    source, result = node.reads[0], node.results[0]
    requests = reference.scratch(node)
    if source.type == result.type == Type.INT8:
        if node.code == "SOFTMAX" and len(source.shape) > 1:
            requests.append(4 * source.shape[1])
        elif node.understood and node.window and node.code == "CONV_2D":
            requests.append(_convolution(node.window, source.shape, result.shape))
        elif node.understood and node.window and node.code == "DEPTHWISE_CONV_2D":
            requests.append(_depthwise(node.window, source.shape, result.shape))
    return requests


def _rounded(count: int, multiple: int) -> int:
    return count + -count % multiple


def _overhang(slide: Slide, inputs: int) -> int:
    """How far ESP-NN supposes that the windows pass the end of an axis."""
    return slide.outputs(inputs) * slide.stride + slide.size - 1 - inputs


def _convolution(window: Window, source: tuple[int, ...], result: tuple[int, ...]) -> int:
    rows, columns = window
    (_, height, width, channels), outputs, margin = source, result[3], 64
    if rows.size == columns.size == rows.stride == columns.stride == 1:
        padded, pixels = _rounded(channels, 8), height * width
        return margin + padded * (outputs + (pixels if channels % 8 else 0) + (16 if pixels >= 8 else 0))
    row = columns.size * channels
    if row < 16 <= row * rows.size:  # Short rows of weights go by im2col.
        return margin + 32 + 4 * outputs + (outputs + 1) * _rounded(row * rows.size, 16)
    size = margin + outputs * (4 + rows.size * (columns.size * _rounded(channels, 16) + _rounded(row, 16)))
    if rows.before or columns.before:
        size += (height + 2 * rows.before) * (width + 2 * columns.before) * channels
    below, beside = max(_overhang(rows, height), 0), max(_overhang(columns, width), 0)
    return size + ((height + below) * (width + beside) * channels if below or beside else 0)


def _depthwise(window: Window, source: tuple[int, ...], result: tuple[int, ...]) -> int:
    rows, columns = window
    (_, height, width, channels), multiplier = source, result[3] // source[3]
    taps, pixels = rows.size * columns.size, math.prod(result[1:3])
    widened = 2 * (taps * result[3] + height * width * channels)
    if multiplier > 1:
        return 32 + (widened if multiplier % 4 == 0 else 0)
    if channels % 8:
        padded = _rounded(channels, 8)
        copies = 2 * padded * (taps + height * width) + _rounded(padded * pixels, 16)
        return 16 + copies + 12 * padded if channels > 3 else 32
    if not rows.size == columns.size == 3:
        strip = 2 * channels * (taps + width * rows.size)
        return 32 + (widened if widened <= _LARGEST_WIDENED_COPY else strip)
    if channels == 8:
        return 32 + widened
    below, beside = _overhang(rows, height), _overhang(columns, width)
    if channels % 16:
        copy = (height + 2 * rows.before + max(below, 0)) * (width + 2 * columns.before + max(beside, 0))
        return 64 + _rounded(channels, 16) * (taps + copy + pixels)
    if rows.before or columns.before:
        below, beside = 2 * rows.before, 2 * columns.before
    copy = (height + below) * (width + beside) * channels if below or beside else 0
    return 16 + taps * channels + (copy if copy <= _LARGEST_PADDED_COPY else 3 * (width + beside) * channels)
