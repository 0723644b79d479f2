"""What would make a model's arena smaller. Each piece of advice is a sentence without its full stop."""

from collections.abc import Iterator

from tenure.models.tflite.arena.placement import scratch_blocks
from tenure.models.tflite.blocks import Demand
from tenure.models.tflite.codes import CONVOLUTIONS
from tenure.models.tflite.footprint import Footprint
from tenure.models.tflite.model import Node
from tenure.models.tflite.obstacles import compiled_for_npu
from tenure.models.tflite.rewrite.bands import is_rowwise
from tenure.models.tflite.rewrite.search import Terms
from tenure.models.tflite.schema import Type
from tenure.planning.solver import placed_size

_QUICK_EFFORT = 0.002
_NEEDED_TO_SPLIT = ("CONCATENATION", "SLICE")


def after_planning(footprint: Footprint, unshared: Demand | None) -> tuple[str, ...]:
    """`unshared` is what the model needs, if it was planned without results in place."""
    if compiled_for_npu(footprint.model):
        return ("The NPU's compiler decides most of this arena, so ask it for a smaller one",)
    advice = []
    if unshared:
        blocks = unshared.tensor_blocks(in_place=True) + scratch_blocks(unshared, footprint.cpu)
        if (size := placed_size(blocks, effort=_QUICK_EFFORT)[0]) < footprint.planned:
            advice.append(f"--in-place would take the planned part to about {size} bytes")
    if (peak := _at_peak(footprint)) and is_rowwise(peak) and not _is_at_input_floor(footprint):
        advice.append("`tenure shrink` may lower the peak, by splitting the operators there")
    return (*advice, *_about_the_model(footprint))


def after_shrinking(footprint: Footprint, terms: Terms, extra_macs: float) -> tuple[str, ...]:
    advice = []
    if (peak := _at_peak(footprint)) and not _is_at_input_floor(footprint):
        usable = {*(node.code for node in footprint.model.nodes), *(terms.operators or ())}
        if not (is_rowwise(peak) or peak.code in _NEEDED_TO_SPLIT):
            advice.append(
                "Tenure cannot split the operator at the peak, so only smaller tensors there would help"
            )
        elif terms.ram is not None and footprint.arena <= terms.ram:
            advice.append("Without --ram, the search goes on to the smallest arena")
        elif terms.operators is not None and (barred := [c for c in _NEEDED_TO_SPLIT if c not in usable]):
            advice.append(f"Adding {' and '.join(barred)} to --operators would allow more splits")
        elif extra_macs > 0.8 * terms.max_extra_macs:
            advice.append("A larger --max-extra-macs would allow more splits")
    return (*advice, *_about_the_model(footprint))


def _at_peak(footprint: Footprint) -> Node | None:
    return footprint.steps[footprint.usage.peak_time]


def _input_bytes(footprint: Footprint) -> int:
    return sum(tensor.size for tensor in footprint.model.main.inputs if tensor.is_regular)


def _is_at_input_floor(footprint: Footprint) -> bool:
    return _input_bytes(footprint) >= 0.95 * footprint.planned


def _about_the_model(footprint: Footprint) -> Iterator[str]:
    model, inputs = footprint.model, _input_bytes(footprint)
    layers = [node for node in model.nodes if node.code in CONVOLUTIONS or node.code == "FULLY_CONNECTED"]
    in_float = any(tensor.type == Type.FLOAT32 for node in layers for tensor in node.results)
    float_input = any(tensor.type == Type.FLOAT32 for tensor in model.main.inputs)
    if in_float:
        yield "Quantising the model to int8 would make its tensors a quarter of their size"
    if 2 * inputs >= footprint.planned > 0:
        remedy = (
            "an int8 input would take a quarter of that" if float_input else "a smaller one would lower it"
        )
        yield f"The input's {inputs} bytes are a floor for the planned part; {remedy}"
    if footprint.persistent > footprint.planned:
        yield "Most of the arena is persistent, which only fewer operators, channels or variables would lower"
    elif not in_float and 2 * inputs < footprint.planned:
        yield "A smaller input, or fewer channels in the layers at the peak, would lower the planned part"
