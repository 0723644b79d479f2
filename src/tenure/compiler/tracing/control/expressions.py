"""Rewrites the expressions that ask for the truth of a value into calls of the runtime.

An operand that Python might skip becomes a lambda: `a if c else b` is `choose(c, lambda: a, lambda: b)`.
"""

from __future__ import annotations

import ast
from collections.abc import Collection
from typing import Any

from tenure.compiler.tracing.control.source import PREFIX
from tenure.compiler.tracing.control.syntax import expression, has

_TESTING = ("bool", "any", "all")  # The built-in functions that ask for truth.
_CONSUMERS = ("any", "all", "sum", "next")
_LOOKUPS = ("get", "pop", "setdefault", "getattr", "hasattr", "setattr")  # Their arguments may be keys.
_IMMOVABLE = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)  # These mean something else in a lambda.


class Expressions(ast.NodeTransformer):
    """Rewrites the expressions of one function.

    Attributes:
        checked: The variables that a join may have left without a value, so that each read is checked.
        receiver: The function's first parameter, which `super()` cannot find from inside an arm.
    """

    def __init__(self, checked: Collection[str], receiver: str | None) -> None:
        self.checked, self.receiver = checked, receiver

    def test(self, node: ast.expr) -> ast.expr:
        """An expression of which only the truth counts, so its operands need have nothing else in common."""
        if isinstance(node, ast.BoolOp):
            node.values = [expression("not not X", value, X=value) for value in node.values]
        result: ast.expr = self.visit(node)
        return result

    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_checked = isinstance(node.ctx, ast.Load) and node.id in self.checked
        return expression("RUNTIME.read(X)", node, X=node) if is_checked else node

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if has([node.body, node.orelse], *_IMMOVABLE):
            return self.generic_visit(node)
        parts = {"TEST": self.test(node.test), "A": self.visit(node.body), "B": self.visit(node.orelse)}
        lines = node.body.lineno, node.orelse.lineno
        return expression(f"RUNTIME.choose(TEST, lambda: A, lambda: B, {lines})", node, **parts)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        if has(node.values[1:], *_IMMOVABLE):
            return self.generic_visit(node)
        values: list[ast.expr] = list(map(self.visit, node.values))
        *others, result = values
        name = "both" if isinstance(node.op, ast.And) else "either"
        for other in reversed(others):
            result = expression(f"RUNTIME.{name}(A, lambda: B)", node, A=other, B=result)
        return ast.copy_location(result, node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        match node:
            case ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), operand)):
                return expression("RUNTIME.truth(X)", node, X=self.test(operand))
            case ast.UnaryOp(ast.Not(), operand):
                return expression("RUNTIME.negation(X)", node, X=self.test(operand))
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) > 1 and has(node.comparators[1:], *_IMMOVABLE):
            return self.generic_visit(node)
        return _chain(node, node.ops, [self.visit(operand) for operand in (node.left, *node.comparators)])

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = node.func.id if isinstance(node.func, ast.Name) else None
        if name == "super" and not node.args and self.receiver:
            return expression(f"super(__class__, {self.receiver})", node)
        if name in _CONSUMERS and _needs_conditions(node, name):
            return self._consumed(node)
        self.generic_visit(node)
        if (name or getattr(node.func, "attr", None)) in _LOOKUPS:
            node.args = [arg if isinstance(arg, ast.Starred) else _key(arg) for arg in node.args]
        form = "testing" if name in _TESTING else "constructor"
        node.func = expression(f"RUNTIME.{form}(X)", node, X=node.func)
        return node

    def _consumed(self, node: ast.Call) -> ast.AST:
        items: Any = node.args[0]
        loop, test = items.generators[-1], expression("True", node)
        for condition in reversed(loop.ifs):
            test = expression("A and B", condition, A=condition, B=test)
        loop.ifs = []
        items.elt = expression(
            "lambda: A, lambda: B", items.elt, A=expression("not not X", node, X=test), B=items.elt
        )
        arguments = [self.visit(argument) for argument in (node.func, *node.args)]
        return ast.copy_location(ast.Call(expression("RUNTIME.consume", node), arguments, []), node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.BinOp(ast.Constant(str()), ast.Mod()):
                return expression("RUNTIME.formatted(A, B)", node, A=node.left, B=node.right)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.slice, ast.Constant | ast.Slice | ast.Tuple):
            return node
        if isinstance(node.ctx, ast.Load):
            return expression("RUNTIME.item(A, B)", node, A=node.value, B=node.slice)
        if isinstance(node.ctx, ast.Store):
            node.value = expression("RUNTIME.assignable(A)", node, A=node.value)
            node.slice = _key(node.slice)
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        node.args = self.visit(node.args)
        node.body = Expressions(self.checked, None).visit(node.body)
        return node

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        node.guard = node.guard and self.test(node.guard)  # A pattern may hold only plain names.
        return node


def _needs_conditions(call: ast.Call, name: str) -> bool:
    """Whether a generator expression is passed that has a filter, or whose items might fail a system."""
    match call:
        case ast.Call(_, [ast.GeneratorExp(item, loops) as items, *_], []) if not has([items], *_IMMOVABLE):
            return bool(loops[-1].ifs) or (name in _TESTING and has([item], ast.Call, ast.Subscript))
    return False


def _key(node: ast.expr) -> ast.expr:
    return expression("RUNTIME.key(X)", node, X=node)


def _chain(place: ast.expr, operators: list[ast.cmpop], operands: list[ast.expr]) -> ast.expr:
    """`a < b < c` is `a < b and b < c`, where `b` is evaluated once."""
    if len(operators) == 1:
        return _comparison(place, operators[0], *operands)
    left, right = (expression(f"{PREFIX}{side}", place) for side in ("left", "right"))
    parts: dict[str, Any] = {
        "FIRST": _comparison(place, operators[0], left, right),
        "REST": _chain(place, operators[1:], [right, *operands[2:]]),
    }
    template = f"(lambda {PREFIX}left, {PREFIX}right: RUNTIME.both(FIRST, lambda: REST))(A, B)"
    return expression(template, place, A=operands[0], B=operands[1], **parts)


def _comparison(place: ast.expr, operator: ast.cmpop, left: ast.expr, right: ast.expr) -> ast.expr:
    if isinstance(operator, ast.Eq | ast.NotEq):
        left, right = _key(left), _key(right)
    if not isinstance(operator, ast.In | ast.NotIn | ast.Is | ast.IsNot):
        return ast.copy_location(ast.Compare(left, [operator], [right]), place)
    name = "is_in" if isinstance(operator, ast.In | ast.NotIn) else "is_same"
    result = expression(f"RUNTIME.{name}(A, B)", place, A=left, B=right)
    is_negated = isinstance(operator, ast.NotIn | ast.IsNot)
    return expression("RUNTIME.negation(X)", place, X=result) if is_negated else result
