"""The host's back end: chooses how a graph runs."""

from tenure import cpu
from tenure.compiler import _native
from tenure.compiler.host import crossover
from tenure.compiler.host.code import HostCode
from tenure.compiler.host.direct import direct_product
from tenure.compiler.host.generated import machine_code
from tenure.compiler.host.split import SplitCode
from tenure.compiler.ir.graph import Graph
from tenure.compiler.ir.layout import Layout
from tenure.compiler.lowering.backend import Code, Engine
from tenure.compiler.lowering.emitter import lower
from tenure.compiler.lowering.program import Argument
from tenure.compiler.passes.sharing import split_shared
from tenure.compiler.scalar.sizes import estimate
from tenure.errors import DeviceError

# In scalar operations. Compiling takes about 0.1 ms for each, and long code does not fit the cache.
_MOST_FOR_AUTO = 8_000
_MOST_IF_ITERATIVE = 20_000  # A loop that ends by its data runs its code many times for each system.
_MOST_IF_ASKED = 100_000
_PAST_THE_CROSSOVER = "the function is past the crossover, so its systems run one by one"


def compile_graph(graph: Graph, arguments: tuple[Argument, ...], engine: Engine) -> Code:
    inputs, outputs = arguments[: len(graph.inputs)], arguments[len(graph.inputs) :]
    shared = [argument.shared for argument in inputs]
    is_large = crossover.is_large(graph, shared)
    if not is_large and not (any(shared) and crossover.has_long_table(graph)):
        return _in_tiles(graph, arguments, engine)
    once, each = split_shared(graph, shared)
    if not is_large and not crossover.computes_large_value(once):  # Such as a table that a scan reads.
        return _in_tiles(graph, arguments, engine)
    crossing = [Argument(view.dtype, Layout.row_major(view.shape), shared=True) for view in once.outputs]
    if any(shared) and not crossover.is_large(each, [x.shared for x in (*inputs, *crossing)]):
        first = _one_by_one(once, tuple(x._replace(shared=False) for x in (*inputs, *crossing) if x.shared))
        rest = _in_tiles(each, (*inputs, *crossing, *outputs), engine)
        return SplitCode(first, rest, shared, lambda: _one_by_one(graph, arguments))
    if engine == "generated":
        raise _refusal(_PAST_THE_CROSSOVER)
    return _one_by_one(graph, arguments)


def _one_by_one(graph: Graph, arguments: tuple[Argument, ...]) -> HostCode:
    return HostCode(
        lower(graph, arguments, tiled=False, cell_bytes=graph.dtype.itemsize), _PAST_THE_CROSSOVER
    )


def _in_tiles(graph: Graph, arguments: tuple[Argument, ...], engine: Engine) -> HostCode:
    cell_bytes, reason = _native.cell_bytes(cpu.ISA), _reason_to_interpret(graph, engine)
    if reason and engine == "generated":
        raise _refusal(reason)
    direct = direct_product(graph, arguments, cell_bytes) if reason else None
    program = direct or lower(graph, arguments, tiled=True, cell_bytes=cell_bytes)
    if reason:
        return HostCode(program, reason)
    try:
        code = machine_code(program)
    except DeviceError as error:
        if engine == "generated":
            raise _refusal(str(error)) from error
        return HostCode(program, str(error))
    return HostCode(program, "it was asked for" if engine == "generated" else "the function is small", code)


def _reason_to_interpret(graph: Graph, engine: Engine) -> str | None:
    """Judged by the graph alone, so that a system's bits depend on nothing but its own numbers."""
    if engine == "interpreted":
        return "it was asked for"
    size, gains = estimate(graph)
    limit = _MOST_IF_ITERATIVE if any(node.operation == "while" for node in graph.walk()) else _MOST_FOR_AUTO
    limit = _MOST_IF_ASKED if engine == "generated" else limit
    if size > limit:
        return f"the function has about {size:,} scalar operations, and the limit is {limit:,}"
    return None if gains or engine == "generated" else "the function's time goes to precompiled kernels"


def _refusal(reason: str) -> DeviceError:
    return DeviceError(f'engine="generated" cannot be had: {reason}. Pass engine="auto"')
