"""How control can leave a block of statements."""

import ast
from collections.abc import Sequence

from tenure.compiler.tracing.control.syntax import SCOPES, has

LOOPS = (ast.For, ast.While)


def can_move(nodes: Sequence[ast.AST]) -> bool:
    """Whether a function's blocks would mean the same in functions of their own."""
    for node in nodes:
        match node:
            case ast.Yield() | ast.YieldFrom() | ast.TryStar():
                return False
            case ast.Call(ast.Name("locals" | "vars" | "dir"), []) | ast.Call(ast.Name("eval" | "exec"), [_]):
                return False
            case ast.Try(finalbody=final) if may_leave(final):
                return False
    return True


def always_leaves(block: Sequence[ast.stmt]) -> bool:
    """Whether no path reaches the end of the block."""
    return any(
        isinstance(node, ast.Return | ast.Break | ast.Continue | ast.Raise)
        or (isinstance(node, ast.If) and always_leaves(node.body) and always_leaves(node.orelse))
        for node in block
    )


def has_break(nodes: Sequence[ast.AST]) -> bool:
    """Whether a `break` of the loop around the nodes is among them."""
    return any(
        isinstance(node, ast.Break)
        or has_break(node.orelse if isinstance(node, LOOPS) else list(ast.iter_child_nodes(node)))
        for node in nodes
    )


def may_leave(nodes: Sequence[ast.AST]) -> bool:
    """Whether a `return` is among the nodes, or a `break` or a `continue` of a loop around them."""
    for node in nodes:
        if isinstance(node, LOOPS):
            found = has(node.body, ast.Return) or may_leave(node.orelse)
        elif isinstance(node, (ast.expr, *SCOPES)):
            found = False
        else:
            found = isinstance(node, ast.Return | ast.Break | ast.Continue)
            found = found or may_leave(list(ast.iter_child_nodes(node)))
        if found:
            return True
    return False
