"""What `explain` returns."""

from collections.abc import Iterator

from tenure.compiler.calling.signature import Signature
from tenure.compiler.lowering.backend import Code
from tenure.compiler.lowering.program import Operand, Repeat, Steps


class Explanation:
    """How a call would run. Print it for a listing of the steps.

    Attributes:
        plan: Where each temporary lies in the scratch of one tile.
        scratch_bytes: The size of that scratch. Each thread has one, whatever the size of the batch.
        instruction_set: What the kernels run on.
        engine: "generated" or "interpreted". The listing says why.
    """

    def __init__(self, signature: Signature, code: Code) -> None:
        self._function, self._program = signature.function, code.program
        outputs = len(code.program.arguments) - code.program.inputs - 1
        shared = (f"shared{index}" for index in range(code.program.inputs - len(signature.names)))
        self._names = (*signature.names, *shared, *(f"out{index}" for index in range(outputs)), "constants")
        self.plan = code.program.plan
        self.scratch_bytes = code.program.plan.size
        self.instruction_set = code.instruction_set
        self.engine, self._reason = code.engine, code.reason

    def __repr__(self) -> str:
        program = self._program
        lanes = program.cell_bytes // program.dtype.itemsize
        pace = f"{lanes} systems in a vector" if lanes > 1 else "one system at a time"
        lines = [
            f"{self._function}: {program.dtype} on {self.instruction_set}, {pace}, "
            f"{self.scratch_bytes} bytes of scratch",
            f"{self.engine}, because {self._reason}",
        ]
        for title, steps in (("once:", program.prologue), ("for each tile:", program.body)):
            if steps:
                lines += [title, *self._lines(steps, "  ")]
        return "\n".join(lines)

    def _lines(self, steps: Steps, indent: str) -> Iterator[str]:
        for step in steps:
            if isinstance(step, Repeat):
                yield f"{indent}{self._heading(step)}:"
                yield from self._lines(step.steps[bool(step.mask) :], indent + "  ")
            elif step.kernel in ("fail", "inherit"):
                condition = " and ".join(map(self._text, step.operands)) or "a failure of the shared work"
                yield f"{indent}{step.kernel:<17} {condition}"
            else:
                target, *sources = map(self._text, step.operands)
                yield f"{indent}{step.kernel:<17} {target}{' <- ' * bool(sources)}{', '.join(sources)}"

    def _heading(self, repeat: Repeat) -> str:
        if not repeat.mask:
            return f"repeat {repeat.turns} times"
        mask = self._text(repeat.mask)
        return f"if {mask}" if repeat.turns == 1 else f"while {mask}, at most {repeat.turns} times"

    def _text(self, operand: Operand) -> str:
        (rows, cols), (down, across), _ = operand.layout
        space = operand.space
        name = self._names[space] if isinstance(space, int) else f"@{self._program.offset(operand)}"
        transposed = min(rows, cols) > 1 and 0 < abs(down) < abs(across)
        return f"{name}{'[t]' * bool(operand.advance)}({rows}x{cols}){'.T' * transposed}"
