"""No block is smaller than the file declares its tensor to be.

A larger declaration may be stale, or may show that a rule is wrong. Both readings are worked through the
graph, and each tensor gets the larger of its two sizes.
"""

from collections.abc import Mapping
from contextlib import suppress

from onnx import ModelProto

from tenure.errors import InputError
from tenure.models.onnx import shapes
from tenure.models.onnx.dimensions import complete, resolve
from tenure.models.onnx.values import Value, larger


def largest_values(
    model: ModelProto, dims: Mapping[str, int], inferred: Mapping[str, Value]
) -> dict[str, Value]:
    """For each value of the main graph, the largest that the rules and the declarations give."""
    floors: dict[str, Value] = {}
    for info in (*model.graph.value_info, *model.graph.output):
        value = floors.get(info.name, inferred.get(info.name))
        if value is not None and not value.constant:
            stated = Value(complete(resolve(info, dims), value.type))
            if larger(value, stated) is stated:
                floors[info.name] = stated
    largest = {**inferred, **floors}
    if floors:
        with suppress(InputError):  # Declarations that make a later node invalid are stale.
            following = shapes.infer(model, dims, floors)
            largest = {name: larger(value, following[name]) for name, value in largest.items()}
    return largest
