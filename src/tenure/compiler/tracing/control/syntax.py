"""Builds syntax trees from templates, and tells which names a tree binds."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterable, Iterator
from typing import Any

from tenure.compiler.tracing.control.source import RUNTIME

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def statements(template: str, place: Any, **parts: Any) -> list[ast.stmt]:
    """The template's statements, all at the first line of `place`.

    Each name in capitals is replaced by the part of that name: an expression, or a list of statements.
    `RUNTIME.name` is that of the module `runtime`. A template with names of the user's must have no parts.
    """
    if "RUNTIME." in template:
        parts["RUNTIME"] = ast.Constant(RUNTIME)

    def build(node: Any) -> Any:
        if isinstance(node, list):
            built = map(build, node)
            return [part for item in built for part in (item if isinstance(item, list) else [item])]
        name = node.value if isinstance(node, ast.Expr) else node
        if isinstance(name, ast.Name) and isinstance(parts.get(name.id), list | type(node).__base__):
            return parts[name.id]
        if not isinstance(node, ast.AST):
            return node
        new: Any = type(node)(**{field: build(value) for field, value in ast.iter_fields(node)})
        new.lineno = new.end_lineno = place.lineno
        new.col_offset = new.end_col_offset = -1  # A traceback then underlines nothing.
        return new

    result: list[ast.stmt] = build(_parsed(template))
    return result


def expression(template: str, place: Any, **parts: Any) -> ast.expr:
    (statement,) = statements(template, place, **parts)
    assert isinstance(statement, ast.Expr)
    return statement.value


@functools.lru_cache(maxsize=256)
def _parsed(template: str) -> list[ast.stmt]:
    return ast.parse(template).body


def within(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and all below them, but nothing inside a function or a class."""
    for node in nodes:
        yield node
        if not isinstance(node, SCOPES):
            yield from within(ast.iter_child_nodes(node))


def has(nodes: Iterable[ast.AST], *kinds: type) -> bool:
    return any(isinstance(node, kinds) for node in within(nodes))


def bound(nodes: Iterable[ast.AST]) -> set[str]:
    """The variables that these statements assign or delete."""
    names: set[str] = set()
    for node in nodes:
        match node:
            case ast.Name(name, ast.Store() | ast.Del()):
                names.add(name)
            case ast.alias(name, alias):
                names.add(alias or name.partition(".")[0])
            case ast.MatchMapping(rest=str(name)):
                names.add(name)
            case ast.stmt() | ast.pattern() | ast.ExceptHandler() if type(getattr(node, "name", 0)) is str:
                names.add(vars(node)["name"])
        if isinstance(node, ast.comprehension):  # Its target is a variable of its own.
            names |= bound([node.iter, *node.ifs])
        elif not isinstance(node, SCOPES):
            names |= bound(ast.iter_child_nodes(node))
    return names


def mentioned(nodes: Iterable[ast.AST]) -> set[str]:
    return {name.id for node in nodes for name in ast.walk(node) if isinstance(name, ast.Name)}
