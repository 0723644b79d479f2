"""Putting the user's lengths in place of a model's symbolic dimensions."""

import shlex
from collections.abc import Iterator, Mapping

from onnx import GraphProto, TypeProto, ValueInfoProto

from tenure.errors import InputError
from tenure.models.onnx.model import bodies, stored_names


def check_dims(graph: GraphProto, dims: Mapping[str, int]) -> None:
    """Insist on a length for every open dimension of the inputs, and for nothing that the model lacks."""
    stored = stored_names(graph)
    needed = dict.fromkeys(
        name for info in graph.input if info.name not in stored for name in open_axes(info).values()
    )
    known = {name for info in _declarations(graph) for name in open_axes(info).values()}
    faults = []
    if strays := [repr(name) for name in dims if name not in known]:
        names = ", ".join(map(repr, needed))
        actual = f"its inputs have {names}" if needed else "its inputs' shapes are fixed"
        faults.append(f"the model has no dimension {', '.join(strays)} ({actual})")
    if missing := [flag(name) for name in needed if name not in dims]:
        faults.append(f"the inputs have unknown dimensions; give {' '.join(missing)} (in Python, dims=)")
    if faults:
        raise InputError("; ".join(faults))


def flag(name: str) -> str:
    return f"--dim {shlex.quote(f'{name}=N')}"


def open_axes(info: ValueInfoProto) -> dict[int, str]:
    """The name of each axis that has no fixed length. One that the file leaves unnamed is `TENSOR:AXIS`."""
    return {
        index: axis.dim_param if axis.dim_param not in ("", "?") else f"{info.name}:{index}"
        for index, axis in enumerate(info.type.tensor_type.shape.dim)
        if not axis.HasField("dim_value") or axis.dim_value < 0
    }


def resolve(info: ValueInfoProto, dims: Mapping[str, int]) -> TypeProto:
    """The declared type, with the given lengths filled in."""
    kind = TypeProto()
    kind.CopyFrom(info.type)
    for index, name in open_axes(info).items():
        axis = kind.tensor_type.shape.dim[index]
        if name in dims:
            axis.dim_value = dims[name]
        else:
            axis.Clear()
    return kind


def complete(kind: TypeProto, other: TypeProto) -> TypeProto:
    """A type, with whatever it leaves open taken from another."""
    if kind.WhichOneof("value") not in (None, "tensor_type"):
        return kind
    merged = TypeProto()
    if not kind.tensor_type.HasField("shape"):
        merged.CopyFrom(other if other.WhichOneof("value") else kind)
        if kind.tensor_type.elem_type and other.HasField("tensor_type"):
            merged.tensor_type.elem_type = kind.tensor_type.elem_type
        return merged
    merged.CopyFrom(kind)
    axes, stated = merged.tensor_type.shape.dim, other.tensor_type.shape.dim
    if len(axes) == len(stated):
        for axis, statement in zip(axes, stated, strict=True):
            if not axis.HasField("dim_value"):
                axis.CopyFrom(statement)
    return merged


def _declarations(graph: GraphProto) -> Iterator[ValueInfoProto]:
    yield from (*graph.input, *graph.value_info, *graph.output)
    for node in graph.node:
        for body in bodies(node):
            yield from _declarations(body)
