"""Numba's fastest settings, and arrays that cost no allocation and no reference counting."""

from numba import carray, njit, types
from numba.core import cgutils
from numba.extending import intrinsic

jit = njit(fastmath=True, error_model="numpy")
unaliased = njit(fastmath=True, error_model="numpy", parallel=True)
inlined = njit(fastmath=True, error_model="numpy", forceinline=True)


@intrinsic
def stack(typing, size, kind):
    """Scratch on the stack, which LLVM knows to alias nothing."""
    if not isinstance(size, types.IntegerLiteral):
        return None
    element = kind.dtype

    def generate(context, builder, signature, arguments):
        pointer = cgutils.alloca_once(builder, context.get_data_type(element), size=size.literal_value)
        pointer.align = 64
        return pointer

    return types.CPointer(element)(size, kind), generate


@intrinsic
def address(typing, array, offset):
    """A pointer to the element at that flat offset."""

    def generate(context, builder, signature, arguments):
        return builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])

    return types.CPointer(array.dtype)(array, types.intp), generate


@inlined
def fixed(batch, index, shape):
    """One system's matrix, with a shape that LLVM sees as constant, and with no reference counting."""
    return carray(address(batch, index * shape[0] * shape[1]), shape)
