"""What a tensor must be for another library to use its memory. Every protocol that gives an address asks."""

from tenure.errors import ExportError
from tenure.memory._native import Tensor


def check_exportable(tensor: Tensor, operation: str, *, marks_readonly: bool, may_be_pytorch: bool) -> None:
    """The flags say whether the protocol can mark memory as read-only, and who may be asking."""
    tensor._check(operation)
    if tensor._readonly and not marks_readonly:
        raise ExportError(
            f"{operation}: the tensor is read-only, which the consumer's legacy DLPack cannot express; "
            "clone() it"
        )
    if not tensor.size:
        return
    axes = [] if tensor._contiguous else zip(tensor.shape, tensor.strides, strict=True)
    strides = [stride for extent, stride in axes if extent > 1]
    # Consumers load elements with instructions that fault on a misaligned address. PyTorch and CUDA load a
    # complex number whole, where NumPy aligns it only to its parts.
    if any(n % tensor.dtype.itemsize for n in (tensor._pin().address, *strides)):
        raise ExportError(
            f"{operation}: the elements are not aligned for {tensor.dtype}, which other libraries need at "
            f"multiples of {tensor.dtype.itemsize} bytes; clone() them"
        )
    # The protocols allow a negative stride, and NumPy and CuPy share it. PyTorch aborts the process.
    if may_be_pytorch and any(stride < 0 for stride in strides):
        raise ExportError(
            f"{operation}: PyTorch cannot take the negative strides {tensor.strides}; clone() first"
        )
