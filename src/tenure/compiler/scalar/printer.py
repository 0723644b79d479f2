"""Prints a scalar graph, one statement to a line."""

from collections.abc import Iterator

from tenure.compiler.scalar.graph import Call, Check, Loop, Part, Place, Scalar, ScalarGraph, Store, Stretch


def show(graph: ScalarGraph) -> str:
    """`a2[5]` is an element of the third argument, and `cell[5]` is one of scratch."""
    printer = _Printer()
    sections = zip(("once:", "for each tile:"), graph, strict=True)
    listed = ((title, list(printer.parts(parts, "  "))) for title, parts in sections)
    return "\n".join(line for title, lines in listed if lines for line in (title, *lines))


class _Printer:
    def __init__(self) -> None:
        self._names: dict[Scalar, str] = {}

    def parts(self, parts: list[Part], indent: str) -> Iterator[str]:
        for part in parts:
            if isinstance(part, Stretch):
                yield from (indent + self._statement(statement) for statement in part.statements)
            elif isinstance(part, Loop):
                for carry in part.carries:
                    yield f"{indent}{self._name(carry.value)} = {self._name(carry.first)}"
                yield f"{indent}repeat {part.turns} times:"
                yield from self.parts(part.body, indent + "  ")
                if part.mask is not None:
                    yield f"{indent}  under {self._name(part.mask)}"
                for carry in part.carries:
                    yield f"{indent}  {self._name(carry.value)} = {self._name(carry.following)}"
            else:
                yield indent + (
                    f"call step {part.step}" if isinstance(part, Call) else "leave if any is rare"
                )

    def _statement(self, statement: Scalar | Store | Check) -> str:
        if isinstance(statement, Store):
            return f"{_place(statement.place)} = {self._name(statement.value)}"
        if isinstance(statement, Check):
            return f"check {self._name(statement.value)}"
        if statement.operation == "load":
            return f"{self._name(statement)} = {_place(statement.detail)}"
        operands = ", ".join(map(self._name, statement.inputs))
        return f"{self._name(statement)} = {statement.operation} {operands}"

    def _name(self, scalar: Scalar) -> str:
        if scalar.operation in ("literal", "pattern", "truth"):
            return str(scalar.detail)
        return self._names.setdefault(scalar, f"s{len(self._names)}")


def _place(place: Place) -> str:
    turn = f" + {place.advance} t" if place.advance else ""
    return f"{'cell' if place.argument is None else f'a{place.argument}'}[{place.offset}{turn}]"
