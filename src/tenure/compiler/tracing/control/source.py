"""Finds the syntax tree of a running function, and compiles a changed tree to take its place."""

from __future__ import annotations
import __future__

import ast
import dis
import functools
import linecache
import operator
import pickle
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple, cast

Definition = ast.FunctionDef | ast.Lambda
PREFIX = "_tn_"  # Starts every name that rewriting adds.
RUNTIME = "<the runtime of rewritten code>"  # A constant, which is replaced once the tree is compiled.

_FUTURE = functools.reduce(
    operator.or_, (getattr(__future__, name).compiler_flag for name in ("annotations", "barry_as_FLUFL"))
)
_NAMING = frozenset([*dis.hasname, *dis.haslocal, *dis.hasfree])


class Found(NamedTuple):
    definition: Definition
    owner: str | None  # The class around it, which decides what its private names mean.


def find(code: CodeType, names: dict[str, Any]) -> Found | None:
    """A copy of the code's tree. None if it has no source, or if its file has been edited since it ran."""
    text = "".join(linecache.getlines(code.co_filename, names))
    try:
        module = _parsed(text)
    except (SyntaxError, ValueError):
        return None
    for statement in module.body:
        if _first_line(statement) <= code.co_firstlineno <= (statement.end_lineno or 0):
            fitting = [found for found in _definitions(statement, None) if _fits(found.definition, code)]
            if fitting and _is_source_of(code, text, statement, fitting[-1].definition):
                return Found(pickle.loads(pickle.dumps(fitting[-1].definition)), fitting[-1].owner)
    return None


def recompile(code: CodeType, definition: Definition, owner: str | None, runtime: object) -> CodeType:
    """Code for the definition, with the free variables, the names and the file of the old code."""
    wrapper: Any = ast.parse(f"class {owner or '_'}:\n def {PREFIX}({', '.join(code.co_freevars)}): pass")
    if isinstance(definition, ast.FunctionDef):
        definition.name = f"{PREFIX}function"  # Its own name must stay a global.
    statement = definition if isinstance(definition, ast.stmt) else ast.Expr(definition)
    wrapper.body[0].body[0].body = [statement]
    new = _compiled(ast.fix_missing_locations(wrapper), code.co_filename, code.co_flags & _FUTURE)
    for _ in range(3):  # The class, the wrapper, and the function, which follows any lambda in its defaults.
        new = [inner for inner in new.co_consts if isinstance(inner, CodeType)][-1]
    return _finished(new, code.co_name, code.co_qualname, runtime)


@functools.lru_cache(maxsize=16)
def _parsed(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # The user has seen them when the file was first compiled.
        return ast.parse(text)


def _compiled(module: ast.Module, file: str, flags: int) -> CodeType:
    with warnings.catch_warnings(action="ignore"):
        flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT  # A notebook allows that.
        return cast(CodeType, compile(module, file, "exec", flags, dont_inherit=True))


@functools.lru_cache(maxsize=16)
def _codes_of_file(text: str, flags: int) -> frozenset[CodeType]:
    return frozenset(_codes(_compiled(_parsed(text), "", flags)))


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _codes(inner)


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _definitions(node: ast.AST, owner: str | None) -> Iterator[Found]:
    """Each comes after those around it."""
    if isinstance(node, Definition):
        yield Found(node, owner)
    for child in ast.iter_child_nodes(node):
        yield from _definitions(child, node.name if isinstance(node, ast.ClassDef) else owner)


def _fits(definition: Definition, code: CodeType) -> bool:
    if _first_line(definition) != code.co_firstlineno:
        return False
    if isinstance(definition, ast.FunctionDef):
        return definition.name == code.co_name
    body: Any = definition.body  # One line may hold several lambdas, which only their columns tell apart.
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    places: list[Any] = [step.positions for step in dis.get_instructions(code) if step.opname[:6] != "RETURN"]
    spans = [place for place in places if place.end_col_offset]
    return code.co_name == "<lambda>" and all(
        start <= (span.lineno, span.col_offset) and (span.end_lineno, span.end_col_offset) <= end
        for span in spans
    )


def _is_source_of(code: CodeType, text: str, statement: ast.stmt, definition: Definition) -> bool:
    flags = code.co_flags & _FUTURE
    try:
        if code in (codes := _codes_of_file(text, flags)):
            return True
        # A notebook compiles one statement at a time, which can give other bytecode.
        if code in _codes(_compiled(ast.Module([statement], []), "", flags)):
            return True
    except SyntaxError:
        return False
    if not any(name.startswith("@py") for inner in _codes(code) for name in inner.co_names):
        return False
    # Pytest has rewritten the assertions, so only the other lines can be compared.
    assertions = [node for node in ast.walk(definition) if isinstance(node, ast.Assert)]
    skipped = {line for node in assertions for line in range(node.lineno, (node.end_lineno or 0) + 1)}
    return any(
        (other.co_name, other.co_firstlineno) == (code.co_name, code.co_firstlineno)
        and _operands(other, skipped) == _operands(code, skipped)
        for other in codes
    )


def _operands(code: CodeType, skipped: set[int]) -> set[tuple[Any, str]]:
    """The names, constants and operators on each line."""
    return {
        (step.positions.lineno, str(part))
        for inner in _codes(code)
        for step in dis.get_instructions(inner)
        if step.positions and step.positions.lineno not in skipped and step.positions.end_col_offset
        if step.opcode in _NAMING or step.opcode in dis.hasconst or step.opname.endswith("_OP")
        for part in (step.argval if isinstance(step.argval, tuple) else [step.argval])
        if part is not None and not isinstance(part, CodeType)
    }


def _finished(code: CodeType, name: str, qualname: str, runtime: object) -> CodeType:
    """A traceback through an arm shows the name of the function that the arm belongs to."""

    def finished(constant: Any) -> Any:
        if not isinstance(constant, CodeType):
            return runtime if type(constant) is str and constant == RUNTIME else constant
        if constant.co_name.startswith(PREFIX):
            return _finished(constant, name, qualname, runtime)
        return _finished(constant, constant.co_name, f"{qualname}.<locals>.{constant.co_name}", runtime)

    return code.replace(co_name=name, co_qualname=qualname, co_consts=tuple(map(finished, code.co_consts)))
