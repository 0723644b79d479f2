"""Networks go in, blocks come out. Each format has a package of its own, imported when its suffix is met."""

from collections.abc import Mapping
from importlib import import_module

from tenure.errors import InputError
from tenure.files import PathLike, naming
from tenure.planning.block import Block
from tenure.planning.formats import TABLES, format_of
from tenure.planning.problem import make_problem

_READERS = {
    **dict.fromkeys(TABLES, "planning.formats.csv"),
    ".onnx": "models.onnx",
    ".tflite": "models.tflite",
}


def read_blocks(
    path: PathLike, *, dims: Mapping[str, int] | None = None, in_place: bool = False
) -> list[Block]:
    """Read the blocks of a lifetimes `.csv`, or the tensors of an `.onnx` or `.tflite` model.

    Args:
        path: The file. Its suffix gives its format.
        dims: Values for the named dimensions of an ONNX model.
        in_place: Let a model's views and element-wise steps share their input's bytes.

    Raises:
        InputError: It names the file, the place and the cause.
    """
    reader = format_of(path, _READERS, "read blocks from")
    if dims and reader != "models.onnx":
        raise InputError(f"{path}: dims applies only to an .onnx model")
    if in_place and not reader.startswith("models."):
        raise InputError(f"{path}: in_place applies only to an .onnx model or a .tflite one")
    options: dict[str, object] = {"in_place": True} if in_place else {}
    if reader == "models.onnx":
        options["dims"] = dims
    blocks: list[Block] = import_module(f"tenure.{reader}").read_blocks(path, **options)
    with naming(path):
        make_problem(blocks, 1)
    return blocks
