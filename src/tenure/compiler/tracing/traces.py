"""Runs a function on traced arrays, for its graph."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenure.compiler.ir.building import convert
from tenure.compiler.ir.graph import INT32, INT64, Graph, Type, View
from tenure.compiler.ir.layout import Shape
from tenure.compiler.tracing.array import BOOL, Ragged, Traced, asarray, from_view, view_of
from tenure.compiler.tracing.capture.captures import Captures, is_ours
from tenure.compiler.tracing.capture.guards import Check
from tenure.compiler.tracing.capture.repeatable import without_draws
from tenure.compiler.tracing.control.statements import rewritten
from tenure.compiler.tracing.session import MAX_ITERATIONS, RewritingRequired, Session, current, refuse
from tenure.compiler.tracing.trees import Tree, split
from tenure.errors import InputError


@dataclass(frozen=True, slots=True)
class Trace:
    """What a function did to one system.

    Attributes:
        is_stale: Given the receiver, whether a value that the function captured has changed since.
        unwatched: Why the trace is stale from the start, if it is.
        is_approximate: Whether it has a solver, which agrees with SciPy's only to a tolerance.
    """

    graph: Graph
    is_stale: Check
    _name: str
    _tree: Tree
    unwatched: str | None = None
    is_approximate: bool = False

    @property
    def is_bare(self) -> bool:
        """Whether the function returned one array, in no container."""
        return self._tree.kind is None

    def pack(self, arrays: Sequence[Any]) -> Any:
        """The graph's outputs, nested as the function returned them."""
        return self._tree.pack(arrays)

    def flatten(self, out: Any) -> list[Any]:
        """The inverse of `pack`. A flat sequence may stand for any nesting."""
        return flatten_out(self._name, self._tree, len(self.graph.outputs), out)


def trace(
    function: Callable[..., Any],
    shapes: Sequence[Shape],
    masks: Sequence[bool],
    dtype: np.dtype[Any],
    static: Mapping[str, Any],
    receiver: tuple[Any, ...],
    max_iterations: int = MAX_ITERATIONS,
    integers: Sequence[int] = (),
) -> Trace:
    """Trace a function on inputs of these core shapes. `receiver` is `(self,)` for a method, or empty.

    `integers` lists the inputs that may be integers. They are traced as floats all the same.
    """

    def attempt(captures: Captures) -> Trace:
        session = Session(np.dtype(dtype), max_iterations)
        session.captures, session.takes_handlers = captures, takes_handlers
        captures.rewrite = rewritten if rewrites else None
        sessions.append(session)
        return _trace(session, function, shapes, masks, static, receiver, integers)

    # Most functions never test a traced value, and are spared the cost of reading their source.
    sessions: list[Session] = []
    rewrites, takes_handlers = False, True
    first_error: BaseException | None = None
    while True:
        try:
            trace = without_draws(attempt)
            if not sessions[-1].needs_rewriting:
                return trace
        except (RewritingRequired, Exception) as error:
            if sessions[-1].has_taken_handler:  # The systems that never raise can be served without it.
                takes_handlers, first_error = False, error
            elif not sessions[-1].needs_rewriting:
                if first_error is None:
                    raise
                raise first_error from None
        rewrites = True


def _trace(
    session: Session,
    function: Callable[..., Any],
    shapes: Sequence[Shape],
    masks: Sequence[bool],
    static: Mapping[str, Any],
    receiver: tuple[Any, ...],
    integers: Sequence[int],
) -> Trace:
    name, captures = getattr(function, "__name__", type(function).__name__), session.captures
    types = [Type(tuple(shape), BOOL if m else session.dtype) for shape, m in zip(shapes, masks, strict=True)]
    with session.entered():
        args = [from_view(session.outermost.argument(type), type.dtype) for type in types]
        session.integers.update(session.outermost.inputs[index] for index in integers)
        owner = [captures.capture(obj, "receiver[0]") for obj in receiver]
        options = {key: captures.root(value) for key, value in static.items()}
        tree, results = results_of(name, captures.run(function, *owner, *args, **options))
        for check in session.final_checks:
            check()
        graph = session.outermost.finish(list(map(_output, results)))
        is_stale = captures.finish()
    return Trace(graph, is_stale, name, tree, captures.unwatched, session.has_solver)


def _output(result: Traced) -> View:
    """The engines write integers as int32 or int64."""
    view = view_of(result)
    return convert(view, INT64) if view.dtype.kind in "iu" and view.dtype != INT32 else view


def flatten_out(name: str, tree: Tree, count: int, out: Any) -> list[Any]:
    for nesting in (tree, Tree(tuple, (Tree(),) * count)):
        if (leaves := nesting.match(out)) is not None:
            return leaves
    raise InputError(f"{name}: out= is {split(out)[0]}, but the function returns {tree}")


def copy_of(function: Any) -> Any:
    return function if is_ours(function) else current().captures.root(function)


def results_of(name: str, returned: Any) -> tuple[Tree, list[Traced]]:
    tree, leaves = split(returned)
    if not leaves:
        raise refuse(
            f"{name} returns no array", "return the results, and pass out= to update inputs in place"
        )
    for leaf in leaves:
        if isinstance(leaf, Ragged):
            raise refuse(
                f"{name} returns an array whose length depends on the data",
                "reduce it, or keep the shape with np.where(mask, a, b)",
            )
        if not isinstance(leaf, Traced | np.ndarray | np.generic | int | float | complex):
            raise refuse(
                f"{name} returns a {type(leaf).__name__}",
                "return arrays, alone or in tuples, lists, named tuples and dicts",
            )
    return tree, list(map(asarray, leaves))
