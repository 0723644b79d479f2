"""The numbers that TFLite's schema gives to the fields and types that Tenure needs."""

from enum import IntEnum
from typing import NamedTuple

from tenure.models.tflite.codes import POOLS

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
    DEBUG_METADATA = 5


class TensorField(IntEnum):
    SHAPE = 0
    TYPE = 1
    BUFFER = 2
    NAME = 3
    QUANTIZATION = 4
    IS_VARIABLE = 5
    SPARSITY = 6
    EXTERNAL_BUFFER = 10


class QuantizationField(IntEnum):
    MIN = 0
    MAX = 1
    SCALE = 2
    ZERO_POINT = 3
    DETAILS = 5
    AXIS = 6


class OperatorField(IntEnum):
    CODE_INDEX = 0
    INPUTS = 1
    OUTPUTS = 2
    OPTIONS_TYPE = 3
    OPTIONS = 4
    CUSTOM_OPTIONS = 5
    CUSTOM_OPTIONS_FORMAT = 6
    MUTATING_INPUTS = 7
    INTERMEDIATES = 8
    LARGE_OPTIONS_OFFSET = 9
    LARGE_OPTIONS_SIZE = 10
    MORE_OPTIONS_TYPE = 11
    MORE_OPTIONS = 12
    DEBUG_METADATA = 13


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


class SignatureField(IntEnum):
    INPUTS = 0
    OUTPUTS = 1
    KEY = 2
    OLD_TAG = 3
    SUBGRAPH = 4


class TensorMapField(IntEnum):
    NAME = 0
    TENSOR = 1


class Type(IntEnum):
    FLOAT32 = 0
    INT32 = 2
    INT64 = 4
    INT16 = 7
    INT8 = 9
    INT4 = 17


class WindowFields(NamedTuple):
    """The layout of the options of a convolution or a pool. A height's field follows its width's."""

    formats: str
    stride: int = 1
    dilation: int | None = None
    size: int | None = None
    multiplier: int | None = None


PADDING_FIELD = 0
SAME, VALID = 0, 1
WINDOW_FIELDS = {
    "CONV_2D": WindowFields("BiiBiiB", dilation=4),
    "DEPTHWISE_CONV_2D": WindowFields("BiiiBii", dilation=5, multiplier=3),
    **dict.fromkeys(POOLS, WindowFields("BiiiiB", size=3)),
}

CONCATENATION_OPTIONS = 10  # Its member of the union of options.
AXIS_FIELD, FUSED_ACTIVATION_FIELD = 0, 1

# The bytes that the runtime gives an element, by type. It does not pack narrow ones in the arena.
ELEMENT_SIZES = {
    **dict.fromkeys((3, 6, 9, 17, 19, 20, 21, 22), 1),  # bool, and the integers and floats of up to 8 bits
    **dict.fromkeys((1, 7, 16, 18), 2),  # float16, int16, uint16, bfloat16
    **dict.fromkeys((0, 2, 13, 15), 4),  # float32, int32, the handle of a resource, uint32
    **dict.fromkeys((4, 8, 10, 12), 8),  # int64, complex64, float64, uint64
    11: 16,  # complex128
}
