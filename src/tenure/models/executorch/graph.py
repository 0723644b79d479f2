"""An exported graph as an operator graph, whose step `i` is node `i`, as in ExecuTorch's own lifetimes."""

from typing import TYPE_CHECKING

from tenure.models.graph import Graph, Operator

if TYPE_CHECKING:
    from executorch.exir.tensor import TensorSpec
    from torch.fx import GraphModule, Node

# ExecuTorch's portable and optimised kernels for these read an element of each operand, and only then write
# that element of the result. Those that may call memcpy, such as `clone` and `sign`, are left out.
ELEMENT_WISE = frozenset(
    (
        *("abs", "ceil", "clamp", "floor", "neg", "reciprocal", "round", "rsqrt", "sqrt", "trunc"),
        *(
            "erf",
            "exp",
            "expm1",
            "log",
            "log10",
            "log1p",
            "log2",
            "sin",
            "cos",
            "tan",
            "asin",
            "acos",
            "atan",
        ),
        *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
        *("relu", "leaky_relu", "elu", "gelu", "hardtanh", "sigmoid", "_native_batch_norm_legit_no_training"),
        *("add", "sub", "mul", "div", "pow", "fmod", "remainder", "atan2", "maximum", "minimum", "where"),
        *("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not"),
        *("logical_and", "logical_or", "logical_xor", "logical_not"),
    )
)


def graph_of(module: "GraphModule") -> Graph["TensorSpec"]:
    """Its inputs are all the tensors that it reads without having made them.

    Those are its arguments, its mutable buffers, and the results of control flow, which lie in their body.
    """
    operators = [_operator(node) for node in module.graph.nodes]
    inputs = [spec for node in module.graph.find_nodes(op="placeholder") for spec in _specs(node)]
    seen = set(inputs)
    for step in operators:
        inputs += (spec for spec in step.reads if spec not in seen)
        seen.update(step.reads, step.writes)
    return Graph(tuple(inputs), _reads(module.graph.output_node()), operators)


def owner_of(spec: "TensorSpec") -> "TensorSpec":
    """A view has no storage to plan: it stands for the tensor that it reshapes."""
    while hasattr(spec, "_base"):
        spec = spec._base
    return spec


def _operator(node: "Node") -> Operator["TensorSpec"]:
    from executorch.exir.delegate import executorch_call_delegate

    schema = getattr(node.target, "_schema", None)
    if schema is None and node.target is not executorch_call_delegate:
        return Operator(_reads(node), ())
    # An in-place operator such as `index_put_` writes the very tensor that it reads.
    writes = _specs(node)
    namespace, _, name = schema.name.partition("::") if schema else ("", "", "")
    if namespace != "aten" or name not in ELEMENT_WISE or not writes:
        return Operator(_reads(node), writes)
    operands = (source.meta.get("spec") for source in _sources(node))
    alike = (spec for spec in operands if spec is not None and _layout(spec) == _layout(writes[0]))
    return Operator(_reads(node), writes, overwrites=tuple(map(owner_of, alike)))


def _layout(spec: "TensorSpec") -> object:
    return spec.dtype, tuple(spec.shape), tuple(spec.dim_order)


def _sources(node: "Node") -> list["Node"]:
    """The nodes that it reads, which leaves out those that only allocate its results."""
    from executorch.exir.memory import alloc

    return [source for source in node.all_input_nodes if source.target is not alloc]


def _reads(node: "Node") -> tuple["TensorSpec", ...]:
    return tuple(spec for source in _sources(node) for spec in _specs(source))


def _specs(node: "Node") -> tuple["TensorSpec", ...]:
    from executorch.exir.memory_planning import get_node_tensor_specs

    return tuple(map(owner_of, get_node_tensor_specs(node)))
