"""An estimate of what TFLite Micro keeps in the arena besides tensors and scratch.

The sizes were measured on the host, by repeating an operator. A kernel's own data has few pointers, so the
same sizes serve as bounds for 32-bit processors.
"""

from collections.abc import Iterable, Sequence

from tenure.models.tflite.arena.cpus import Cpu
from tenure.models.tflite.blocks import padded
from tenure.models.tflite.codes import CONVOLUTIONS, PADS, POOLS
from tenure.models.tflite.model import Node, Subgraph, Tensor
from tenure.models.tflite.schema import Type

# In pointers: an operator's node and registration, a tensor, and an input or an output of the model.
_NODE, _TENSOR, _PORT = 8, 3, 14
# The allocators and the planner, by the size of a pointer. The host's are those of the Python package.
_FIXED = {8: 640, 4: 400}

# The bytes of an operator's options and of its kernel's data.
_KERNEL_DATA = {
    code: size
    for size, codes in {
        0: (
            *(
                "SLICE",
                "TRANSPOSE",
                "EXPAND_DIMS",
                "MAXIMUM",
                "MINIMUM",
                "NEG",
                "SQUARE",
                "SQRT",
                "EXP",
                "LOG",
            ),
            *("SIN", "COS", "FLOOR", "CEIL", "ROUND", "LOG_SOFTMAX", "READ_VARIABLE", "ASSIGN_VARIABLE"),
        ),
        8: ("RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR", "SPLIT", "CAST"),
        16: ("LOGISTIC", "TANH", "RELU6"),
        32: ("QUANTIZE", "DEQUANTIZE", "PRELU", "RELU", "HARD_SWISH", "ABS", "RSQRT", "VAR_HANDLE"),
        36: ("RESHAPE", "SQUEEZE", "LEAKY_RELU", "DIV", "DEPTH_TO_SPACE", "L2_NORMALIZATION"),
        52: ("MUL", "MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"),
        64: (*PADS, "SVDF"),
        72: (*POOLS, "ADD", "SUB"),
        88: ("SOFTMAX", "CONCATENATION"),
        108: (*CONVOLUTIONS,),
        120: ("FULLY_CONNECTED", "SQUARED_DIFFERENCE", "STRIDED_SLICE", "TRANSPOSE_CONV"),
        256: ("ELU",),
        704: ("UNIDIRECTIONAL_SEQUENCE_LSTM",),
    }.items()
    for code in codes
}
_UNKNOWN_DATA = 64
_SOFTMAX_TABLES = 2 * 1040  # For 16-bit inputs.


def whole_arena(subgraphs: Sequence[Subgraph], planned: int, cpu: Cpu) -> int:
    """The arena that starts a model whose tensors and scratch take `planned` bytes."""
    nodes = [node for subgraph in subgraphs for node in subgraph.operators]
    tensors = [tensor for subgraph in subgraphs for tensor in subgraph.tensors]
    ports = len(subgraphs[0].inputs) + len(subgraphs[0].outputs)
    # While it plans, the runtime keeps its records where the tensors will later lie.
    requests = sum(len(cpu.scratch(node)) for node in nodes)
    buffers = requests + sum(not tensor.constant for tensor in tensors)
    records = (2 * cpu.pointer + 16) * (len(tensors) + requests) + 40 * buffers + 16 * (requests + 12)
    fixed = _FIXED[cpu.pointer] + _PORT * cpu.pointer * ports
    return max(planned, records) + fixed + persistent_bytes(nodes, tensors, cpu)


def persistent_bytes(nodes: Iterable[Node], tensors: Iterable[Tensor], cpu: Cpu) -> int:
    """What these operators and tensors add to the arena."""
    states = (padded(tensor.size) if tensor.variable and tensor.is_regular else 0 for tensor in tensors)
    return sum(_TENSOR * cpu.pointer + state for state in states) + sum(_of_node(node, cpu) for node in nodes)


def unknown_operators(nodes: Iterable[Node]) -> list[str]:
    """Those whose needs the estimate can only guess."""
    return sorted({node.name for node in nodes if node.code not in _KERNEL_DATA and not node.subgraphs})


def _of_node(node: Node, cpu: Cpu) -> int:
    size = cpu.pointer * (_NODE + len(cpu.scratch(node))) + _KERNEL_DATA.get(node.code, _UNKNOWN_DATA)
    return size + (cpu.kept(node) + _tables(node) if node.is_regular else 0)


def _tables(node: Node) -> int:
    """The bytes that depend on the operator's tensors."""
    result = node.results[0]
    if node.code == "FULLY_CONNECTED":
        per_channel = any(t.quantization and t.quantization.scales.size > 1 for t in node.reads)
    else:
        per_channel = node.code in CONVOLUTIONS or node.code == "TRANSPOSE_CONV"
    if per_channel:
        return 2 * padded(4 * sum(result.shape[-1:]))  # A multiplier and a shift for each channel.
    if node.code == "SOFTMAX" and node.reads[0].type == Type.INT16:
        return _SOFTMAX_TABLES
    return padded(result.size) if node.code == "READ_VARIABLE" else 0
