"""The numbers that TFLite's schema gives to the fields, types and operators that planning needs."""

from enum import IntEnum

IDENTIFIER = b"TFL3"
PLAN_NAME = "OfflineMemoryAllocation"
UNPLANNED = -1  # The offset that leaves a tensor to the runtime.
ALIGNMENT = 16  # Of every tensor's offset and size in the runtime's arena.


class ModelField(IntEnum):
    VERSION = 0
    OPERATOR_CODES = 1
    SUBGRAPHS = 2
    DESCRIPTION = 3
    BUFFERS = 4
    METADATA_BUFFER = 5
    METADATA = 6
    SIGNATURES = 7
    EXTERNAL_BUFFER_GROUPS = 8
    EXTERNAL_BUFFERS = 9


class SubgraphField(IntEnum):
    TENSORS = 0
    INPUTS = 1
    OUTPUTS = 2
    OPERATORS = 3
    NAME = 4


class TensorField(IntEnum):
    SHAPE = 0
    TYPE = 1
    BUFFER = 2
    NAME = 3
    QUANTIZATION = 4
    IS_VARIABLE = 5
    EXTERNAL_BUFFER = 10


class QuantizationField(IntEnum):
    MIN = 0
    MAX = 1
    SCALE = 2
    ZERO_POINT = 3


class OperatorField(IntEnum):
    CODE_INDEX = 0
    INPUTS = 1
    OUTPUTS = 2
    OPTIONS = 4
    CUSTOM_OPTIONS = 5
    INTERMEDIATES = 8
    LARGE_OPTIONS_OFFSET = 9


class CodeField(IntEnum):
    OLD_CODE = 0
    CUSTOM_NAME = 1
    CODE = 3


class BufferField(IntEnum):
    DATA = 0
    OFFSET = 1
    SIZE = 2


class MetadataField(IntEnum):
    NAME = 0
    BUFFER = 1


# IF, WHILE and CALL_ONCE, with how many subgraphs each runs. Their indices are its options' first fields.
SUBGRAPH_COUNTS = {118: 2, 119: 2, 129: 1}

# The bytes that the runtime gives an element, by type. It does not pack narrow ones in the arena.
ELEMENT_SIZES = {
    **dict.fromkeys((3, 6, 9, 17, 19, 20, 21, 22), 1),  # bool, and the integers and floats of up to 8 bits
    **dict.fromkeys((1, 7, 16, 18), 2),  # float16, int16, uint16, bfloat16
    **dict.fromkeys((0, 2, 13, 15), 4),  # float32, int32, the handle of a resource, uint32
    **dict.fromkeys((4, 8, 10, 12), 8),  # int64, complex64, float64, uint64
    11: 16,  # complex128
}
