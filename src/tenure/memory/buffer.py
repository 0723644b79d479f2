"""The buffer: bytes that are allocated when asked, and views of them."""

from __future__ import annotations

import builtins
import inspect
from typing import Any, Self

from numpy.typing import DTypeLike, NDArray

from tenure.errors import InputError
from tenure.memory import _native, dlpack
from tenure.memory.copying import copy
from tenure.memory.sharing import convert, share_bytes
from tenure.memory.tensor import Tensor


class Buffer(_native.Buffer):
    """Room for `size` elements, which `allocate()` takes.

    A view is a window on its base, and must be bound to it by its own `allocate()`. Once the base is
    deallocated the view raises `FreedError`, until it is bound again. Exports stay valid throughout.
    """

    __slots__ = ("__weakref__",)
    # The native __init__ has no signature that help() or a notebook can read.
    __signature__ = inspect.signature(lambda size, dtype="uint8", device="cpu": None)

    def copy_from(self, source: object) -> None:
        """Overwrite this buffer with exactly as many bytes, from any array on any device, in row-major order.

        The bytes are not converted. A list of numbers is first given this buffer's dtype.
        """
        operation = "Buffer.copy_from"
        self._check(operation)
        if (values := share_bytes(source, operation)) is None:
            values = convert(source, self.dtype, operation)
        copy(self._laid_out_as(values, operation), values, operation)

    def copy_to(self, target: object) -> None:
        """Write this buffer's bytes to a writable array of exactly that size, on any device."""
        operation = "Buffer.copy_to"
        self._check(operation)
        if (destination := share_bytes(target, operation)) is None:
            raise InputError(
                f"{operation}: this {type(target).__name__} has no bytes to write to; "
                "pass a buffer, a tensor, a bytearray or an array of numbers"
            )
        copy(destination, self._laid_out_as(destination, operation), operation)

    def numpy(self) -> NDArray[Any]:
        """The elements, as `Tensor.numpy` gives them."""
        return self._tensor("Buffer.numpy").numpy()

    def memoryview(self) -> builtins.memoryview:
        """The bytes, with no copy. They stay valid until the memoryview is released, whatever is freed."""
        return self._tensor("Buffer.memoryview")._array("Buffer.memoryview").view("uint8").data

    def __enter__(self) -> Self:
        return self.ensure_allocated()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = (
            "initialized" if self.is_initialized else "not bound" if self.is_allocated else "not allocated"
        )
        offset = f", offset={self.offset}" if self.offset else ""
        return f"<Buffer, size={self.size}, dtype={self.dtype}, device='{self.device}'{offset}, {state}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy, of a view too, is a base with bytes of its own.
        contents = self._tensor("pickle") if self.is_initialized else None
        return type(self), (self.size, self.dtype, self.device), contents

    def __setstate__(self, contents: Tensor) -> None:
        self.ensure_allocated().copy_from(contents)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return self._tensor("np.asarray").__array__(dtype, copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self._tensor("Buffer.__dlpack__").__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.place(self.device)

    def _laid_out_as(self, other: _native.Tensor, operation: str) -> Tensor:
        if other.nbytes != self.nbytes:
            raise InputError(
                f"{operation}: this buffer has {self.nbytes} bytes, but the other side has {other.nbytes}; "
                "copy through a view() of the right size"
            )
        return self._tensor(operation)._window(0, other.shape, other.dtype, operation)


_native.construct_directly(Buffer)
