"""Rewrites a function so that the runtime decides which of its blocks run, and how often.

Each block becomes a local function that shares the variables of the whole. `return`, `break` and `continue`
set flags, and whatever might follow them is guarded by those. For example:

    while error > 1:            def test(): return error > 1
        if x < 0:               def body():
            break                   def if_true(): frame.skip("broken", "skipped")
        x = f(x)                    def if_false(): nonlocal x; x = f(x)
                                    frame.branch(x < 0, if_true, if_false)
                                frame.repeat(test, body, "broken", "skipped")

On values that are not traced, the result does just what the original does.
"""

from __future__ import annotations

import ast
import functools
import itertools
from collections.abc import Collection, Sequence
from types import CodeType
from typing import Any

from tenure.compiler.tracing.control import runtime, source
from tenure.compiler.tracing.control.exits import LOOPS, always_leaves, can_move, has_break, may_leave
from tenure.compiler.tracing.control.expressions import Expressions
from tenure.compiler.tracing.control.failures import HANDLER
from tenure.compiler.tracing.control.frames import RESULT, RETURNED
from tenure.compiler.tracing.control.patterns import as_chain
from tenure.compiler.tracing.control.source import PREFIX
from tenure.compiler.tracing.control.syntax import (
    SCOPES,
    bound,
    expression,
    has,
    mentioned,
    statements,
    within,
)

_FRAME = f"{PREFIX}frame"
_Block = list[ast.stmt]


def rewritten(code: CodeType, names: dict[str, Any]) -> CodeType:
    """The code itself if its source cannot be found. `names` are its globals."""
    if not (known := _known(code, code.co_filename)):
        found = source.find(code, names)
        if found is None:
            return code
        definition, receiver = found.definition, "__class__" in code.co_freevars and code.co_argcount
        if isinstance(definition, ast.Lambda):
            definition.body = Expressions((), code.co_varnames[0] if receiver else None).visit(
                definition.body
            )
        else:
            _Function(definition, (), is_method=bool(receiver))
        known.append(source.recompile(code, definition, found.owner, runtime))
    return known[0]


@functools.lru_cache(maxsize=1024)
def _known(code: CodeType, file: str) -> list[CodeType]:
    return []


class _Function:
    """Rewrites a definition in place. `checked` are the variables around it whose reads are checked."""

    def __init__(self, node: ast.FunctionDef, checked: Collection[str], *, is_method: bool) -> None:
        nodes = list(within(node.body))
        self._globals = {name for part in nodes if isinstance(part, ast.Global) for name in part.names}
        outer = {name for part in nodes if isinstance(part, ast.Nonlocal) for name in part.names}
        variables = bound(node.body) - self._globals - outer
        first = [argument.arg for argument in (*node.args.posonlyargs, *node.args.args)][:1]
        self._expressions = Expressions({*checked, *variables}, first[0] if first and is_method else None)
        self._counter = itertools.count()
        self._flags = [RETURNED, RESULT]
        self._loops: list[tuple[str, str]] = []  # The flags of the loops around the statement at hand.
        if not can_move(nodes):
            return
        self._is_split = has(node.body, ast.If, ast.Match, ast.Assert, ast.Try, *LOOPS)
        body = self._block([*node.body, ast.Return(None, lineno=node.end_lineno or 0, col_offset=0)])
        if not self._is_split:
            node.body = body
            return
        # A `finally` clause and an inner function may still read a variable after `return`.
        finals = [line for part in nodes if isinstance(part, ast.Try) for line in part.finalbody]
        lasting = variables & mentioned([*finals, *(part for part in nodes if isinstance(part, SCOPES))])
        cells = ", ".join([*sorted(variables), *self._flags])
        closure = expression(f"lambda: ({cells})", node)
        declarations = [ast.Global(sorted(self._globals)), ast.Nonlocal(sorted(outer))]
        node.body = [line for line in declarations if vars(line)["names"]]
        node.body += statements(f"if False: {cells} = ()", node)
        template = f"{_FRAME} = RUNTIME.Frame(X, {sorted(lasting)})\nBODY\nreturn {_FRAME}.result()"
        node.body += statements(template, node, X=closure, BODY=body)

    def _block(self, block: Sequence[ast.stmt]) -> _Block:
        new: _Block = []
        for index, statement in enumerate(block):
            rest = list(block[index + 1 :])
            if always_leaves([statement]):
                return new + self._statement(statement)
            if rest and self._is_split and may_leave([statement]):
                if isinstance(statement, ast.If) and always_leaves(statement.body):
                    statement.orelse += rest
                elif isinstance(statement, ast.If) and always_leaves(statement.orelse):
                    statement.body += rest
                else:
                    return new + self._statement(statement) + self._unless(self._skipped, rest)
                return new + self._statement(statement)
            new += self._statement(statement)
        return new

    @property
    def _skipped(self) -> str:
        """The flag that is set for a system which has left the block at hand."""
        return self._loops[-1][1] if self._loops else RETURNED

    def _unless(self, flag: str, block: _Block) -> _Block:
        if not block:
            return []
        name, definition = self._arm(block[0], block)
        return definition + statements(f"{_FRAME}.unless({flag!r}, {name})", block[0])

    def _arm(self, place: ast.stmt, block: _Block, parameter: str = "") -> tuple[str, _Block]:
        """The name and the definition of a function that runs the block."""
        return self._definition(place, bound(block), self._block(block), parameter)

    def _definition(
        self, place: ast.stmt, names: set[str], body: _Block, parameter: str
    ) -> tuple[str, _Block]:
        name = f"{PREFIX}{next(self._counter)}"
        kinds = {"global": self._globals, "nonlocal": names - self._globals}
        declared = "".join(f" {kind} {', '.join(sorted(some))}\n" for kind, some in kinds.items() if some)
        return name, statements(f"def {name}({parameter}):\n{declared} pass\n BODY", place, BODY=body)

    def _statement(self, node: ast.stmt) -> _Block:
        visit, test = self._expressions.visit, self._expressions.test
        match node:
            case ast.If():
                first, if_true = self._arm(node, node.body)
                second, if_false = self._arm(node, node.orelse)
                lines = node.body[0].lineno, (node.orelse or [node])[0].lineno
                call = f"{_FRAME}.branch(TEST, {first}, {second}, {lines})"
                return self._noted(
                    node.test, statements(call, node, TEST=test(node.test)), if_true + if_false
                )
            case ast.For() | ast.While():
                return self._loop(node)
            case ast.Return() if self._is_split:
                flags, value = (
                    [flag for pair in self._loops for flag in pair],
                    node.value or ast.Constant(None),
                )
                return statements(f"{_FRAME}.leave(X, {node.lineno}, *{flags})", node, X=visit(value))
            case ast.Break() | ast.Continue():
                return statements(
                    f"{_FRAME}.skip(*{self._loops[-1][isinstance(node, ast.Continue) :]})", node
                )
            case ast.Assert(test=condition) if not isinstance(condition, ast.Constant):
                node.test = ast.Constant(False)
                return self._block(statements("if __debug__ and not X: FAIL", node, X=condition, FAIL=[node]))
            case ast.Raise(ast.expr()):
                node.exc = expression("RUNTIME.raised(X)", node, X=visit(node).exc)
                return self._noted(node, [node])
            case ast.Try():
                return self._try(node)
            case ast.With():
                node.items = list(map(visit, node.items))
                node.body = self._block(node.body) or [ast.Pass()]
                return [node]
            case ast.Match() if chain := as_chain(node, f"{PREFIX}subject{next(self._counter)}"):
                return [visit(chain[0]), *self._block(chain[1:])]
            case ast.Match():
                visit(node)
                if has(node.cases, ast.MatchSingleton):
                    node.subject = expression("RUNTIME.subject(X)", node, X=node.subject)
                for case in node.cases:
                    case.body = self._block(case.body) or [ast.Pass()]
                return [node]
            case ast.FunctionDef():
                visit(node.args)
                _Function(node, self._expressions.checked, is_method=False)
                return [node]
            case ast.ClassDef():
                for member in node.body:
                    if isinstance(member, ast.FunctionDef):
                        _Function(member, self._expressions.checked, is_method=True)
                return [node]
            case ast.Global() | ast.Nonlocal() if self._is_split:
                return []
            case ast.AnnAssign(target, _, value):  # A variable that is declared `nonlocal` has no annotation.
                return self._statement(ast.copy_location(ast.Assign([target], value), node)) if value else []
            case ast.AugAssign(ast.Name(name)) if name in self._expressions.checked:
                check = statements(f"{name} = {name}", node)
                return [visit(check[0]), *self._noted(node, [visit(node)])]
        return self._noted(node, [visit(node)])

    def _noted(
        self, node: ast.stmt | ast.expr, block: _Block, definitions: Sequence[ast.stmt] = ()
    ) -> _Block:
        """The block, and a record of the line that binds each variable, for the messages of a join."""
        names = sorted(bound([node])) if self._is_split else []
        note = statements(f"{_FRAME}.note({node.lineno}, *{names})", node) if names else []
        return [*definitions, *note, *block]

    def _loop(self, node: ast.For | ast.While) -> _Block:
        number = next(self._counter)
        flags = f"{PREFIX}broken{number}", f"{PREFIX}skipped{number}"
        self._flags += flags
        exits = [RETURNED, *(flag for pair in self._loops for flag in pair)]
        breaks = has_break(node.body)
        self._loops.append(flags)
        if isinstance(node, ast.For):
            item = ast.copy_location(ast.Assign([node.target], expression(f"{PREFIX}item", node)), node)
            body, new = self._arm(node, [item, *node.body], f"{PREFIX}item")
            is_fresh = isinstance(node.iter, ast.Call | ast.GeneratorExp)
            items = self._expressions.visit(node.iter)
            if is_fresh and isinstance(items, ast.Call):
                items.func = expression("RUNTIME.counting(X)", node, X=items.func)
            call = f"{_FRAME}.each(ITEMS, {body}, *{flags}, is_fresh={is_fresh})"
            parts: dict[str, Any] = {"ITEMS": items}
        else:
            is_endless = isinstance(node.test, ast.Constant) and bool(node.test.value)
            body, new = self._arm(node, node.body)
            test, definition = self._arm(node, statements("not not X", node, X=node.test))
            lines = vars(definition[0])["body"]
            lines[-1] = ast.copy_location(ast.Return(lines[-1].value), lines[-1])
            new += definition
            call, parts = f"{_FRAME}.repeat({test}, {body}, *{flags}) or {is_endless}", {}
        self._loops.pop()
        # Every system that comes out of an endless loop without a `break` has returned.
        template = f"if ({call}) and {not breaks}: {_FRAME}.skip(*{exits})"
        return new + statements(template, node, **parts) + self._unless(flags[0], node.orelse)

    def _try(self, node: ast.Try) -> _Block:
        final = self._block(node.finalbody)
        if node.handlers:
            names, leaves = bound([node]), may_leave(node.body)
            body, new = self._arm(node, node.body)
            kinds = ast.Tuple(
                [clause.type or expression("BaseException", node) for clause in node.handlers], ast.Load()
            )
            for clause in node.handlers:
                clause.body = self._block(clause.body) or [ast.Pass()]
            orelse = self._unless(self._skipped, node.orelse) if leaves else self._block(node.orelse)
            clauses = ast.Try(statements(f"{HANDLER}()", node), node.handlers, orelse, [])
            statement, definition = self._definition(node, names, [ast.copy_location(clauses, node)], HANDLER)
            new += definition + statements(
                f"{_FRAME}.attempt({statement}, {body}, lambda: KINDS)", node, KINDS=kinds
            )
        else:
            new = self._block(node.body)
        return [ast.copy_location(ast.Try([*new, ast.Pass()], [], [], final), node)] if final else new
