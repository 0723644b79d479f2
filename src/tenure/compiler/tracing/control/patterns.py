"""Turns a `match` on values, or on a tuple of them that is written out, into a chain of `if` statements."""

from __future__ import annotations

import ast

from tenure.compiler.tracing.control.syntax import expression, has, statements


def as_chain(node: ast.Match, subject: str) -> list[ast.stmt] | None:
    """An assignment to the variable `subject`, and the chain. None if the patterns need Python's `match`."""
    is_tuple = isinstance(node.subject, ast.Tuple) and not has([node.subject], ast.Starred)
    length = len(vars(node.subject)["elts"]) if is_tuple else None
    chain: list[ast.stmt] = []
    for case in reversed(node.cases):
        pattern, binding = case.pattern, []
        if isinstance(pattern, ast.MatchAs) and pattern.pattern is None and pattern.name:
            pattern, binding = ast.MatchAs(), statements(f"{pattern.name} = {subject}", pattern)
        if (test := _test(pattern, subject, length, case.pattern)) is None:
            return None
        test = expression("A and B", case.pattern, A=test, B=case.guard) if case.guard else test
        chain = [*binding, ast.copy_location(ast.If(test, case.body, chain), case.pattern)]
    return statements(f"{subject} = X", node, X=node.subject) + chain


def _test(pattern: ast.pattern, subject: str, length: int | None, place: ast.pattern) -> ast.expr | None:
    """`length` is the subject's, if that is known to be a tuple."""
    operator: ast.boolop
    match pattern:
        case ast.MatchAs(None, None):
            return expression("True", place)
        case ast.MatchValue(value):
            return expression(f"{subject} == X", place, X=value)
        case ast.MatchSingleton(constant):
            return expression(f"{subject} is {constant}", place)
        case ast.MatchOr(parts):
            operator, tests = ast.Or(), [_test(part, subject, length, place) for part in parts]
        case ast.MatchSequence(parts) if len(parts) == length:
            operator = ast.And()
            tests = [_test(part, f"{subject}[{index}]", None, place) for index, part in enumerate(parts)]
        case _:
            return None
    known = [test for test in tests if test is not None]
    return ast.copy_location(ast.BoolOp(operator, known), place) if 1 < len(known) == len(tests) else None
