"""What TFLite Micro's kernels allow: which operators Tenure understands, and what their results may share.

A convolution's or a pool's result never overlaps its input. The reference kernels would often survive that,
and so pass the check, but CMSIS-NN's do not.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from tenure.models.tflite import schema
from tenure.models.tflite.codes import CONVOLUTIONS, ELEMENTWISE, PADS, POOLS, RESHAPES
from tenure.models.tflite.model import Node, Tensor
from tenure.models.tflite.window import Window


def make_node(
    code: str,
    operands: tuple[Tensor | None, ...],
    results: tuple[Tensor, ...],
    intermediates: tuple[Tensor, ...] = (),
    **fields: Any,
) -> Node:
    """An operator, with the sharing that its kernel allows. `fields` are further attributes of `Node`."""
    reads = tuple(tensor for tensor in operands if tensor is not None)
    sharing = None
    simple = operands and operands[0] is not None and len(results) == 1 and not intermediates
    if simple and all(tensor.is_regular and not tensor.variable for tensor in (*reads, *results)):
        sharing = _sharing(code, reads, results[0], fields.get("window"), fields.get("axis"))
    return Node(
        reads,
        results + intermediates,
        code=code,
        operands=operands,
        results=results,
        understood=sharing is not None,
        **(sharing or {}),
        **fields,
    )


def slides_along_one_row(window: Window, height: int) -> bool:
    """Whether CMSIS-NN may take a convolution for a 1 by N one. No rewrite may bring that about.

    With Helium, that kernel gives wrong values for some strides and paddings, as for 2 taps at stride 3 over
    6 columns. The check would not notice, since it runs on the host.
    """
    is_pointwise = all(slide.size == slide.dilation == 1 for slide in window)
    return height == window.rows.size == 1 and not is_pointwise


def _sharing(
    code: str, reads: Sequence[Tensor], result: Tensor, window: Window | None, axis: int | None
) -> dict[str, Any] | None:
    """The attributes of `Operator` that say what the result shares, or None if it is not understood."""
    source = reads[0]
    if code in CONVOLUTIONS or code in POOLS:
        return {} if window and _is_windowed(code, reads, result, window) else None
    if code in ELEMENTWISE and all(_broadcasts(tensor.shape, result.shape) for tensor in reads):
        return {"overwrites": tuple(tensor for tensor in reads if _is_overwritable(tensor, result))}
    if code == "SOFTMAX" and source.shape == result.shape:
        return {}
    if source.type != result.type:
        return None
    if code in RESHAPES and source.size == result.size:
        return {"view_of": source}
    if code == "SLICE" and len(reads) == 3:
        return _slice(source, reads[1].integers(), result)
    if code == "CONCATENATION" and axis is not None:
        return _concatenation(reads, result, axis)
    if code in PADS and len(reads) > 1 and _is_padding(source, reads[1], result):
        return {}
    if code == "MEAN" and len(reads) == 2 and len(reads[1].shape) == 1 and reads[1].integers():
        return {}
    return None


def _is_windowed(code: str, reads: Sequence[Tensor], result: Tensor, window: Window) -> bool:
    source, *weights = reads
    if len(source.shape) != 4 or len(result.shape) != 4 or source.type != result.type:
        return False
    batch, height, width, channels = source.shape
    if result.shape[:3] != (batch, window.rows.outputs(height), window.columns.outputs(width)):
        return False
    if code in POOLS:
        return not weights and result.shape[3] == channels
    if not all(tensor.constant for tensor in weights):
        return False
    # With quantised weights, a float input is scaled by its own range, which a band would change.
    if source.type == schema.Type.FLOAT32 and weights[0].type != source.type:
        return False
    if code == "CONV_2D":
        return weights[0].shape[0] == result.shape[3]
    return weights[0].shape[3] == result.shape[3] and result.shape[3] % channels == 0


def _broadcasts(shape: tuple[int, ...], to: tuple[int, ...]) -> bool:
    return len(shape) <= len(to) and all(a in (1, b) for a, b in zip(shape[::-1], to[::-1], strict=False))


def _is_overwritable(operand: Tensor, result: Tensor) -> bool:
    # A narrowing kernel's writes trail its reads. C++ keeps that order for single bytes, which may alias.
    narrows = schema.ELEMENT_SIZES[result.type] == 1
    return operand.shape == result.shape and (operand.type == result.type or narrows)


def _slice(source: Tensor, begin: list[Any] | None, result: Tensor) -> dict[str, Any] | None:
    if begin is None or not len(begin) == len(source.shape) == len(result.shape):
        return None
    axes = list(zip(begin, result.shape, source.shape, strict=True))
    if not all(isinstance(start, int) and 0 <= start <= whole - length for start, length, whole in axes):
        return None
    # The slice is contiguous if it takes all of each axis after its first that is longer than 1.
    first = next((axis for axis, length in enumerate(result.shape) if length > 1), len(axes))
    shift = 0
    for start, _, whole in axes:
        shift = shift * whole + start
    shift *= schema.ELEMENT_SIZES[source.type]
    if result.shape[first + 1 :] == source.shape[first + 1 :] and _is_aligned(shift, source):
        return {"view_of": source, "view_shift": shift}
    return {}


def _concatenation(parts: Sequence[Tensor], result: Tensor, axis: int) -> dict[str, Any] | None:
    def across(tensor: Tensor) -> tuple[object, ...]:
        return tensor.type, len(tensor.shape), tensor.shape[:axis], tensor.shape[axis + 1 :]

    if not 0 <= axis < len(result.shape) or any(across(part) != across(result) for part in parts):
        return None
    if sum(part.shape[axis] for part in parts) != result.shape[axis]:
        return None
    if math.prod(result.shape[:axis]) > 1:
        return {}
    starts = zip(parts, accumulate((part.size for part in parts), initial=0), strict=False)
    return {"parts": tuple((part, shift) for part, shift in starts if _is_aligned(shift, part))}


def _is_aligned(shift: int, tensor: Tensor) -> bool:
    """Vector kernels count on the alignment that the runtime gives to every tensor."""
    return shift % schema.ALIGNMENT == 0 and tensor.type != schema.Type.INT4


def _is_padding(source: Tensor, paddings: Tensor, result: Tensor) -> bool:
    amounts = paddings.integers()
    if amounts is None or paddings.shape != (len(source.shape), 2):
        return False
    padded = tuple(length + sum(pair) for length, pair in zip(source.shape, amounts, strict=True))
    return padded == result.shape and min(map(min, amounts)) >= 0
