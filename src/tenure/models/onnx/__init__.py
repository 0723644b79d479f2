"""ONNX models: a block for each tensor that the main graph takes or computes at run time."""

from collections.abc import Mapping

from tenure.errors import InputError
from tenure.files import PathLike, naming
from tenure.models.isolation import ChildError, call_isolated, is_installed
from tenure.models.modelfile import read_model_bytes
from tenure.planning.block import Block, as_integer

_CPU_SECONDS = 120
_MISSING = "reading ONNX models needs an extra: pip install 'tenure[onnx]'"


def read_blocks(
    path: PathLike, *, dims: Mapping[str, int] | None = None, in_place: bool = False
) -> list[Block]:
    """The blocks of a model of at most 2 GiB, where step `i` is the file's node `i`.

    Args:
        path: The model. Weights that it keeps in other files are not read, and need not exist.
        dims: The length of each symbolic dimension.
        in_place: Whether views and in-place element-wise steps share the bytes of their input.
    """
    with naming(path):
        if not isinstance(dims, Mapping | None):
            raise InputError(f"dims must map each name to a length, not be {dims!r}")
        lengths = {name: as_integer(n, f"dimension {name!r}", 0) for name, n in (dims or {}).items()}
        content = read_model_bytes(path)
        if not is_installed("onnx"):
            raise InputError(_MISSING)
        try:
            # ONNX's shape rules are native code that trusts a node's attributes, and divides by them.
            return call_isolated(_blocks, content, lengths, bool(in_place), seconds=_CPU_SECONDS)
        except InputError as error:  # It may quote ONNX's own message, of several lines.
            raise InputError(" ".join(str(error).splitlines())) from None
        except ImportError as error:
            raise InputError(f"{_MISSING} ({error})") from None
        except ChildError as error:
            raise InputError(f"shape inference {error}; check the model with onnx.checker") from None


def _blocks(content: bytes, dims: Mapping[str, int], in_place: bool) -> list[Block]:
    from tenure.models.onnx import blocks, declared, model, shapes

    proto = model.parse(content)
    inferred = shapes.infer(proto, dims, floors={})
    return blocks.blocks_of(proto.graph, inferred, declared.largest_values(proto, dims, inferred), in_place)
